"""Train a PyTorch model against the worst distribution of an MMD ball."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from tqdm.auto import tqdm

from kdro_pyomo.arrays import as_count, as_number
from kdro_pyomo.domains import Domain
from kdro_pyomo.errors import DataError, ModelError, UndefinedError
from kdro_pyomo.features.maps import RandomFourier
from kdro_pyomo.kernels import Gaussian, Kernel
from kdro_pyomo.learning.sfg import batches, checkpoints
from kdro_pyomo.learning.sfg.batches import Batch, as_batch, seeded
from kdro_pyomo.learning.sfg.cooperative import Cooperative, Settings
from kdro_pyomo.learning.sfg.majorant import Majorant
from kdro_pyomo.learning.sfg.program import Program, evaluating, layout_of
from kdro_pyomo.learning.sfg.regions import Perturbation, make_region
from kdro_pyomo.learning.sfg.report import Report


class SFGDRO:
    """Stochastic functional gradient DRO.

    It minimises f0 + mean f(examples) + radius ||f|| over the model, f0 and f, subject to
    E [loss(ζ) - f0 - f(ζ)]₊ <= 0 for proposals ζ from the domain. The kernel sees the inputs.

    Parameters
    ----------
    model : torch.nn.Module
        It is trained in place, on its own device and in its own precision.
    loss : callable
        ``loss(model(x), y)``, or ``loss(model(x))`` without targets: one value an example.
    radius : float
        The radius of the MMD ball about the examples.
    domain : Domain or Perturbation
        Where the flattened inputs may lie.
    kernel : Kernel, optional
        A shift-invariant kernel; `Gaussian()` by default.
    features : RandomFourier or int
        The features of f, or their number.
    proposals : int
        The points of the domain that a step tests, besides the batch.
    ascent_steps : int
        0 gives uniform proposals. Otherwise each new one climbs the violation for this many steps.
    lr : float
        The first learning rate of the default optimiser, Adam.
    optimizer : torch.optim.Optimizer, optional
        Another optimiser of the model's parameters. Its rate decays in the same way.
    threshold, majorant_rate : float
        The first tolerated mean violation and the first step of f, relative to the loss's spread.
    seed : int
        The seed of all draws in training, including dropout and a loader's shuffling.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        loss: Callable[..., Tensor],
        radius: float,
        domain: Domain | Perturbation,
        *,
        kernel: Kernel | None = None,
        features: RandomFourier | int = 500,
        proposals: int = 1024,
        ascent_steps: int = 0,
        lr: float = 0.01,
        optimizer: torch.optim.Optimizer | None = None,
        threshold: float = 0.01,
        majorant_rate: float = 0.5,
        seed: int = 0,
    ) -> None:
        is_module = isinstance(model, torch.nn.Module)
        trained = [p for p in model.parameters() if p.requires_grad] if is_module else []
        if not trained:
            raise ModelError(f"model is {model!r}; pass a torch.nn.Module with weights to train.")
        if not callable(loss):
            raise DataError(f"loss is {loss!r}; pass a function of the model's output.")
        if not isinstance(kernel, Kernel | None):
            raise DataError(f"kernel is {kernel!r}; pass a kernel such as Gaussian().")
        self.model, self.loss, self.domain, self.kernel = model, loss, domain, kernel or Gaussian()
        self.seed = as_count(seed, "seed", 0)
        if not isinstance(features, RandomFourier):
            features = RandomFourier(as_count(features, "features"), self.seed)
        self.features = features
        # Adam's usual memory would let the large early gradients shorten all later steps.
        self.optimizer = optimizer or torch.optim.Adam(trained, as_number(lr, "lr"), (0.9, 0.95))
        self.settings = Settings(
            as_number(radius, "radius"),
            as_count(proposals, "proposals"),
            as_count(ascent_steps, "ascent_steps", 0),
            as_number(threshold, "threshold"),
            as_number(majorant_rate, "majorant_rate"),
        )
        self._like, self._cursor = trained[0], [0, 0]
        self._run: Cooperative | None = None

    @property
    def steps(self) -> int:
        """The number of steps taken."""
        return 0 if self._run is None else self._run.steps

    def fit(
        self,
        x: Any,
        y: Any = None,
        *,
        steps: int = 2000,
        batch_size: int = 256,
        progress: bool | None = None,
    ) -> Report:
        """Take `steps` more steps, load the averaged weights, and check them.

        Parameters
        ----------
        x : Tensor, array or DataLoader
            The inputs, one a row; or a loader of x or of (x, y), which is cycled.
        y : Tensor or array, optional
        steps, batch_size : int
            A loader keeps its own batch size.
        progress : bool, optional
            Whether to show a progress bar; by default only on a terminal.
        """
        steps, size = as_count(steps, "steps"), as_count(batch_size, "batch_size")
        stream = self._stream(x, y, size)
        hidden = None if progress is None else not progress
        with tqdm(islice(stream, steps), "SFG-DRO", steps, disable=hidden) as bar:
            for batch in bar:
                report = self._step(batch)
                if not bar.disable:
                    bar.set_postfix_str(str(report), refresh=False)
        self.load_average()
        return self.evaluate(*batch)

    def step(self, x: Any, y: Any = None) -> Report:
        """Take one step on a batch. End your loop with `load_average`."""
        return self._step(as_batch(x, y, self._like))

    def load_average(self) -> None:
        """Put the averaged weights in the model. A later step goes on from the last iterate."""
        self._started().iterates.load_average()

    def evaluate(self, x: Any, y: Any = None, ascent_steps: int | None = None) -> Report:
        """Check the weights now in the model at these examples and at new proposals.

        Parameters
        ----------
        x, y : Tensor or array
        ascent_steps : int, optional
            How far the proposals climb; as in training if left out.
        """
        program, batch = self._started().program, as_batch(x, y, self._like)
        climbs = self.settings.ascent_steps if ascent_steps is None else ascent_steps
        climbs, examples = as_count(climbs, "ascent_steps", 0), program.examples(batch)
        with seeded(self._like.device, self.seed, batches.CHECK), evaluating(self.model):
            fresh = program.propose(batch, self.settings.proposals, climbs)
            points, features, *targets = map(torch.cat, zip(fresh, examples, strict=True))
            with torch.no_grad():
                excess = (program.losses(points, *targets) - program.majorant(features)).relu()
        if not excess.isfinite().all():
            raise UndefinedError(
                "The loss is not finite at a point of the domain for the weights in the model; "
                "shrink the domain to where the loss is defined."
            )
        objective = float(program.majorant.objective(self.settings.radius))
        return Report(self.steps, objective, float(excess.mean()), float(excess.max()))

    def state_dict(self) -> dict[str, Any]:
        """A copy of the whole run, model and optimiser included, that `torch.save` can write."""
        return checkpoints.save(self._started(), self._cursor)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Resume a run exactly. This object must have been made with the same arguments."""
        self._run, self._cursor = checkpoints.load(
            state, self.model, self.loss, self.domain, self.optimizer, self.settings
        )

    def _stream(self, x: Any, y: Any, size: int) -> Iterator[Batch]:
        if batches.is_loader(x):
            if y is not None:
                raise DataError("y is given beside a loader; let the loader yield (x, y).")
            for inputs, targets in batches.cycle(x, self.seed, self._cursor):
                yield as_batch(inputs, targets, self._like)
        data = as_batch(x, y, self._like)
        self._run = self._run or self._start(data)
        while True:
            with seeded(self._like.device, self.seed, batches.ROWS, self.steps):
                batch = data if len(data[0]) <= size else batches.draw_rows(data, size)
            yield batch

    def _step(self, batch: Batch) -> Report:
        self._run = self._run or self._start(batch)
        with seeded(self._like.device, self.seed, batches.STEP, self.steps):
            return self._run.step(batch)

    def _start(self, batch: Batch) -> Cooperative:
        examples = batch[0].reshape(len(batch[0]), -1)
        region = make_region(self.domain, examples)
        with seeded(self._like.device, self.seed, batches.START):
            majorant = Majorant.start(self.kernel, self.features, examples, region)
        program = Program(self.model, self.loss, majorant, region, layout_of(batch))
        return Cooperative(program, self.optimizer, self.settings)

    def _started(self) -> Cooperative:
        if self._run is None:
            raise ModelError("This SFGDRO has taken no step yet; call fit or step first.")
        return self._run
