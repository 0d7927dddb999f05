"""An executor on a Dask cluster."""

import logging
import re
import ssl
import warnings
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from readair.errors import InputError, MissingExtraError, format_option
from readair.network_utils import is_loopback
from readair.parallel.gpus import assign_gpu

logger = logging.getLogger(__name__)

_ADDRESS = re.compile(
    r"(?:(?P<scheme>tcp|tls)://)?(?P<host>[\w.-]+|\[[0-9a-f:.]+\]):(?P<port>\d{1,5})/?", re.IGNORECASE | re.ASCII
)
_CONNECT_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Scheduler:
    """The address and TLS files of a Dask scheduler. A TLS file that is None comes from Dask's configuration.

    Attributes:
        address: `tls://HOST:PORT`, or `tcp://HOST:PORT` for a loopback host. Without a scheme, the scheme is `tls`
            if `tls_ca_file` is set, and otherwise `tcp`.
        tls_ca_file: The certificate of the cluster's certificate authority, in PEM format.
        tls_cert: The client's certificate.
        tls_key: The client's private key.

    Raises:
        InputError: `address` is malformed, or uses plain TCP to a host that is not loopback.
    """

    address: str
    tls_ca_file: str | PathLike[str] | None = None
    tls_cert: str | PathLike[str] | None = None
    tls_key: str | PathLike[str] | None = None

    def __post_init__(self) -> None:
        """Validate `address`, and normalize it to `scheme://host:port`."""
        match = _ADDRESS.fullmatch(self.address.strip())
        if match is None:
            raise InputError(
                f"The scheduler address must be [tcp://|tls://]HOST:PORT, got {self.address!r}.",
                hint="Write it as in tls://HOST:8786 or 127.0.0.1:8786.",
            )
        default_scheme = "tls" if self.tls_ca_file else "tcp"
        scheme = (match["scheme"] or default_scheme).lower()
        if scheme == "tcp" and not is_loopback(match["host"]):
            raise InputError(
                "over plain tcp, anyone on the network can read your data and run code on your machines.",
                location=self.address,
                hint="Use tls://, or an SSH tunnel to 127.0.0.1. See docs/studies.md.",
            )
        object.__setattr__(self, "address", f"{scheme}://{match['host']}:{match['port']}")


class DaskPool(Executor):
    """An executor in which `submit(function, *arguments)` calls `function(shared_data, *arguments)` on a cluster.

    Dask reschedules the tasks of a worker that dies. On a machine with several GPUs, each worker process uses one.

    Args:
        scheduler: The scheduler to connect to.
        shared_data: The first argument of every call. It is sent to the cluster once.

    Raises:
        InputError: The connection fails, or a TLS file is missing.
        MissingExtraError: Dask is not installed.
    """

    def __init__(self, scheduler: Scheduler, shared_data: object) -> None:
        """Connect to the scheduler, and send `shared_data`."""
        self._client = _connect_client(scheduler)
        if not self._client.nthreads():
            logger.warning("%s has no workers yet. The runs start when one joins.", scheduler.address)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # The scheduler can rerun a task, whereas scattered data is lost with the workers that store it.
            self._shared_future = self._client.submit(_OpaquePayload(shared_data).get_content, pure=False)
        self._executor = self._client.get_executor(pure=False)

    def submit[Result](  # type: ignore[override]
        self, function: Callable[..., Result], /, *arguments: Any
    ) -> Future[Result]:
        """Schedule `function(shared_data, *arguments)` on the cluster."""
        payload = _OpaquePayload((function, arguments))
        future: Future[Result] = self._executor.submit(payload.run_task, self._shared_future)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Disconnect from the scheduler. `cancel_futures` does so without waiting for the tasks."""
        self._executor.shutdown(wait and not cancel_futures)
        self._client.close()


class _OpaquePayload:
    """A wrapper that stops Dask from searching arguments for tasks and keys, which is slow and can match a setting."""

    def __init__(self, content: Any) -> None:
        """Store shared data, or a pair of a function and its arguments."""
        self.content = content

    def get_content(self) -> Any:
        """Return the wrapped value."""
        return self.content

    def run_task(self, shared_data: object) -> Any:
        """Call the wrapped function with `shared_data` and the wrapped arguments."""
        _assign_worker_gpu()
        function, arguments = self.content
        return function(shared_data, *arguments)


@cache
def _assign_worker_gpu() -> None:
    """Assign a GPU before a worker's first task, so that a worker which joins or restarts later also gets one."""
    import distributed

    assign_gpu(Path(distributed.get_worker().local_directory).parent)


def _connect_client(scheduler: Scheduler) -> Any:
    """Return a `distributed.Client` that is connected to `scheduler`."""
    try:
        import distributed
    except ImportError:
        raise MissingExtraError(format_option("scheduler"), "cluster") from None
    try:
        return distributed.Client(
            scheduler.address,
            security=_build_security(scheduler) if scheduler.address.startswith("tls") else None,
            timeout=_CONNECT_TIMEOUT_SECONDS,
            direct_to_workers=False,
            set_as_default=False,
        )
    except (OSError, ssl.SSLError) as error:
        raise InputError(
            f"cannot connect to the scheduler ({error}).",
            location=scheduler.address,
            hint="Check that `dask scheduler` is running there, and check the TLS files.",
        ) from None


def _build_security(scheduler: Scheduler) -> Any:
    """Build a `distributed.Security` from the scheduler's TLS files and Dask's configuration."""
    import distributed

    paths = {
        "tls_ca_file": scheduler.tls_ca_file,
        "tls_client_cert": scheduler.tls_cert,
        "tls_client_key": scheduler.tls_key,
    }
    security: Any = distributed.Security(
        require_encryption=True, **{parameter: fspath(path) for parameter, path in paths.items() if path}
    )
    if not (security.tls_ca_file and security.tls_client_cert):
        raise InputError(
            "TLS requires a certificate authority, a client certificate and its key.",
            location=scheduler.address,
            hint=f"Pass {format_option('tls_ca_file')}, {format_option('tls_cert')} and {format_option('tls_key')}.",
        )
    return security
