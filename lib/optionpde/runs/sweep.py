"""Run many jobs, locally or on a cluster. Each is stored as it finishes, so a sweep can resume."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from optionpde.runs.executor import Executor, JobId, ProgressEvent, Task, run_task
from optionpde.runs.job import Job, Record
from optionpde.runs.progress import show_progress
from optionpde.runs.store import Store
lazy from optionpde.runs.dask_executor import DaskExecutor
lazy from optionpde.runs.local_executor import LocalExecutor


def run_sweep[R: Record](
    jobs: Sequence[Job[R]],
    store: Store | None,
    fresh: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> list[R]:
    """Each job's record: loaded if `store` has it (unless `fresh`), and otherwise computed.

    `jobs` must include every dependency. `workers` limits the local processes, and `scheduler` is
    the address of a Dask cluster to use instead.
    """
    unique_jobs: dict[JobId, Job] = {}
    for job in jobs:
        unique_jobs[_get_id(job)] = job.merge_duplicate(unique_jobs.get(_get_id(job), job))
    records: dict[JobId, Record] = {}
    if store is not None and not fresh:
        stored = {job_id: store.get(job) for job_id, job in unique_jobs.items()}
        records = {job_id: record for job_id, record in stored.items() if record is not None}
    if pending := {job_id: job for job_id, job in unique_jobs.items() if job_id not in records}:
        executor: Executor = (
            LocalExecutor(list(pending.values()), store, workers)
            if scheduler is None
            else DaskExecutor(scheduler, store)
        )
        costs = {job_id: job.cost for job_id, job in pending.items()}
        with closing(executor), show_progress(costs, executor.worker_count) as report_progress:
            while pending:
                for job_id, fraction, record in _run_ready_jobs(pending, records, executor):
                    report_progress(job_id, fraction)
                    if record is not None:
                        records[job_id] = record
                        del pending[job_id]
    return [records[_get_id(job)] for job in jobs]  # type: ignore[misc]


def _get_id(job: Job) -> JobId:
    return job.key or id(job)


def _run_ready_jobs(
    pending: dict[JobId, Job], records: dict[JobId, Record], executor: Executor
) -> Iterator[ProgressEvent]:
    """Run the `pending` jobs that have no pending dependency."""
    tasks = {
        job_id: Task(job, [records[_get_id(dependency)] for dependency in job.dependencies])
        for job_id, job in pending.items()
        if not any(_get_id(dependency) in pending for dependency in job.dependencies)
    }
    for job_id in [job_id for job_id, task in tasks.items() if task.job.must_run_in_process]:
        yield run_task(job_id, tasks.pop(job_id), store=None)
    yield from executor.run_jobs(tasks)
