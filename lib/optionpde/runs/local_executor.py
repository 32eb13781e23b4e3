"""Run jobs on this machine: one on each core, and beside them the GPU's networks as one batch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from joblib import Parallel, cpu_count, delayed

from optionpde.pinn.method import build_solution
from optionpde.pinn.placement import assign_devices
from optionpde.runs.executor import JobId, ProgressEvent, Task, finish_job, run_task
from optionpde.runs.job import Job
from optionpde.runs.pinn_job import PinnJob
from optionpde.runs.store import Store
lazy from optionpde.pinn.batched.rounds import train_together

MAX_GPU_PROCESSES = 4  # each takes about half a gigabyte of the GPU's memory


class LocalExecutor:
    def __init__(self, jobs: Sequence[Job], store: Store | None, max_workers: int | None) -> None:
        for job in jobs:
            job.check_device()
        self.store, self.worker_count = store, min(max_workers or cpu_count(), len(jobs))

    def run_jobs(self, tasks: Mapping[JobId, Task]) -> Iterator[ProgressEvent]:
        pinn_jobs = self._assign_devices(tasks)
        batched = {i: job for i, job in pinn_jobs.items() if job.method.backend == "batched"}
        unbatched = {
            job_id: task._replace(job=pinn_jobs.get(job_id, task.job))
            for job_id, task in tasks.items()
            if job_id not in batched
        }
        process_count = max(min(self.worker_count, len(unbatched)), 1)
        if any(task.job.device == "cuda" for task in unbatched.values()):
            process_count = min(process_count, MAX_GPU_PROCESSES)
        pool = Parallel(process_count, return_as="generator_unordered", batch_size=1)
        # The longest jobs start first, so that the processes finish at about the same time.
        queue = sorted(unbatched.items(), key=lambda item: -item[1].job.cost)
        background_events = pool(delayed(run_task)(*item, self.store) for item in queue)
        if batched:
            yield from self._train_batch(batched)
        yield from background_events

    def _assign_devices(self, tasks: Mapping[JobId, Task]) -> dict[JobId, PinnJob]:
        """The `PinnJob`s among `tasks`, each with its device and backend resolved."""
        jobs = {job_id: job for job_id, (job, _) in tasks.items() if isinstance(job, PinnJob)}
        methods = assign_devices(
            [(job.problem, job.settings) for job in jobs.values()], self.worker_count
        )
        return {i: replace(jobs[i], method=method) for i, method in zip(jobs, methods, strict=True)}

    def _train_batch(self, jobs: dict[JobId, PinnJob]) -> Iterator[ProgressEvent]:
        job_ids = {job.method.build_training(job.problem): job_id for job_id, job in jobs.items()}
        for training in train_together(list(job_ids)):
            job = jobs[job_id := job_ids[training]]
            if training.is_finished:
                yield finish_job(
                    job_id, job, job.build_record(build_solution(training)), self.store
                )
            else:
                yield ProgressEvent(job_id, len(training.rounds) / training.settings.rounds, None)

    def close(self) -> None:
        """Joblib keeps its processes for the next sweep."""
