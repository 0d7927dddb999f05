"""An executor of local worker processes that divide the CPUs and GPUs between them.

When a worker is killed, a standard process pool fails every pending task. Here each worker is a loky pool of one
process, so only its own task fails. loky also sets a worker's environment before the worker imports any library, which
the thread limits of BLAS and polars require.
"""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import loky

from readair.parallel.gpus import VISIBLE_GPUS_VARIABLE, list_visible_gpus
from readair.parallel.threads import get_cpu_count, limit_cpu_count

_THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
)
_PARENT_POLL_SECONDS = 1

_worker_shared_data: Any = None  # Set only in a worker process.


class ProcessPool(Executor):
    """An executor in which `submit(function, *arguments)` calls `function(shared_data, *arguments)` in a worker.

    If a worker is killed, for example for lack of memory, its future raises `ChildProcessError` and it is replaced.

    Args:
        process_count: The number of workers, which is limited to the CPU count.
        shared_data: The first argument of every call. It is sent to each worker once.
    """

    def __init__(self, process_count: int, shared_data: object) -> None:
        """Create the workers. Each process starts with its first task."""
        process_count = min(process_count, get_cpu_count())
        self._shared_data = shared_data
        self._cpus_per_worker = get_cpu_count() // process_count
        self._dispatcher = ThreadPoolExecutor(process_count)
        self._workers: list[Any] = []
        self._idle_workers: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        self._gpus = list_visible_gpus() if process_count > 1 else []
        for worker_index in range(process_count):
            self._idle_workers.put((worker_index, self._create_worker(worker_index)))

    def submit[Result](  # type: ignore[override]
        self, function: Callable[..., Result], /, *arguments: Any
    ) -> Future[Result]:
        """Schedule `function(shared_data, *arguments)` on the next idle worker."""
        return self._dispatcher.submit(self._run_task, function, arguments)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop the workers. `cancel_futures` also kills the running tasks."""
        self._dispatcher.shutdown(wait and not cancel_futures, cancel_futures=cancel_futures)
        for worker in self._workers:
            worker.shutdown(wait, kill_workers=cancel_futures)

    def _create_worker(self, worker_index: int) -> Any:
        """Create a loky executor of one process. `worker_index` selects its GPU."""
        environment = dict.fromkeys(_THREAD_COUNT_VARIABLES, str(self._cpus_per_worker))
        # loky would treat a model's memory as a leak, and restart the process after every task.
        environment["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"
        if self._gpus:
            environment[VISIBLE_GPUS_VARIABLE] = self._gpus[worker_index % len(self._gpus)]
        worker = loky.ProcessPoolExecutor(
            max_workers=1,
            initializer=_initialize_worker,
            initargs=(self._shared_data, self._cpus_per_worker, os.getpid()),
            env=environment,
        )
        self._workers.append(worker)
        return worker

    def _run_task[Result](self, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        """Run one task on an idle worker, and wait for its result."""
        worker_index, worker = self._idle_workers.get()
        try:
            result: Result = worker.submit(_call_with_shared_data, function, arguments).result()
        except loky.BrokenProcessPool:
            worker = self._create_worker(worker_index)
            raise ChildProcessError("the worker process was killed, perhaps for lack of memory") from None
        finally:
            self._idle_workers.put((worker_index, worker))
        return result


def _initialize_worker(shared_data: object, cpu_count: int, parent_pid: int) -> None:
    """Store the shared data, limit the CPU count, and tie the worker's lifetime to its parent."""
    global _worker_shared_data
    _worker_shared_data = shared_data
    limit_cpu_count(cpu_count)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    """Exit when the parent dies, because an orphan could train for hours with no process to record its result."""
    # On Windows, the parent PID does not change when the parent dies.
    while os.getppid() == parent_pid or os.name == "nt":
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)


def _call_with_shared_data[Result](function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    """Run one task in a worker process."""
    return function(_worker_shared_data, *arguments)
