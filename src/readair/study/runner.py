"""Execute a study's missing runs, in local processes or on a Dask cluster."""

import logging
import platform
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, as_completed
from contextlib import suppress
from functools import cache
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from readair.errors import InputError, format_option
from readair.io.atomic import validate_output_path
from readair.io.datasets import resolve_dataset_path
from readair.parallel.dask_pool import DaskPool, Scheduler
from readair.parallel.threads import ProgressCallback, get_cpu_count, ignore_progress
from readair.study.config import Study, Variant
from readair.study.experiment import TrialData, TrialResult, VariantSettings
from readair.study.run_store import FORMAT_VERSION, RunIdentity, RunRecord, RunStore
from readair.study.summary import Summary, summarize_runs
from readair.study.writers import SUMMARY_FILE_NAMES, write_summary_files

logger = logging.getLogger(__name__)

_RUNS_DIRECTORY_NAME = "runs"
_MIN_LOGGED_DURATION_SECONDS = 5
_MAX_LOGGED_FAILURES = 5

# A fingerprint and a seed. Variants with equal settings have equal fingerprints, so they share their runs.
type _RunKey = tuple[str, int]


class _Job(NamedTuple):
    """A run to execute."""

    variant: Variant
    seed: int
    data: TrialData


class _WorkerOutput(NamedTuple):
    """The fields of a `RunRecord` that only the worker can provide. `result` is a `TrialResult` as JSON values."""

    result: dict[str, Any]
    error: str | None
    seconds: float
    versions: dict[str, str]


def run(
    study: Study,
    output: str | PathLike[str],
    *,
    only: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: Scheduler | str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Summary:
    """Execute the runs that are missing or failed in `output`, and summarize all stored runs of the study.

    A failed run raises no error and does not stop the others: `Summary.failed_count` counts it.

    Args:
        study: The result of `load_study`.
        output: The directory for `runs/`, `summary.csv`, `summary.md` and `report.html`.
        only: The variants to run, as names, 1-based indices, or comma-separated lists of them. By default, all.
        jobs: The maximum number of concurrent local runs. By default, the CPU count for `aqi`, and 1 for `dialog`.
        scheduler: A Dask scheduler, or its address, on which to execute the runs.
        progress: Called with the number of completed runs and the number of runs to execute.

    Returns:
        The summary of every stored run that matches the study's settings, data and seeds.

    Raises:
        InputError: An argument or the data is invalid, or writing to `output` would replace an unrelated file.
        MissingExtraError: The experiment or the scheduler needs an extra that is not installed.
    """
    output_directory = Path(output)
    selected_variants = study.select_variants(only)
    if isinstance(scheduler, str):
        scheduler = Scheduler(scheduler)
    _validate_job_count(jobs, scheduler)
    data_path = _resolve_study_data(study)
    _validate_output_directory(output_directory, data_path, study.config_path)

    datasets = study.experiment.load_data(data_path, {variant.name: variant.settings for variant in study.variants})
    fingerprints = {
        variant.name: study.compute_fingerprint(variant, datasets[variant.name].checksum) for variant in study.variants
    }
    store = RunStore(output_directory / _RUNS_DIRECTORY_NAME)
    identities = {
        key: RunIdentity(key[0], study.kind, job.variant.settings, job.data.checksum, job.seed)
        for key, job in _build_jobs(study.variants, fingerprints, datasets).items()
    }
    records = {key: store.read_record(identity) for key, identity in identities.items()}
    selected_jobs = _build_jobs(selected_variants, fingerprints, datasets)
    pending_jobs = [job for key, job in selected_jobs.items() if not _is_successful(records[key])]
    completed_count = len(selected_jobs) - len(pending_jobs)
    logger.info("Runs to execute: %s. Already completed: %s.", f"{len(pending_jobs):,}", f"{completed_count:,}")

    if pending_jobs:
        executor = _create_executor(study, pending_jobs, jobs, scheduler)
        try:
            for record in _execute_jobs(study, executor, pending_jobs, progress):
                key = (fingerprints[record.variant], record.seed)
                store.write_record(identities[key], record)
                # A concurrent command may have stored this run first, and the summary must match the stored file.
                records[key] = store.read_record(identities[key])
        finally:
            executor.shutdown(cancel_futures=True)

    runs = {variant.name: _get_records(variant, fingerprints[variant.name], records) for variant in study.variants}
    summary = summarize_runs(study, runs)
    write_summary_files(study, summary, runs, output_directory)
    return summary


def _validate_job_count(job_count: int | None, scheduler: Scheduler | None) -> None:
    """Raise `InputError` if `job_count` is not positive, or is combined with a scheduler."""
    if job_count is None:
        return
    if job_count < 1:
        raise InputError(f"{format_option('jobs')} must be at least 1, got {job_count}.")
    if scheduler:
        raise InputError(
            f"{format_option('jobs')} applies only to local runs: {format_option('scheduler')} uses all its workers.",
            hint=f"Remove {format_option('jobs')}.",
        )


def _resolve_study_data(study: Study) -> Path:
    """Return the path of the study's data, raising `InputError` if it has none."""
    if study.data is None:
        raise InputError(
            "the study specifies no data.",
            location=study.config_path,
            hint=f"Set data in the file, or pass {format_option('data')}.",
        )
    return resolve_dataset_path(study.data)


def _validate_output_directory(output_directory: Path, data_path: Path, config_path: Path) -> None:
    """Raise `InputError` if the results would be written among the data, or would replace an unrelated file."""
    if output_directory.resolve().is_relative_to(data_path.resolve()):
        raise InputError(
            f"the output directory is inside the data directory {data_path}.",
            location=output_directory,
            hint="Choose a directory outside it.",
        )
    runs_directory = output_directory / _RUNS_DIRECTORY_NAME
    summary_paths = [output_directory / name for name in SUMMARY_FILE_NAMES]
    for path in (*summary_paths, runs_directory / "run.json"):
        validate_output_path(path, [data_path, config_path])
    existing_paths = [path for path in summary_paths if path.exists()]
    if existing_paths and not runs_directory.is_dir():
        raise InputError(
            f"the directory is not a study's output, and its {existing_paths[0].name} would be replaced.",
            location=output_directory,
            hint="Choose a new directory.",
        )


def _build_jobs(
    variants: Sequence[Variant], fingerprints: Mapping[str, str], datasets: Mapping[str, TrialData]
) -> dict[_RunKey, _Job]:
    """Build one job for each distinct run of `variants`. Both mappings are by variant name."""
    return {
        (fingerprints[variant.name], seed): _Job(variant, seed, datasets[variant.name])
        for variant in variants
        for seed in variant.seeds
    }


def _is_successful(record: RunRecord | None) -> bool:
    """Return whether a run has been executed without an error."""
    return record is not None and not record.error


def _get_records(variant: Variant, fingerprint: str, records: Mapping[_RunKey, RunRecord | None]) -> list[RunRecord]:
    """Return the records that exist for the seeds of `variant`."""
    seed_records = (records[fingerprint, seed] for seed in variant.seeds)
    return [record for record in seed_records if record is not None]


def _create_executor(
    study: Study, jobs: Sequence[_Job], process_count: int | None, scheduler: Scheduler | None
) -> Executor:
    """Create a cluster or local executor, whose shared data is the content of each dataset by checksum."""
    contents = {job.data.checksum: job.data.content for job in jobs}
    if scheduler:
        return DaskPool(scheduler, contents)
    from readair.parallel.process_pool import ProcessPool

    if process_count is None:
        process_count = get_cpu_count() if study.experiment.is_single_threaded else 1
    return ProcessPool(min(process_count, len(jobs)), contents)


def _execute_jobs(
    study: Study, executor: Executor, jobs: Sequence[_Job], progress: ProgressCallback
) -> Iterator[RunRecord]:
    """Submit `jobs`, and yield their records in order of completion."""
    run_trial = study.experiment.run_trial
    libraries = tuple(study.experiment.libraries)
    submit: Callable[..., Future[_WorkerOutput]] = executor.submit  # The executor supplies the first argument.
    jobs_by_future = {
        submit(_run_in_worker, run_trial, job.data.checksum, job.variant.settings, job.seed, libraries): job
        for job in jobs
    }
    failed_count = 0
    progress(0, len(jobs))
    for completed_count, future in enumerate(as_completed(jobs_by_future), start=1):
        record = _build_record(study.kind, jobs_by_future[future], future)
        yield record
        run_name = f"{record.variant}, seed {record.seed}"
        if record.error:
            failed_count += 1
            if failed_count <= _MAX_LOGGED_FAILURES:
                logger.warning("%s failed: %s", run_name, record.error)
        elif record.seconds > _MIN_LOGGED_DURATION_SECONDS:
            logger.info("%d of %d: %s took %.0f s.", completed_count, len(jobs), run_name, record.seconds)
        progress(completed_count, len(jobs))


def _build_record(kind: str, job: _Job, future: Future[_WorkerOutput]) -> RunRecord:
    """Build the record of `job` from its completed future."""
    try:
        worker_output = future.result()
    except Exception as error:  # The worker died, or the connection to the cluster was lost.
        worker_output = _WorkerOutput({"scores": {}}, _format_error(error), seconds=0, versions={})
    return RunRecord(
        **worker_output.result,
        format_version=FORMAT_VERSION,
        kind=kind,
        variant=job.variant.name,
        settings=job.variant.settings,
        seed=job.seed,
        data_checksum=job.data.checksum,
        versions=worker_output.versions,
        seconds=worker_output.seconds,
        error=worker_output.error,
    )


def _run_in_worker(
    contents: Mapping[str, Any],
    run_trial: Callable[[Any, VariantSettings, int], TrialResult],
    checksum: str,
    settings: VariantSettings,
    seed: int,
    libraries: tuple[str, ...],
) -> _WorkerOutput:
    """Execute and time one trial, converting an exception to an error message."""
    logging.getLogger("readair").setLevel(logging.ERROR)  # The logs of concurrent runs would be interleaved.
    start_time = time.perf_counter()
    error_message = None
    try:
        result = run_trial(contents[checksum], settings, seed).model_dump(mode="json")
        if not result["scores"]:
            error_message = "the trial returned no scores."
    except Exception as error:
        result = {"scores": {}}
        error_message = _format_error(error)
    seconds = round(time.perf_counter() - start_time, 4)
    return _WorkerOutput(result, error_message, seconds, _get_versions(libraries))


def _format_error(error: Exception) -> str:
    """Format an exception for a run record, naming its type unless it is an `InputError`."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


@cache
def _get_versions(libraries: tuple[str, ...]) -> dict[str, str]:
    """Return the versions of Python, readair, NumPy and those of `libraries` that are installed."""
    versions = {"python": platform.python_version()}
    for name in ("readair", "numpy", *libraries):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
