"""Exit codes, messages and remaining files after a full disk, a signal or a concurrent command."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import openpyxl
import polars as pl
import pytest
from helpers.paths import EXAMPLES_DIRECTORY, PROJECT_DIRECTORY

from readair.io.size_limits import SizeLimits

resource = pytest.importorskip("resource")

SUPPORT_PATH = EXAMPLES_DIRECTORY / "support.csv"
AIR_PATH = EXAMPLES_DIRECTORY / "synthetic-air.csv"
# By output file name, a command that lacks only that file's path.
WRITING_COMMANDS = {
    **{
        f"tagged.{extension}": ["dialog", "tag", SUPPORT_PATH, "-o"]
        for extension in ("csv", "tsv", "xlsx", "parquet", "jsonl")
    },
    "report.html": ["dialog", "report", SUPPORT_PATH, "-o"],
    "tasks.json": ["dialog", "export", SUPPORT_PATH, "-o"],
    "stats.png": ["dialog", "stats", SUPPORT_PATH, "--plot"],
    "index.xlsx": ["aqi", "index", AIR_PATH, "-o"],
    "days.svg": ["aqi", "index", AIR_PATH, "--plot"],
    "days.pdf": ["aqi", "index", AIR_PATH, "--plot"],
    "outlook.csv": ["aqi", "forecast", AIR_PATH, "-o"],
    "model.json": ["aqi", "fit", AIR_PATH, "--inputs", "pm25", "-o"],
}


def start_cli_process(*arguments, prelude="", stdout=subprocess.PIPE):
    """Start a command in a new interpreter, which first runs the code in `prelude`."""
    script = f"import os, sys\n{prelude}\nfrom readair.cli import main\nmain()"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True)


def read_directory(directory):
    """Return the bytes of each file under `directory`, and None for each subdirectory, by relative path."""
    return {
        str(path.relative_to(directory)): path.read_bytes() if path.is_file() else None for path in directory.rglob("*")
    }


@contextmanager
def limit_file_size(max_bytes):
    """Make writes beyond `max_bytes` in any file fail, as on a full disk."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, hard_limit))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))


@pytest.mark.slow
@pytest.mark.parametrize("file_name", WRITING_COMMANDS)
def test_output_after_ctrl_c_or_full_disk_keeps_previous_file(cli, tmp_path, monkeypatch, file_name):
    output_path = tmp_path / file_name
    output_path.write_text("old")
    # The interrupted run also fills the numba and matplotlib caches, which cannot be written under the size limit.
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", Mock(side_effect=KeyboardInterrupt))
        assert cli(*WRITING_COMMANDS[file_name], output_path).exit_code == 130
    with limit_file_size(200):
        result = cli(*WRITING_COMMANDS[file_name], output_path)
    result.assert_input_error(output_path, "cannot be written")
    assert read_directory(tmp_path) == {file_name: b"old"}


@pytest.mark.slow
def test_train_on_full_disk_keeps_previous_model(cli, tiny_encoder, tmp_path):
    model_directory = tmp_path / "model"
    command = ["dialog", "train", SUPPORT_PATH, "-o", model_directory, "--encoder", tiny_encoder, "--epochs", 1]
    assert cli(*command).exit_code == 0
    expected_files = read_directory(model_directory)
    with limit_file_size(2000):
        result = cli(*command, "--overwrite", "--seed", 1)
    result.assert_input_error("cannot be written")
    assert read_directory(model_directory) == expected_files


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signal_number", "expected_exit_code", "expected_temporary_suffixes"),
    [(signal.SIGTERM, 143, []), (signal.SIGINT, 130, []), (signal.SIGKILL, -9, [".partial"])],
    ids=["SIGTERM", "SIGINT", "SIGKILL"],
)
def test_signal_during_write_keeps_previous_file(
    tmp_path, signal_number, expected_exit_code, expected_temporary_suffixes
):
    output_path = tmp_path / "out.csv"
    output_path.write_text("old")
    prelude = f"os.fsync = lambda _: os.kill(os.getpid(), {signal_number.value})"
    process = start_cli_process("aqi", "index", AIR_PATH, "-o", output_path, prelude=prelude)
    _, stderr = process.communicate()

    assert "Traceback" not in stderr
    assert process.returncode == expected_exit_code
    assert output_path.read_text() == "old"
    assert [path.suffix for path in tmp_path.glob(".*")] == expected_temporary_suffixes


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="only Linux has /dev/full")
@pytest.mark.parametrize("command", [["aqi", "index", AIR_PATH], ["data", "list"]], ids=["csv", "print"])
def test_stdout_on_full_disk_exits_with_one_error(command):
    with Path("/dev/full").open("w") as full_device:
        process = start_cli_process(*command, stdout=full_device)
    _, stderr = process.communicate()
    assert stderr.splitlines()[-1].startswith("Error: standard output: No space left")
    assert process.returncode == 2


def test_memory_error_exits_with_one_error(cli, monkeypatch):
    monkeypatch.setattr(Path, "read_bytes", Mock(side_effect=MemoryError))
    cli("aqi", "index", AIR_PATH).assert_input_error("not enough memory")


def test_output_path_that_is_a_pipe_is_not_replaced(cli, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    cli("aqi", "fit", AIR_PATH, "-o", tmp_path / "pipe").assert_input_error("a device or a pipe")
    assert (tmp_path / "pipe").is_fifo()


def test_workbook_with_distant_cell_exits_with_one_error(cli, tmp_path):
    workbook = openpyxl.Workbook()
    for cell, value in {"A1": "text", "A2": "Hi", "XFD1048576": "x"}.items():
        workbook.active[cell] = value
    workbook.save(tmp_path / "chat.xlsx")
    cli("dialog", "tag", tmp_path / "chat.xlsx").assert_input_error("row 1,048,576 and column 16,384", "stray cell")


def test_workbook_over_unpacked_limit_exits_with_one_error(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("readair.io.excel_reader._WORKBOOK_LIMITS", SizeLimits(100, max_cells=100, hint="Save it."))
    openpyxl.Workbook().save(tmp_path / "chat.xlsx")
    cli("dialog", "tag", tmp_path / "chat.xlsx").assert_input_error("chat.xlsx", "limit is 100 bytes when unpacked")


@pytest.mark.slow
def test_concurrent_studies_in_one_directory_count_each_run_once(tmp_path):
    study_path = PROJECT_DIRECTORY / "studies" / "aqi-optimisers.toml"
    command = ["study", "run", study_path, "--data", AIR_PATH, "--only", 1, "--seeds", 4, "-o", tmp_path, "--jobs", 1]
    processes = [start_cli_process(*command) for _ in range(2)]
    for process in processes:
        _, stderr = process.communicate()
        assert process.returncode == 0, stderr
    assert pl.read_csv(tmp_path / "summary.csv")["runs"][0] == 4
    assert len(list((tmp_path / "runs").iterdir())) == 4


@pytest.mark.slow
def test_aqi_commands_open_no_socket(tmp_path):
    commands = [
        ["index", AIR_PATH, "--plot", tmp_path / "days.png"],
        ["forecast", AIR_PATH],
        ["backtest", AIR_PATH, "--last", 30],
        ["compare", AIR_PATH, "--seeds", 1],
        ["fit", AIR_PATH, "--inputs", "pm25", "-o", tmp_path / "model.json"],
    ]
    prelude = f"""
sys.addaudithook(lambda event, _: event.startswith("socket.") and os._exit(9))
from readair.cli import app
for command in {[list(map(str, command)) for command in commands]}:
    app(["aqi", *command], standalone_mode=False)
"""
    process = start_cli_process("aqi", "predict", AIR_PATH, "--model", tmp_path / "model.json", prelude=prelude)
    stdout, _ = process.communicate()
    assert "pred_aqi" in stdout
    assert process.returncode == 0


@pytest.mark.slow
def test_sigkill_while_writing_xlsx_leaves_only_one_partial_file(tmp_path):
    prelude = "import zipfile\nzipfile.ZipFile.close = lambda _: os.kill(os.getpid(), 9)"
    process = start_cli_process("aqi", "index", AIR_PATH, "-o", tmp_path / "out.xlsx", prelude=prelude)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert [(path.suffix, path.is_file()) for path in tmp_path.iterdir()] == [(".partial", True)]
