import io

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from kdro_pyomo.domains import AroundSamples, Box, ConvexHull, Points
from kdro_pyomo.errors import DataError, DomainError, ModelError, UndefinedError
from kdro_pyomo.features.maps import RandomFourier
from kdro_pyomo.kernels import Gaussian, Linear
from kdro_pyomo.learning import SFGDRO, Perturbation
from kdro_pyomo.learning.sfg.majorant import Majorant
from kdro_pyomo.learning.sfg.pool import climb
from kdro_pyomo.learning.sfg.regions import make_region

X = torch.rand(50, 2, 1, generator=torch.Generator().manual_seed(0))
Y = (X[:, 0, 0] > 0.5).long()
ROWS = X[:, :, 0]
LOSS = nn.CrossEntropyLoss(reduction="none")
NEARBY = Perturbation(0.05, 0, 1)


def trainer(domain=NEARBY, loss=LOSS, start=0, **settings):
    torch.manual_seed(start)
    layers = nn.Linear(2, 8), nn.BatchNorm1d(8), nn.Dropout(0.1), nn.Tanh(), nn.Linear(8, 2)
    settings = {"radius": 0.1, "features": 21, "proposals": 32} | settings
    return SFGDRO(nn.Sequential(nn.Flatten(), *layers), loss, domain=domain, **settings)


def weights(dro):
    return torch.cat([value.flatten() for value in dro.model.state_dict().values()])


def loader():
    return DataLoader(TensorDataset(X, Y), batch_size=16, shuffle=True)


@pytest.mark.parametrize("source", ["tensors", "arrays", "loader", "own loop"])
def test_it_learns_from_every_source(source):
    dro = trainer(lr=0.05)
    if source == "own loop":
        for _ in range(150):
            dro.step(X, Y)
        dro.load_average()
    else:
        data = {"tensors": (X, Y), "arrays": (X.double().numpy(), Y.numpy()), "loader": [loader()]}
        assert dro.fit(*data[source], steps=150, batch_size=32).step == 150
    assert dro.model.training
    assert (dro.model.eval()(X).argmax(dim=1) == Y).float().mean() >= 0.9


@pytest.mark.parametrize("with_loader", [False, True])
@pytest.mark.parametrize("domain", [NEARBY, Box(0, 1), AroundSamples(0.1), Points([[2, 2]])])
def test_a_checkpoint_resumes_exactly(domain, with_loader):
    def fit(dro, steps):
        return dro.fit(*([loader()] if with_loader else [X, Y]), steps=steps, batch_size=20)

    whole, first = trainer(domain, ascent_steps=1), trainer(domain, ascent_steps=1)
    expected = fit(whole, 21)
    fit(first, 10)
    state, file = first.state_dict(), io.BytesIO()
    assert fit(first, 11) == expected
    torch.save(state, file)
    file.seek(0)
    second = trainer(domain, start=1, ascent_steps=1)
    second.load_state_dict(torch.load(file, weights_only=True))
    assert fit(second, 11) == expected
    assert torch.equal(weights(second), weights(whole))


def test_the_seed_decides_and_the_global_generator_is_left_alone():
    results = []
    for seed in 0, 0, 1:
        dro = trainer(seed=seed)
        before = torch.manual_seed(len(results)).get_state()
        dro.fit(loader(), steps=6)
        assert torch.equal(torch.get_rng_state(), before)
        results.append(weights(dro))
    assert torch.equal(results[0], results[1]) and not torch.equal(results[0], results[2])


@pytest.mark.parametrize("broken", ["loss is nan", "gradient"])
def test_nan_stops_it_with_the_last_good_weights(broken):
    good = []

    def loss(output, y):
        if dro.steps < 8:
            good.append(weights(dro))
            return LOSS(output, y)
        if broken == "gradient":
            good.append(weights(dro))
            return LOSS(output, y) + (0 * output[:, 0]).sqrt()
        return LOSS(output, y) * torch.nan

    dro = trainer(loss=loss)
    with pytest.raises(UndefinedError, match=f"{broken}.* last good weights"):
        dro.fit(X, Y, steps=50)
    assert torch.equal(weights(dro), good[-1])


def test_a_given_optimiser_keeps_its_rate_and_progress_is_shown(capsys):
    model = nn.Linear(2, 2)
    optimizer, before = torch.optim.SGD(model.parameters(), 0.1), model.weight.clone()
    SFGDRO(model, LOSS, 0.1, NEARBY, optimizer=optimizer).fit(ROWS, Y, steps=9, progress=True)
    assert optimizer.param_groups[0]["lr"] == 0.1 and not torch.equal(model.weight, before)
    assert "violation" in capsys.readouterr().err


def test_features_are_those_of_the_package():
    kernel, features, rows = Gaussian(0.3), RandomFourier(7, seed=2), ROWS.double()
    expected = features.build(kernel, rows.numpy())(rows.numpy())
    assert np.allclose(Majorant.start(kernel, features, rows, NEARBY).features(rows), expected)


@pytest.mark.parametrize(
    ("domain", "highest"),
    [
        (Perturbation(0.1, 0, 1), (ROWS + 0.1).clamp(max=1).sum(dim=1)),
        (AroundSamples([0.3, 0.4]), ROWS.sum(dim=1) + 0.5),
        (Box(-1, [2, 3]), torch.tensor(5.0)),
        (ConvexHull([[0, 0], [3, 0], [0, 3]]), torch.tensor(3.0)),
    ],
)
def test_adaptive_proposals_reach_the_top_of_a_slope(domain, highest):
    torch.manual_seed(0)
    region = make_region(domain, ROWS)
    assert (region.draw(ROWS).sum(dim=1) <= highest + 1e-6).all()
    top = climb(lambda points: points.sum(dim=1), region, ROWS, 10).sum(dim=1)
    assert torch.allclose(top, highest, atol=0.02)


def test_single_precision_may_round_an_example_past_the_boundary():
    examples = torch.tensor([[-0.1, 0.1], [0.1, 0.1]])
    assert float(examples.max()) > 0.1
    assert make_region(Box(-0.1, 0.1), examples).draw(examples).abs().max() <= examples.max()


def test_a_changed_layout_or_setting_is_refused():
    dro = trainer()
    dro.step(X, Y)
    with pytest.raises(DataError, match="training began with"):
        dro.step(ROWS, Y)
    with pytest.raises(DataError, match="same arguments"):
        trainer(radius=0.2).load_state_dict(dro.state_dict())


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: trainer(radius=-1), DataError, "radius is -1"),
        (lambda: trainer(loss=nn.CrossEntropyLoss()).step(X, Y), DataError, "reduction='none'"),
        (lambda: trainer(kernel=Linear()).step(X, Y), DataError, "shift-invariant"),
        (lambda: trainer(domain=(0, 1)).step(X, Y), DataError, "domain is"),
        (lambda: trainer(Box(0, 0.5)).step(X, Y), DomainError, "outside the domain"),
        (lambda: trainer().step(255 * X, Y), DomainError, "rescale"),
        (lambda: trainer().step(X, Y[1:]), DataError, "50 examples and y has 49"),
        (lambda: trainer().step(X / 0, Y), DataError, "x is not finite in example 0"),
        (lambda: trainer().fit(iter([(X, Y)])), DataError, "iterated again"),
        (lambda: trainer().state_dict(), ModelError, "no step yet"),
        (lambda: SFGDRO(nn.ReLU(), LOSS, 0.1, NEARBY), ModelError, "weights to train"),
    ],
)
def test_bad_input_is_named(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()
