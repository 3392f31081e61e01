"""A model, its samples and the block that the options describe."""

from collections import defaultdict
from typing import Any

from pyomo.core import value

import kdro_pyomo as kd
from kdro_pyomo.cli import choices
from kdro_pyomo.cli.columns import Catalogue
from kdro_pyomo.cli.model_file import load_model
from kdro_pyomo.cli.roles import Roles
from kdro_pyomo.cli.wording import base_name, listed
from kdro_pyomo.errors import DataError, ModelError


class Study:
    """What `solve` and `sweep` start from.

    Attributes
    ----------
    samples, test : DataFrame
        `test` is None without --test.
    radius : float or None
        The number that --radius came to.
    """

    def __init__(self, options: Any) -> None:
        choices.refuse_idle(options)
        self.options = options
        self.model = load_model(options.model, options.data, options.model_name)
        self.catalogue = Catalogue(self.model, options)
        table = self.catalogue.read(options.samples)
        self.samples, self.ignored = table.frame, table.ignored
        self.roles = Roles.of(options, list(self.samples.columns))
        self.test = options.test and self.catalogue.read(options.test, self.roles.uncertain).frame
        if self.test is not None and self.test.equals(self.samples):
            raise DataError(f"--test {options.test} holds the samples themselves; give other rows.")
        self.rule = getattr(options, "radius", 0.0)
        self.rule = "auto" if self.rule is None and choices.has_radius(options) else self.rule
        self.block = self.roles.add_block(
            self.model,
            self.catalogue.members,
            samples=self.samples,
            domain=self._box(self.samples),
            ambiguity=self.ambiguity(0.0 if isinstance(self.rule, str) else self.rule),
            kernel=choices.kernel(options),
            measure=choices.measure(options),
        )
        self._require_values()
        # A solution on all rows would be a start that knows the held-out ones.
        self._unsolved = self.model.clone()
        self.solving = {"solver": options.solver, "tol": options.tol}
        self.radius = self._choose_radius(self.model, self.samples)

    def ambiguity(self, radius: float | None) -> Any:
        return choices.ambiguity(self.options, radius)

    def refitted(self, samples: Any) -> Any:
        """A copy of the model whose domain, kernel and radius know these samples only."""
        model = self._unsolved.clone()
        model.component(self.block.name).update(samples=samples, domain=self._box(samples))
        self._choose_radius(model, samples)
        return model

    def _box(self, samples: Any) -> Any:
        return choices.box(self.options, samples, self.catalogue.members)

    def _choose_radius(self, model: Any, samples: Any) -> float | None:
        if not isinstance(self.rule, str):
            return self.rule
        if len(samples) < (least := 2 if self.rule == "auto" else 5):
            raise DataError(f"--radius {self.rule} needs {least} rows; add some, or give a number.")
        if self.rule == "auto":
            radius = kd.radius.bootstrap(samples, choices.kernel(self.options))
        else:
            radii = choices.radii(self.options, samples)
            radius = kd.radius.cross_validate(
                model, radii, ambiguity=self.ambiguity, **self.solving
            )
        model.component(self.block.name).update(ambiguity=self.ambiguity(float(radius)))
        return float(radius)

    def _require_values(self) -> None:
        certain = self.block.read().parameters
        if unset := [item.name for item in certain if value(item, exception=False) is None]:
            raise ModelError(
                f"{listed(unset)} has no value in {self.options.model} and no column in "
                f"{self.options.samples}; add one or the other."
            )

    def summary(self) -> list[tuple[str, str]]:
        """How the inputs were read, as label and text."""
        lines = [
            ("samples", f"{len(self.samples):,} rows of {self.options.samples.name}"),
            ("uncertain", listed(self.roles.uncertain)),
            ("ignored columns", listed(self.ignored, len(self.ignored))),
            ("first stage", listed(self.roles.first_stage) if self.roles.first_stage else "all"),
        ]
        if own := self.block.read().own:
            names = dict.fromkeys(variable.parent_component().name for variable in own)
            lines.append(("per scenario", listed(list(names))))
        if isinstance(self.rule, str):
            how = "bootstrap, at 95% confidence" if self.rule == "auto" else "cross-validation"
            lines.append(("radius", f"{self.radius:.4g}, by {how}"))
        return lines + [("note", note) for note in self.notes()]

    def notes(self) -> list[str]:
        """What the defaults assume, where a user might not expect it."""
        groups = defaultdict(list)
        bases = set(map(base_name, self.roles.uncertain))
        for name in self.catalogue.members:
            if base_name(name) in bases and name not in self.samples:
                groups["No column, so certain at the model's value: {}."].append(name)
        for name, low, high in self.ranges():
            if low == high:
                groups["The same in all rows, so certain: {}. Use --bounds to vary it."].append(
                    name
                )
            elif low < 0 <= self.samples[name].min() and not self.options.bounds:
                text = "The margin reaches below 0 for {}; --bounds NAME=0: rules that out."
                groups[text].append(name)
        return [text.format(listed(names)) for text, names in groups.items()]

    def ranges(self) -> list[tuple[str, float, float]]:
        """Each column's name, and its lower and upper limit in the domain."""
        return list(zip(self.roles.uncertain, *self.block.uncertainty.domain.bounds(), strict=True))

    def record(self) -> dict[str, Any]:
        """The inputs, for the JSON object."""
        options = self.options
        return {
            "model": {"file": str(options.model), "data": list(map(str, options.data))},
            "samples": {
                "file": str(options.samples),
                "rows": len(self.samples),
                "ignored_columns": self.ignored,
            },
            "roles": vars(self.roles),
            "domain": {name: [low, high] for name, low, high in self.ranges()},
            "sense": "minimize" if self.block.read().sign > 0 else "maximize",
        }
