import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
import trustme
from helpers.toy_experiment import make_study

from readair import InputError
from readair.parallel.dask_pool import DaskPool, Scheduler
from readair.study import run

TESTS_DIRECTORY = Path(__file__).parents[1]
TIMEOUT_SECONDS = 120


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {TIMEOUT_SECONDS} seconds"
        time.sleep(0.02)


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_cluster(parent_directory, scheme="tcp", tls_flags=()):
    """Run a scheduler and two workers on loopback, in a directory with no data. Yield the address and worker PIDs."""
    port = find_free_port()
    address = f"{scheme}://127.0.0.1:{port}"
    flags = ["--host", "127.0.0.1", "--protocol", scheme, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler_arguments = ["scheduler", "--port", str(port)]
    worker_arguments = ["worker", address, "--nthreads", "1", "--no-nanny"]
    working_directory = parent_directory / "cluster"
    working_directory.mkdir()
    python_path = os.pathsep.join(filter(None, [str(TESTS_DIRECTORY), os.environ.get("PYTHONPATH")]))
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *flags, *tls_flags],
            stderr=subprocess.DEVNULL,
            cwd=working_directory,
            env=os.environ | {"PYTHONPATH": python_path},
        )
        for arguments in (scheduler_arguments, worker_arguments, worker_arguments)
    ]
    try:
        wait_until(lambda: is_listening(port))
        yield address, [process.pid for process in processes[1:]]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def kill_worker_during_run(worker_pid, marker_directory):
    wait_until(lambda: any(marker_directory.glob(f"*-{worker_pid}")))
    os.kill(worker_pid, signal.SIGKILL)


@pytest.mark.slow
@pytest.mark.cluster
def test_dask_pool_killed_worker_records_each_run_once(tmp_path):
    marker_directory = tmp_path / "markers"
    marker_directory.mkdir()
    study = make_study(
        tmp_path, f"seeds = 12\n[base]\nsleep_seconds = 0.4\nmarker_directory = {json.dumps(str(marker_directory))}"
    )
    with run_cluster(tmp_path) as (address, worker_pids), ThreadPoolExecutor(1) as executor:
        kill_future = executor.submit(kill_worker_during_run, worker_pids[0], marker_directory)
        summary = run(study, tmp_path / "out", scheduler=address)
        kill_future.result()
    assert len(list(marker_directory.iterdir())) == 13  # The interrupted run started twice.
    assert sorted(json.loads(path.read_text())["seed"] for path in (tmp_path / "out/runs").iterdir()) == [*range(12)]
    local_summary = run(make_study(tmp_path, "seeds = 12"), tmp_path / "local")
    assert summary.rows[0].scores == local_summary.rows[0].scores


@pytest.mark.slow
@pytest.mark.cluster
def test_dask_pool_workers_on_one_machine_use_different_gpus(tmp_path, monkeypatch):
    def get_worker_gpu(marker_directory):
        # Each task waits for the other, so they run on different workers.
        (marker_directory / str(os.getpid())).touch()
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while len(list(marker_directory.iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.02)
        return os.environ["CUDA_VISIBLE_DEVICES"]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    monkeypatch.setenv("DASK_TEMPORARY_DIRECTORY", str(tmp_path))
    (tmp_path / "markers").mkdir()
    with run_cluster(tmp_path) as (address, _), DaskPool(Scheduler(address), tmp_path / "markers") as pool:
        futures = [pool.submit(get_worker_gpu) for _ in range(4)]
        assert {future.result(TIMEOUT_SECONDS) for future in futures} == {"2", "5"}


@pytest.mark.slow
@pytest.mark.cluster
def test_study_command_over_tls_runs_without_shared_files(tmp_path, cli):
    authority = trustme.CA()
    authority_path = tmp_path / "ca.pem"
    authority.cert_pem.write_to_path(authority_path)
    key_pair_path = tmp_path / "pair.pem"
    authority.issue_cert("cluster").private_key_and_cert_chain_pem.write_to_path(key_pair_path)
    tls_flags = ["--tls-ca-file", authority_path, "--tls-cert", key_pair_path, "--tls-key", key_pair_path]
    study_path = tmp_path / "study.toml"
    study_path.write_text('kind = "aqi"\nseeds = 2\n[grid]\noptimizer = ["sgd", "adam"]')
    # The workers cannot resolve a relative path, so the data must travel through the scheduler.
    data_path = os.path.relpath(TESTS_DIRECTORY.parent / "examples/synthetic-air.csv")
    arguments = ["study", "run", study_path, "--data", data_path, "-o", tmp_path / "out", "--json"]
    with run_cluster(tmp_path, "tls", tls_flags) as (address, _):
        rows = cli(*arguments, "--scheduler", address, *tls_flags).json["rows"]
    assert [row["runs"] for row in rows] == [2, 2, 0, 0]


@pytest.mark.slow
def test_study_command_tls_without_certificates_names_flags(tmp_path, cli):
    study_path = tmp_path / "study.toml"
    study_path.write_text('kind = "aqi"\nseeds = 1')
    data_path = TESTS_DIRECTORY.parent / "examples/synthetic-air.csv"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"tls://127.0.0.1:{listener.getsockname()[1]}"
        result = cli("study", "run", study_path, "--data", data_path, "-o", tmp_path / "out", "--scheduler", address)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "--tls-ca-file, --tls-cert and --tls-key" in result.stderr


@pytest.mark.parametrize(
    "address", ["tcp://192.0.2.1:8786", "host.example:1", "TCP://localhost.example:1", "0.0.0.0:1"]
)
def test_scheduler_plain_tcp_to_remote_host_raises(address):
    with pytest.raises(InputError, match="plain tcp"):
        Scheduler(address)


@pytest.mark.parametrize("address", ["ws://127.0.0.1:1", "tcp://127.0.0.1:1@host.example", "host.example", ""])
def test_scheduler_malformed_address_raises(address):
    with pytest.raises(InputError, match="scheduler address must be"):
        Scheduler(address)


@pytest.mark.parametrize(
    ("address", "expected_address"),
    [
        ("localhost:1", "tcp://localhost:1"),
        ("tcp://[::1]:1", "tcp://[::1]:1"),
        ("tls://host.example:1", "tls://host.example:1"),
    ],
)
def test_scheduler_loopback_or_tls_address_is_normalized(address, expected_address):
    assert Scheduler(address).address == expected_address
