"""Measurement of the duration of a call, and of the duration and peak memory of a command."""

import platform
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from readair.parallel.threads import get_cpu_count

READAIR_EXECUTABLE = str(Path(sys.executable).with_name("readair"))

# A child's peak memory starts from that of the process that forks it, so a minimal process starts each command.
_LAUNCHER_SOURCE = """
import os, sys, time
start_time = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\0", time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(bool(status))
"""
# `ru_maxrss` is in bytes on macOS, and in kilobytes on Linux.
_RSS_UNITS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3


@dataclass(frozen=True)
class CommandResult:
    """The measurements of one process.

    Attributes:
        seconds: The wall-clock time from start to exit.
        cpu_seconds: The user and system time of all threads.
        peak_megabytes: The maximum resident set size.
        stdout: The standard output.
    """

    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    stdout: str


def measure_command(*command: str | Path, discard_stderr: bool = False) -> CommandResult:
    """Run `command`, whose first item is the path of an executable. Exit if it fails."""
    process = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER_SOURCE, *command],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if discard_stderr else None,
        text=True,
    )
    if process.returncode:
        raise SystemExit(f"The command failed: {' '.join(map(str, command))}")
    stdout, _, measurements = process.stdout.rpartition("\0")
    seconds, cpu_seconds, peak_rss = map(float, measurements.split())
    return CommandResult(seconds, cpu_seconds, peak_rss / _RSS_UNITS_PER_MEGABYTE, stdout)


def measure_call(function: Callable[..., object], *arguments: object) -> float:
    """Return the duration of one call of `function` in seconds."""
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def measure_best_time(function: Callable[[], object], repeat_count: int) -> float:
    """Return the shortest of `repeat_count` calls of `function` in seconds, after one warm-up call."""
    function()
    return min(timeit.repeat(function, number=1, repeat=repeat_count))


def describe_environment(*packages: str) -> str:
    """Return one line with the CPU count, the CPU architecture, and the versions of Python and `packages`."""
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return f"{get_cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}; {versions}"
