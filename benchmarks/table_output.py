"""Compare `aqi index` on a large CSV file, and xlsx output, with polars alone: python benchmarks/table_output.py

Times are CPU seconds, summed over all threads. The rows are samples of the synthetic example, with distinct dates.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl
from measure import describe_environment

from readair import aqi
from readair.io import write_table

EXAMPLE_PATH = Path(__file__).parents[1] / "examples/synthetic-air.csv"
ROWS_PER_CITY = 3000
XLSX_ROW_COUNT = 20_000


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    """Return the CPU time of one call of `function`, including the processes that it waits for."""

    def get_total_seconds() -> float:
        """Return the CPU time so far."""
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + usage.ru_utime + usage.ru_stime

    start_seconds = get_total_seconds()
    function()
    return get_total_seconds() - start_seconds


def run_python(*arguments: str | Path) -> None:
    """Run a new interpreter with `arguments`."""
    subprocess.run([sys.executable, *arguments], check=True, stderr=subprocess.DEVNULL)


def build_readings(row_count: int) -> pl.DataFrame:
    """Build daily readings of `row_count / ROWS_PER_CITY` cities."""
    row_index = pl.int_range(pl.len())
    rows = pl.read_csv(EXAMPLE_PATH).sample(row_count, with_replacement=True, seed=0)
    return rows.with_columns(
        date=pl.date(2016, 1, 1) + pl.duration(days=row_index % ROWS_PER_CITY),
        city=pl.format("city {}", row_index // ROWS_PER_CITY),
    )


def benchmark_index(row_count: int, work_directory: Path) -> None:
    """Time the whole command, against polars' start-up, its read of the input and its write of the result."""
    input_path, output_path = work_directory / "in.csv", work_directory / "out.csv"
    build_readings(row_count).write_csv(input_path)
    seconds = measure_cpu_seconds(partial(run_python, "-m", "readair", "aqi", "index", input_path, "-o", output_path))
    print(f"aqi index, {row_count:,} rows, CSV to CSV: {seconds:.1f} s")
    import_seconds = measure_cpu_seconds(partial(run_python, "-c", "import polars"))
    for description, infer_schema in (("typed columns", True), ("cells kept as text", False)):
        read_csv = partial(pl.read_csv, infer_schema=infer_schema)
        peer_seconds = import_seconds + measure_cpu_seconds(partial(read_csv, input_path))
        peer_seconds += measure_cpu_seconds(partial(read_csv(output_path).write_csv, work_directory / "peer.csv"))
        print(f"  polars, {description}: {peer_seconds:.1f} s; readair takes {seconds / peer_seconds:.1f}x")


def benchmark_xlsx(work_directory: Path) -> None:
    """Time the write of a workbook, against `DataFrame.write_excel`, which uses xlsxwriter."""
    frame = aqi.index(build_readings(XLSX_ROW_COUNT))
    path = work_directory / "out.xlsx"
    for name, write in (("readair", partial(write_table, frame)), ("polars with xlsxwriter", frame.write_excel)):
        seconds = measure_cpu_seconds(partial(write, path))
        print(f"xlsx, {frame.height:,} by {frame.width}, {name}: {seconds:.2f} s, {path.stat().st_size / 1e6:.1f} MB")


def main() -> None:
    """Run both benchmarks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000, help="the row count of the CSV file")
    row_count = parser.parse_args().rows

    print(describe_environment("polars", "xlsxwriter"))
    with tempfile.TemporaryDirectory() as work_directory:
        benchmark_index(row_count, Path(work_directory))
        benchmark_xlsx(Path(work_directory))


if __name__ == "__main__":
    main()
