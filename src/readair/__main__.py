"""The entry point of `readair` and `python -m readair`."""

import sys

from readair.errors import INPUT_ERROR_EXIT_CODE, InputError
from readair.parallel.memory_limit import run_with_memory_guard


def main() -> None:
    """Run the command in `sys.argv`, and exit the process."""
    try:
        run_with_memory_guard(_run_command)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(INPUT_ERROR_EXIT_CODE)


def _run_command() -> None:
    """Import and run the CLI. Its imports start threads, and can themselves exceed a memory limit."""
    from readair import cli

    cli.main()


if __name__ == "__main__":
    main()
