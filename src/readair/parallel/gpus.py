"""Divide the NVIDIA GPUs of a machine among worker processes.

A process that sees several GPUs computes on the first, so each worker's `CUDA_VISIBLE_DEVICES` names only its own.
"""

import os
import platform
import subprocess
import threading
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

VISIBLE_GPUS_VARIABLE = "CUDA_VISIBLE_DEVICES"

_LIST_COMMAND = ("nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader")
_LIST_TIMEOUT_SECONDS = 30

_assignment_lock = threading.Lock()
_gpu_locks: list[Any] = []  # Held until the process exits.


def list_visible_gpus() -> list[str]:
    """Return the indices or UUIDs of the GPUs that this process may use, without initializing CUDA."""
    if VISIBLE_GPUS_VARIABLE in os.environ:
        return os.environ[VISIBLE_GPUS_VARIABLE].replace(",", " ").split()
    try:
        process = subprocess.run(
            _LIST_COMMAND, capture_output=True, text=True, check=True, timeout=_LIST_TIMEOUT_SECONDS
        )
    except OSError, subprocess.SubprocessError:  # The machine has no working NVIDIA driver.
        return []
    return process.stdout.split()


def assign_gpu(lock_directory: Path) -> None:
    """Restrict this process to one of its visible GPUs. This must precede its first use of CUDA.

    Args:
        lock_directory: A directory that all workers of the machine share.
    """
    with _assignment_lock:
        gpus = list_visible_gpus()
        if len(gpus) > 1:
            gpu, lock = reserve_gpu(gpus, lock_directory)
            _gpu_locks.append(lock)
            os.environ[VISIBLE_GPUS_VARIABLE] = gpu


def reserve_gpu(gpus: Sequence[str], lock_directory: Path) -> tuple[str, Any]:
    """Reserve the first free GPU. If none is free, the GPUs are shared in rotation.

    The operating system releases a file lock when its process dies, so a restarted worker finds the free GPU.

    Args:
        gpus: The indices or UUIDs to select from. It must not be empty.
        lock_directory: A directory that all workers of the machine share.

    Returns:
        The GPU, and the `filelock.FileLock` that reserves it.
    """
    import filelock

    for slot_index in count():
        share_index, gpu_index = divmod(slot_index, len(gpus))
        # The name includes the host, because several machines can mount the directory.
        file_name = quote(f"readair-{platform.node()}-{gpus[gpu_index]}-{share_index}.lock", safe="")
        lock = filelock.FileLock(lock_directory / file_name, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            continue
        break
    return gpus[gpu_index], lock
