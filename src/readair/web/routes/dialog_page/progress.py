"""The progress of the page's requests, which the page polls while it waits for their responses."""

from collections.abc import Iterator
from contextlib import contextmanager

from readair.parallel.threads import ProgressCallback


class ProgressRegistry:
    """The counts of the requests in progress, by the random job ID that the page gave each. Threads can share it."""

    def __init__(self) -> None:
        """Start with no jobs."""
        self._counts_by_job_id: dict[str, tuple[int, int]] = {}

    @contextmanager
    def track_job(self, job_id: str) -> Iterator[ProgressCallback]:
        """Yield a callback that records the counts of `job_id`, and delete them when the context exits."""

        def record_counts(completed_count: int, total_count: int) -> None:
            """Replace the job's counts."""
            self._counts_by_job_id[job_id] = (completed_count, total_count)

        try:
            yield record_counts
        finally:
            self._counts_by_job_id.pop(job_id, None)

    def get_counts(self, job_id: str) -> tuple[int, int]:
        """Return the numbers of tagged turns and of all turns. Both are 0 unless the job is tagging."""
        return self._counts_by_job_id.get(job_id, (0, 0))
