"""The run store: one file for each job's record, named by a digest of the job's key."""

import hashlib
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from optionpde.archive import DamagedFile
from optionpde.runs.job import Job, Record
from optionpde.sources import RESULTS


@dataclass(frozen=True)
class Store:
    """Writes to `directory`. Reads from `read_only_directories` first, and then from it."""

    directory: Path
    read_only_directories: Sequence[Path] = ()

    def get_path(self, job: Job) -> Path:
        if job.key is None:
            raise ValueError("a job that holds a user's code has no key, and so no file")
        digest = hashlib.sha256(job.key.encode()).hexdigest()[:16]
        return self.directory / f"{job.file_prefix}-{digest}.npz"

    def get[R: Record](self, job: Job[R]) -> R | None:
        """The job's record, or None if it is absent. A corrupt file is skipped with a warning."""
        if job.key is None:
            return None
        for directory in (*self.read_only_directories, self.directory):
            try:
                if (record := job.read_record(directory / self.get_path(job).name)) is not None:
                    return record
            except FileNotFoundError:
                continue
            except DamagedFile as error:
                warnings.warn(f"{error}. That run will be trained again.", stacklevel=2)
        return None

    def put(self, job: Job, record: Record) -> None:
        if job.key is not None:
            self.directory.mkdir(parents=True, exist_ok=True)
            record.save(self.get_path(job))


def get_default_store() -> Store:
    """The user's cache, backed by the book's results; or else $OPTIONPDE_STORE alone."""
    if directory := os.environ.get("OPTIONPDE_STORE"):
        return Store(Path(directory))
    cache_directory = os.environ.get("OPTIONPDE_CACHE") or user_cache_path("optionpde")
    return Store(Path(cache_directory), read_only_directories=[RESULTS])
