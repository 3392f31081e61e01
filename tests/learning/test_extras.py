import subprocess
import sys

import pytest

SCRIPT = """
import sys

class Absent:
    def find_spec(self, name, path, target=None):
        if name == "{package}":
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Absent())
from kdro_pyomo.learning import {works}
print("imported")
from kdro_pyomo.learning import {fails}
"""


@pytest.mark.parametrize(
    ("package", "works", "fails"),
    [("torch", "TensorSVR", "SFGDRO"), ("sklearn", "SFGDRO", "TensorSVR")],
)
def test_each_method_needs_only_its_own_extra(package, works, fails):
    script = SCRIPT.format(package=package, works=works, fails=fails)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "imported\n"
    assert f"SolverUnavailableError: {fails} needs" in done.stderr
    assert f"kdro-pyomo[{package}]" in done.stderr
