"""The examples of the README and the manual run, also from an installed wheel."""

import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parent.parent


def python_of(page):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return "\n".join(blocks)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if python_of(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    if "__main__" in python_of(page):  # It starts workers, which import it as a script.
        Path("example.py").write_text(python_of(page), encoding="utf-8")
        assert python("example.py")
        return
    namespace = {"__name__": "example"}
    exec(compile(python_of(page), page.name, "exec"), namespace)
    assert len(namespace) > 2


def python(*arguments, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_readme_example_runs_from_a_wheel_with_no_solver_on_path(tmp_path):
    site = tmp_path / "site"
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    script = python_of(ROOT / "README.md") + "print(kd.__file__)"
    environment = os.environ | {"PYTHONPATH": str(site), "PATH": ""}
    output = python("-c", script, cwd=tmp_path, env=environment)
    assert "converged" in output
    assert str(site) in output
    assert list(site.glob("kdro_pyomo/cli/**/*.html*")), "the report's template is missing"


def test_importing_loads_nothing_heavy():
    script = (
        "import sys, pyomo.environ; before = set(sys.modules); import kdro_pyomo as kd;"
        "kd.DRORobustify, kd.MMDBall, kd.Box, kd.solve; print(*set(sys.modules) - before)"
    )
    heavy = {"casadi", "sympy", "pandas", "matplotlib", "torch", "sklearn", "cvxpy"}
    assert not heavy & set(python("-c", script).split())


def test_every_public_name_exists():
    import kdro_pyomo as kd

    assert all(getattr(kd, name) is not None for name in kd.__all__)
