"""The interface between a sweep and the processes that run its jobs."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

from optionpde.runs.job import Job, Record
from optionpde.runs.store import Store

type JobId = str | int  # a job's key, or its `id` if it has no key


class Task(NamedTuple):
    """A job whose dependencies have finished."""

    job: Job
    dependency_records: list[Record]


class ProgressEvent(NamedTuple):
    """The completed fraction of a job and, once that is 1, its record."""

    job_id: JobId
    fraction: float
    record: Record | None


class Executor(Protocol):
    worker_count: int

    def run_jobs(self, tasks: Mapping[JobId, Task]) -> Iterator[ProgressEvent]:
        """Run the tasks in any order, and store each record before it is reported."""

    def close(self) -> None: ...


def finish_job(job_id: JobId, job: Job, record: Record, store: Store | None) -> ProgressEvent:
    if store is not None:
        store.put(job, record)
    return ProgressEvent(job_id, 1.0, record)


def run_task(job_id: JobId, task: Task, store: Store | None) -> ProgressEvent:
    return finish_job(job_id, task.job, task.job.compute(*task.dependency_records), store)
