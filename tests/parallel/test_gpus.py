import os
import sys

import pytest

from readair.parallel import gpus, process_pool
from readair.parallel.gpus import VISIBLE_GPUS_VARIABLE, assign_gpu, list_visible_gpus, reserve_gpu


def test_reserve_gpu_more_workers_than_gpus_share_in_rotation(tmp_path):
    reservations = [reserve_gpu(["0", "MIG-a/1/0"], tmp_path) for _ in range(5)]
    assert [gpu for gpu, _ in reservations] == ["0", "MIG-a/1/0", "0", "MIG-a/1/0", "0"]


def test_reserve_gpu_released_gpu_is_reused(tmp_path):
    reservations = [reserve_gpu(["0", "1", "2"], tmp_path) for _ in range(3)]
    reservations[1][1].release()
    assert reserve_gpu(["0", "1", "2"], tmp_path)[0] == "1"


@pytest.mark.parametrize(("value", "expected_value"), [("", ""), ("-1", "-1"), ("3", "3"), ("2, 3", "2")], ids=repr)
def test_assign_gpu_selects_only_among_visible_gpus(tmp_path, monkeypatch, value, expected_value):
    monkeypatch.setenv(VISIBLE_GPUS_VARIABLE, value)
    assign_gpu(tmp_path)
    assert os.environ[VISIBLE_GPUS_VARIABLE] == expected_value


@pytest.mark.parametrize(
    ("command", "expected_gpus"),
    [
        pytest.param([sys.executable, "-c", r"print('GPU-a\nGPU-b')"], ["GPU-a", "GPU-b"], id="two-gpus"),
        pytest.param([sys.executable, "-c", "print('No devices'); exit(6)"], [], id="driver-error"),
        pytest.param(["./missing-command"], [], id="no-driver"),
    ],
)
def test_list_visible_gpus_without_variable_queries_driver(monkeypatch, command, expected_gpus):
    monkeypatch.delenv(VISIBLE_GPUS_VARIABLE, raising=False)
    monkeypatch.setattr(gpus, "_LIST_COMMAND", command)
    assert list_visible_gpus() == expected_gpus


@pytest.mark.slow
def test_process_pool_workers_use_different_gpus(monkeypatch):
    def get_worker_gpu(_shared_data):
        return os.environ["CUDA_VISIBLE_DEVICES"]

    monkeypatch.setenv(VISIBLE_GPUS_VARIABLE, "2,5")
    monkeypatch.setattr(process_pool, "get_cpu_count", lambda: 2)
    with process_pool.ProcessPool(2, None) as pool:
        assert [pool.submit(get_worker_gpu).result() for _ in range(2)] == ["2", "5"]
