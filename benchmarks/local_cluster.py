"""A Dask scheduler and workers as separate processes on loopback, started as the manual says."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from distributed import Client


class Started(NamedTuple):
    address: str
    workers: list[subprocess.Popen]
    folder: Path


@contextmanager
def local_cluster(workers: int, folder: Path) -> Iterator[Started]:
    """With no nanny, a worker that is killed stays dead."""
    file = folder / "scheduler.json"
    common = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*words: str) -> subprocess.Popen:
            command = [sys.executable, "-m", "dask", *words, *common, f"--scheduler-file={file}"]
            process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port=0")
        started = [start("worker", "--nthreads=1", "--no-nanny") for _ in range(workers)]
        with Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
            address = client.scheduler.address
        yield Started(address, started, folder)
