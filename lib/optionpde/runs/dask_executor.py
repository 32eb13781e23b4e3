"""Run jobs on a Dask cluster. Workers send their records back, and never access the store."""

import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from importlib.util import find_spec

from optionpde.runs.executor import JobId, ProgressEvent, Task, finish_job
from optionpde.runs.job import Record
from optionpde.runs.store import Store

CONNECT_TIMEOUT_SECONDS = 10
WORKER_POLL_SECONDS = 1.0
# Jobs share their process's buffers, and hold the GIL, so a worker's threads would gain nothing.
_JOB_LOCK = threading.Lock()


class _RemoteCall:
    """One opaque callable, so that Dask does not traverse a job's dataclasses."""

    def __init__(self, task: Task) -> None:
        self.task, self.client_key = task, task.job.key

    def __call__(self) -> Record:
        job, dependency_records = self.task
        vars(job).pop("key", None)  # cached by the client
        if job.key != self.client_key:
            raise ValueError("a worker has another version of optionpde; install the same on all")
        job.check_device()
        with _JOB_LOCK:
            return job.compute(*dependency_records)


class DaskExecutor:
    def __init__(self, address: str, store: Store | None) -> None:
        if find_spec("distributed") is None:
            raise ValueError("a scheduler needs Dask: install the package's cluster extra")
        from distributed import Client

        if not address.strip():  # Dask would start a cluster of its own
            raise ValueError("the scheduler's address is empty")
        try:
            self.client = Client(
                address.strip(), timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise ValueError(f"no Dask scheduler answers at {address!r}: {error}") from None
        self.store, self.worker_count = store, len(self.client.nthreads())
        self._closed = threading.Event()
        threading.Thread(target=self._monitor_workers, args=(address,), daemon=True).start()

    def _monitor_workers(self, address: str) -> None:
        """Print one message each time that the cluster is found to have no worker."""
        had_workers = True
        while not self._closed.is_set():
            # `run_jobs` reports a disconnected scheduler.
            with suppress(OSError, CancelledError, RuntimeError):
                has_workers = bool(self.client.nthreads())
                if had_workers and not has_workers:
                    print(f"Waiting for a worker to join {address}", file=sys.stderr, flush=True)
                had_workers = has_workers
            self._closed.wait(WORKER_POLL_SECONDS)

    def run_jobs(self, tasks: Mapping[JobId, Task]) -> Iterator[ProgressEvent]:
        """The costliest jobs start first. Dask reschedules the jobs of a worker that exits."""
        from distributed import KilledWorker, as_completed

        by_cost = sorted(tasks, key=lambda job_id: tasks[job_id].job.cost)
        job_ids = {
            self.client.submit(_RemoteCall(tasks[job_id]), pure=False, priority=priority): job_id
            for priority, job_id in reversed(list(enumerate(by_cost)))
        }
        for future in as_completed(job_ids, loop=self.client.loop):
            try:
                record = future.result()
            except (CancelledError, KilledWorker) as error:
                raise OSError(
                    f"the cluster failed; finished runs are kept, so run this again. {error}"
                ) from None
            job_id = job_ids.pop(future)
            yield finish_job(job_id, tasks[job_id].job, record, self.store)

    def close(self) -> None:
        self._closed.set()
        self.client.close()
