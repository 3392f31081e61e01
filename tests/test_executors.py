"""Process pools and a Dask cluster on loopback give the serial results, and may lose workers."""

import multiprocessing
import os
import threading
from concurrent.futures import Executor, ProcessPoolExecutor

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

import kdro_pyomo as kd
from benchmarks.instances import YIELDS, Data, farmer, oscillator
from kdro_pyomo.parallel import run_all

HARVESTS = np.random.default_rng(0).uniform(0.7, 1.3, (600, 3)) * YIELDS
RADII = [0, 0.02, 0.05, 0.1, 0.2, 0.5]


class Counting(Executor):
    """Passes tasks on. Before the one numbered `fatal`, it sends one that kills its worker."""

    def __init__(self, executor, fatal=None):
        self.executor, self.fatal, self.count, self.killer = executor, fatal, 0, None

    def submit(self, function, *arguments):
        self.count += 1
        if self.count == self.fatal:
            self.killer = self.executor.submit(os._exit, 1)
        return self.executor.submit(function, *arguments)


def process_pool():
    return ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn"))


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    scheduler = {"allowed_failures": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, scheduler_kwargs=scheduler, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module", params=["processes", "dask"])
def workers(request):
    if request.param == "dask":
        yield request.getfixturevalue("client").get_executor()
    else:
        with process_pool() as pool:
            yield pool


@pytest.fixture
def executor(workers):
    counting = Counting(workers)
    yield counting
    assert counting.count >= 2


def farm(samples=12):
    """Its rules are lambdas, which plain pickle refuses."""
    m = farmer()
    m.dro = kd.DRORobustify(
        uncertain=[m.harvest],
        samples=HARVESTS[:samples],
        domain=kd.Points(HARVESTS[: 2 * samples]),
        ambiguity=kd.MMDBall(0.1),
        first_stage=[m.acres],
    )
    return m


def test_recourse_scenarios(executor):
    serial, parallel = farm(300), farm(300)
    assert kd.solve(parallel, executor=executor).decision == kd.solve(serial).decision
    assert parallel.dro.worst_case(executor=executor).value == serial.dro.worst_case().value
    evaluation = parallel.dro.evaluate(HARVESTS, executor=executor)
    pd.testing.assert_frame_equal(evaluation.frame, serial.dro.evaluate(HARVESTS).frame)


def test_state_scenarios(executor):
    m, data = oscillator(), Data.draw(2, 10, 3000)
    m.dro = data.block(m.xi, first_stage=[m.u])
    losses = m.dro.evaluate(data.points, executor=executor).losses
    np.testing.assert_array_equal(losses, m.dro.evaluate(data.points).losses)


def test_sweep(executor):
    options = {"ambiguity": lambda radius: kd.MMDBall(radius), "test": HARVESTS[:5], "tol": 1e-6}
    serial, parallel = (kd.sweep(farm(), RADII, executor=e, **options) for e in (None, executor))
    shown = ["radius", "status", "objective", "test_mean"]
    pd.testing.assert_frame_equal(parallel[shown], serial[shown], rtol=1e-5)


def test_cross_validation(executor):
    serial, parallel = (
        kd.radius.cross_validate(farm(), RADII[::2], folds=3, executor=e) for e in (None, executor)
    )
    assert parallel == serial
    pd.testing.assert_frame_equal(parallel.scores, serial.scores, check_exact=True)


def test_an_error_in_a_worker_keeps_its_type(executor):
    with pytest.raises(kd.SolverUnavailableError):
        kd.sweep(farm(), RADII, solver="no_such_solver", executor=executor)


def test_a_model_that_cannot_be_sent_is_named():
    m = farm()
    m.unused = pyo.Param(initialize=threading.Lock(), within=pyo.Any)
    with process_pool() as pool, pytest.raises(kd.ModelError, match="cannot be sent"):
        kd.sweep(m, RADII, executor=pool)


def test_a_broken_process_pool_loses_nothing():
    m = farm()
    kd.solve(m)
    with process_pool() as pool:
        doomed = Counting(pool, fatal=2)
        losses = m.dro.evaluate(HARVESTS, executor=doomed).losses
        assert doomed.killer.exception() is not None
        table = kd.sweep(m, RADII, executor=pool)
    np.testing.assert_array_equal(losses, m.dro.evaluate(HARVESTS).losses)
    np.testing.assert_allclose(table["objective"], kd.sweep(m, RADII)["objective"], rtol=1e-3)


def test_a_killed_dask_worker_loses_nothing(client):
    doomed = Counting(client.get_executor(), fatal=2)
    scores = kd.radius.cross_validate(farm(), [0.1], folds=3, executor=doomed).scores
    assert doomed.killer.exception() is not None
    pd.testing.assert_frame_equal(scores, kd.radius.cross_validate(farm(), [0.1], folds=3).scores)


def test_a_task_that_dask_gives_up_on_is_done_here(client):
    home = os.getpid()

    def deadly_abroad(number):
        if number and os.getpid() != home:
            os._exit(1)
        return number + 1

    assert run_all(deadly_abroad, [(0,), (1,)], client.get_executor()) == [1, 2]
