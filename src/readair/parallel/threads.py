"""The usable CPU count, a parallel map over threads, and the progress callback type."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache

from readair.parallel.cancellation import raise_if_cancelled

# Called with the completed count and the total count.
type ProgressCallback = Callable[[int, int], None]

_cpu_count_limit: int | None = None


def get_cpu_count() -> int:
    """Return the number of CPUs that this process should use."""
    return _cpu_count_limit or _detect_cpu_count()


def limit_cpu_count(cpu_count: int) -> None:
    """Make `get_cpu_count` return `cpu_count`, in a worker process that shares the machine with other workers."""
    global _cpu_count_limit
    _cpu_count_limit = cpu_count


def map_in_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply a function to every item, with one thread per CPU.

    Each call runs in a copy of the caller's context. An exception, Ctrl-C or the context's cancellation event cancels
    the calls that have not started.

    Args:
        function: A function that releases the GIL for most of its work.
        items: The argument of each call. A single item runs in the calling thread.

    Returns:
        The results, in the order of `items`.
    """

    def run_item(item: Item) -> Result:
        """Call `function`, unless the work is cancelled."""
        raise_if_cancelled()
        return function(item)

    items = list(items)
    if len(items) == 1:
        return [run_item(items[0])]
    executor = ThreadPoolExecutor(get_cpu_count())
    try:
        context = copy_context()
        return list(executor.map(lambda item: context.copy().run(run_item, item), items))
    finally:
        executor.shutdown(cancel_futures=True)


def ignore_progress(completed_count: int, total_count: int) -> None:
    """Do nothing. This is the default `ProgressCallback`."""


@cache
def _detect_cpu_count() -> int:
    """Count the CPUs with loky, which respects a container's CPU quota, unlike `os.process_cpu_count`."""
    import loky

    return int(loky.cpu_count())
