"""Get the model out of a Python file, as Pyomo's own command does."""

import inspect
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyomo.environ as pyo
from pyomo.common.collections import Bunch
from pyomo.common.fileutils import import_file

from kdro_pyomo.cli.wording import listed
from kdro_pyomo.errors import ModelError
from kdro_pyomo.scenarios.survey import Robustifier, user_blocks

CREATORS = ("pyomo_create_model", "create_model", "build_model")


def load_model(path: Path, data: Sequence[Path] = (), name: str | None = None) -> Any:
    """Run the file, and return its model with the .dat files loaded.

    Parameters
    ----------
    path : Path
    data : sequence of Path
    name : str, optional
        Of the model or of its creating function. Left out, it is the file's one model, or the
        one called `model`, or else the first of `CREATORS`.
    """
    for file, suffix in [(path, ".py"), *((file, ".dat") for file in data)]:
        if not file.is_file():
            raise ModelError(f"There is no file {file}; check the path.")
        if file.suffix.lower() != suffix:
            raise ModelError(
                f"{file} is no {suffix} file; give the model's .py file, then any .dat files, "
                "and the table after --samples."
            )
    with _as_script(path):
        model = _create(_find(vars(import_file(str(path))), name, path), path)
    if not model.is_constructed():
        model = _instance(model, path, data)
    elif data:
        raise ModelError(
            f"The model of {path} is concrete, so {data[0]} would change nothing; leave it out."
        )
    if blocks := [block.name for block in user_blocks(model) if isinstance(block, Robustifier)]:
        raise ModelError(
            f"The model of {path} already has the block {blocks[0]}, and the command adds its "
            "own; give it the plain model, or call kd.solve from Python."
        )
    return model


@contextmanager
def _as_script(path: Path) -> Iterator[None]:
    """Let the file import its neighbours at any time, and keep our arguments from it."""
    folder, arguments = str(path.resolve().parent), sys.argv
    # With the working folder, `kdro` finds the same modules as `python -m kdro_pyomo`.
    added = [folder, str(Path.cwd())]
    sys.path[:0] = added
    sys.argv = [str(path)]
    try:
        yield
    except ModelError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).resolve().parent == Path(folder)]
        where = f"{Path(own[-1].filename).name}, line {own[-1].lineno}," if own else path
        remedy = "correct the file"
        if isinstance(error, SystemExit):
            remedy = 'put that code under `if __name__ == "__main__":`'
        raise ModelError(f"{where} raised {type(error).__name__}: {error}; {remedy}.") from error
    finally:
        sys.argv = arguments
        for entry in filter(sys.path.__contains__, added):
            sys.path.remove(entry)


def _find(names: dict[str, Any], name: str | None, path: Path) -> Any:
    models = {key: item for key, item in names.items() if isinstance(item, pyo.Model)}
    functions = [
        key
        for key, item in names.items()
        if inspect.isfunction(item) and item.__module__ == names["__name__"]
    ]
    if name is not None:
        if name in models or callable(names.get(name)):
            return names[name]
        problem = f"has no model or function {name!r}"
    elif models:
        # A script often holds an abstract model and its instance; the instance has the data.
        built = {key: model for key, model in models.items() if model.is_constructed()} or models
        if "model" in built or len(set(map(id, built.values()))) == 1:
            return built["model"] if "model" in built else next(iter(built.values()))
        problem = "has several models"
    elif creator := next((key for key in CREATORS if callable(names.get(key))), None):
        return names[creator]
    else:
        problem = "has neither a model nor a function create_model()"
    found = listed([*models, *functions])
    raise ModelError(f"{path} {problem}; name the one to use with --model-name (found: {found}).")


def _create(source: Any, path: Path) -> Any:
    if isinstance(source, pyo.Model):
        return source
    name, parameters = getattr(source, "__name__", source), inspect.signature(source).parameters
    if name == "pyomo_create_model" and parameters:
        model = source(options=Bunch(), model_options=Bunch())
    elif needed := [
        key
        for key, p in parameters.items()
        if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]:
        raise ModelError(
            f"{name}() in {path} needs {listed(needed)}; give its arguments defaults, or add a "
            f"line `model = {name}(...)`."
        )
    else:
        model = source()
    if not isinstance(model, pyo.Model):
        raise ModelError(f"{name}() in {path} returns {model!r:.60}; end it with `return model`.")
    return model


def _instance(model: Any, path: Path, data: Sequence[Path]) -> Any:
    try:
        portal = pyo.DataPortal(model=model)
        for file in data:
            portal.load(filename=str(file))
        instance = model.create_instance(portal)
    except Exception as error:  # The parser and the user's rules raise all kinds.
        cause = " ".join(str(error).split())
        remedy = f"check {listed(list(map(str, data)))}" if data else "give its .dat file after it"
        raise ModelError(f"The model of {path} cannot be built ({cause}); {remedy}.") from error
    empty = [s.name for s in instance.component_objects(pyo.Set) if s.isfinite() and not len(s)]
    if not data and empty:
        raise ModelError(
            f"The model of {path} is abstract and has no data for {listed(empty)}; give its "
            ".dat file after it."
        )
    return instance
