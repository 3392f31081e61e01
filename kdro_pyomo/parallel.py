"""Run independent tasks on a user's executor."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from typing import Any, TypeVar

from kdro_pyomo.errors import DataError, ModelError

T = TypeVar("T")


class Parcel:
    """Something for workers, packed once. Unlike plain pickle, it takes lambda rules."""

    def __init__(self, content: Any) -> None:
        import cloudpickle

        try:
            self._bytes = cloudpickle.dumps(content)
        except (pickle.PicklingError, TypeError, RecursionError) as error:
            raise ModelError(
                f"The model or solver cannot be sent to the executor's workers: {error}. Name "
                "the solver by a string, take that object off the model, or leave executor out."
            ) from error

    def open(self) -> Any:
        """A copy of the content."""
        return pickle.loads(self._bytes)


def run_all(
    function: Callable[..., T], tasks: Iterable[tuple[Any, ...]], executor: Executor | None
) -> list[T]:
    """`function(*task)` for each task, in order. What a lost worker held is redone here."""
    return list(run_each(function, tasks, executor))


def run_each(
    function: Callable[..., T], tasks: Iterable[tuple[Any, ...]], executor: Executor | None
) -> Iterator[T]:
    """As `run_all`, with each result as soon as those before it are in."""
    tasks = list(tasks)
    if executor is not None and not hasattr(executor, "submit"):
        raise DataError(
            f"executor is {executor!r}; pass a concurrent.futures.Executor, such as "
            "ProcessPoolExecutor() or Dask's client.get_executor()."
        )
    if executor is None or len(tasks) < 2:
        yield from (function(*task) for task in tasks)
        return
    futures: list[Future[T] | None] = []
    try:
        for task in tasks:
            try:
                futures.append(executor.submit(function, *task))
            except BrokenExecutor:
                futures.append(None)
        for future, task in zip(futures, tasks, strict=True):
            yield _result(future, function, task)
    finally:
        for future in filter(None, futures):
            future.cancel()


def _result(future: Future[T] | None, function: Callable[..., T], task: tuple[Any, ...]) -> T:
    try:
        if future is not None:
            return future.result()
    except Exception as error:
        # Dask retries by itself, and raises KilledWorker when it gives up.
        lost = isinstance(error, BrokenExecutor | CancelledError)
        if not lost and type(error).__name__ != "KilledWorker":
            raise
    return function(*task)
