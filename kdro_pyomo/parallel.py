"""Run independent tasks on a user's executor."""

from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from typing import Any, TypeVar

T = TypeVar("T")


def run_all(
    function: Callable[..., T], tasks: Iterable[tuple[Any, ...]], executor: Executor | None
) -> list[T]:
    """`function(*task)` for each task, in order. What a lost worker held is redone here."""
    tasks = list(tasks)
    if executor is None or len(tasks) < 2:
        return [function(*task) for task in tasks]
    futures: list[Future[T] | None] = []
    try:
        for task in tasks:
            try:
                futures.append(executor.submit(function, *task))
            except BrokenExecutor:
                futures.append(None)
        return [
            _result(future, function, task) for future, task in zip(futures, tasks, strict=True)
        ]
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
