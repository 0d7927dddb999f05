"""Exit codes and messages of commands that run under `ulimit`."""

import signal
import subprocess
import sys

import pytest
from helpers.paths import EXAMPLES_DIRECTORY

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limits")]

TIMEOUT_SECONDS = 120
AMPLE_LIMIT = "-v 100000000"


def start_limited_process(limit, *python_arguments):
    command = ["sh", "-c", f'ulimit -c 0; ulimit {limit}; exec "$@"', "sh", sys.executable, *python_arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def start_guarded_statement(statement, limit=AMPLE_LIMIT):
    """Run the entry point, with `statement` in place of the command."""
    script = (
        # A test run in the background inherits an ignored SIGINT.
        "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "import os, sys, time\nfrom readair import __main__ as entry\n"
        f"def run_command():\n    {statement}\nentry._run_command = run_command\nentry.main()"
    )
    return start_limited_process(limit, "-c", script)


@pytest.mark.parametrize("limit", ["-v 60000", "-v 400000", "-d 30000"])
def test_tag_command_under_low_limit_exits_with_memory_error(limit):
    process = start_limited_process(limit, "-m", "readair", "dialog", "tag", EXAMPLES_DIRECTORY / "support.csv")
    _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 2
    assert "not enough memory" in stderr
    assert "Traceback" not in stderr


@pytest.mark.parametrize(
    ("statement", "expected_cause"),
    [("os.abort()", "SIGABRT"), ("os._exit(1)", "exit code 1"), ("raise ImportError('mmap')", "ImportError: mmap")],
)
def test_memory_guard_crash_names_cause_and_limit(statement, expected_cause):
    process = start_guarded_statement(statement)
    _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 2
    assert stderr.count("\n") == 1
    assert f"({expected_cause}) under `ulimit {AMPLE_LIMIT}`" in stderr


@pytest.mark.parametrize("exit_code", [0, 1, 2])
def test_memory_guard_normal_exit_keeps_code_and_output(exit_code):
    process = start_guarded_statement(f"print('done'); sys.exit({exit_code})")
    assert process.communicate(timeout=TIMEOUT_SECONDS) == ("done\n", "")
    assert process.returncode == exit_code


@pytest.mark.parametrize(
    ("signal_number", "expected_exit_code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_memory_guard_signal_to_parent_stops_child(signal_number, expected_exit_code):
    # Python handles a signal that arrives just before a sleep only after it, so each sleep is short.
    process = start_guarded_statement(f"print(flush=True); [time.sleep(0.1) for _ in range({20 * TIMEOUT_SECONDS})]")
    process.stdout.readline()
    process.send_signal(signal_number)
    process.communicate(timeout=TIMEOUT_SECONDS)  # The pipes stay open until the child also exits.
    assert process.returncode == expected_exit_code
