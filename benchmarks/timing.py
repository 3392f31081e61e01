"""Time a call in a process of its own, so that its peak memory is its own too."""

import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

REPEATS, ENOUGH_SECONDS = 5, 6


@dataclass(frozen=True)
class Measurement:
    value: float
    seconds: float
    megabytes: float


def measure(call):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure_here, call).result()


def _measure_here(call):
    """The fastest of a few runs, which leaves out imports but never compilation."""
    from kdro_pyomo.scenarios.compiled import compile_tape

    times = []
    while len(times) < REPEATS and sum(times) < ENOUGH_SECONDS:
        compile_tape.cache_clear()
        start = time.perf_counter()
        value = call()
        times.append(time.perf_counter() - start)
    return Measurement(float(value), min(times), _peak_megabytes())


def _peak_megabytes():
    """Of this process; a solver's executable is not counted."""
    if sys.platform == "linux":  # There, `ru_maxrss` starts from the parent's.
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def import_seconds(modules):
    def once():
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", f"import {modules}"], check=True)
        return time.perf_counter() - start

    return min(once() for _ in range(REPEATS))
