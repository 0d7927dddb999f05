"""Report a crash under a memory limit, such as `ulimit -v`, as an error that the user can correct.

When an allocation fails, polars and tokenizers abort, OpenBLAS exits, and other libraries raise unrelated exceptions.
A process cannot handle its own abort, so the work runs in a child process. Without a limit there is no child.
"""

import mmap
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from readair.errors import InputError

_SIGNAL_EXIT_CODE_OFFSET = 128
_PR_SET_PDEATHSIG = 1
_MAX_CAUSE_LENGTH = 200


def run_with_memory_guard(function: Callable[[], object]) -> None:
    """Call `function`, in a child process if memory is limited. The process must have only one thread.

    After a fork, the child returns or raises as `function` does, and the parent exits with the child's code.

    Raises:
        InputError: Memory is limited, and `function` crashed or raised an exception.
    """
    limit = _get_memory_limit()
    if limit is None:
        function()
        return
    awaited_signals = {signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # An inherited SIG_IGN would discard the child's exit status.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited_signals)
    completion_flag = mmap.mmap(-1, 1)  # Distinguishes Python's exit codes from a library's call of exit().
    if child_pid := os.fork():
        exit_code = _wait_for_child(child_pid, awaited_signals)
        is_crash = exit_code > 0 or -exit_code in (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS)
        if is_crash and not completion_flag[0]:
            _raise_memory_error(limit, f"exit code {exit_code}" if exit_code > 0 else signal.Signals(-exit_code).name)
        sys.exit(exit_code if exit_code >= 0 else _SIGNAL_EXIT_CODE_OFFSET - exit_code)
    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
        _terminate_with_parent()
        function()
    except SystemExit, KeyboardInterrupt:
        raise
    except BaseException as error:  # A panic in polars is not an `Exception`.
        last_line = str(error).strip().rpartition("\n")[2]
        _raise_memory_error(limit, f"{type(error).__name__}: {last_line}"[:_MAX_CAUSE_LENGTH])
    finally:
        completion_flag[0] = 1


def _get_memory_limit() -> tuple[str, int] | None:
    """Return the `ulimit` flag and the bytes of the lowest limit on memory, or None. Only Linux enforces them."""
    if sys.platform != "linux":
        return None
    import resource

    limits = {"-v": resource.getrlimit(resource.RLIMIT_AS)[0], "-d": resource.getrlimit(resource.RLIMIT_DATA)[0]}
    finite_limits = [limit for limit in limits.items() if limit[1] != resource.RLIM_INFINITY]
    return min(finite_limits, key=lambda limit: limit[1], default=None)


def _wait_for_child(child_pid: int, blocked_signals: set[signal.Signals]) -> int:
    """Forward signals to the child until it ends. Return its exit code, or the negated number of its fatal signal."""
    while True:
        received = signal.sigwaitinfo(blocked_signals)
        if received.si_signo == signal.SIGCHLD:
            ended_pid, status = os.waitpid(child_pid, os.WNOHANG)
            if ended_pid:
                return os.waitstatus_to_exitcode(status)
        elif received.si_signo != signal.SIGINT or received.si_pid:  # The terminal sends Ctrl-C to both processes.
            os.kill(child_pid, received.si_signo)


def _terminate_with_parent() -> None:
    """Have the kernel send SIGTERM to this process when its parent is killed."""
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _raise_memory_error(limit: tuple[str, int], cause: str) -> NoReturn:
    """Raise the error for a failure under `limit`, which is a result of `_get_memory_limit`."""
    flag, max_bytes = limit
    raise InputError(
        f"probably not enough memory: the command failed ({cause}) under `ulimit {flag} {max_bytes // 1024}`.",
        hint="Raise that limit, or split the input.",
    ) from None
