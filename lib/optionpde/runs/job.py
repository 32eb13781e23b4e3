"""The base class of jobs: how a job's key is formed, and how its record is built and read."""

import json
import time
from collections.abc import Sequence
from dataclasses import Field, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

lazy from joblib.externals.loky.backend.reduction import dumps

from optionpde.archive import DamagedFile
from optionpde.devices import check_device
from optionpde.loading import load
from optionpde.runs.provenance import collect_provenance
from optionpde.spec import holds_user_code


class Record(Protocol):
    """A job's result: a dataclass whose `details` hold the key, the seconds and the provenance."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def details(self) -> dict[str, Any]: ...

    def save(self, path: Path) -> None: ...


@dataclass(frozen=True, eq=False)
class Job[R: Record = Any]:
    """A computation with a record of type `R`. A subclass is a frozen dataclass of its inputs."""

    # Part of the key. A subclass increments it whenever the same inputs would give another result.
    NUMERICS: ClassVar[int]

    @cached_property
    def key(self) -> str | None:
        """Canonical JSON of everything that determines the result.

        None if an input holds a user's code, which JSON cannot identify. Such a job is not stored.
        """
        inputs = [getattr(self, field.name) for field in fields(self)]
        if any(map(holds_user_code, inputs)) or any(job.key is None for job in self.dependencies):
            return None
        return json.dumps({"numerics": self.NUMERICS} | self._encode_inputs(), sort_keys=True)

    @property
    def file_prefix(self) -> str:
        """The start of the record's file name. Changing it orphans the stored records."""
        raise NotImplementedError

    @property
    def cost(self) -> float:
        """Roughly proportional to the run time."""
        raise NotImplementedError

    @property
    def device(self) -> str:
        return "cpu"

    @property
    def dependencies(self) -> Sequence[Job]:
        """The jobs whose records `compute` takes, in order."""
        return ()

    @property
    def must_run_in_process(self) -> bool:
        """Whether the job holds a user's code that cannot be sent to a worker process."""
        if self.key is None:
            try:
                dumps(self)
            except Exception:  # a user's `__reduce__` can raise anything
                return True
        return False

    def check_device(self) -> None:
        """Raise `ValueError` if this machine cannot run the job."""
        check_device(self.device)

    def merge_duplicate(self, other: Self) -> Self:
        """Of this job and `other`, which has the same key, the one whose record serves both."""
        return self

    def compute(self, *dependency_records: Record) -> R:
        """Run the job, given the record of each of its `dependencies`."""
        clock = time.perf_counter if self.device == "cuda" else time.thread_time
        start_time = clock()
        result = self._compute_result(*dependency_records)
        return self.build_record(result, clock() - start_time)

    def build_record(self, result: R, elapsed_seconds: float = 0.0) -> R:
        """Add the key, the seconds and the provenance to the `details` of `result`.

        A solver's own timing takes precedence over `elapsed_seconds`, which includes scoring.
        """
        seconds = self.get_seconds(result) or elapsed_seconds
        metadata = {"key": self.key, "seconds": seconds} | self._collect_provenance(result)
        return replace(result, details=result.details | metadata)

    @staticmethod
    def get_seconds(record: Record) -> float:
        """The time that `record` took to compute: its own total, or the sum over its rounds."""
        rounds = record.details.get("history", ())
        return record.details.get("seconds") or sum(report["seconds"] for report in rounds)

    def read_record(self, path: Path) -> R | None:
        """The validated record at `path`, or None if it lacks data that this job requires."""
        record = self._load_record(path)
        if record.details.get("key") != self.key:
            raise DamagedFile(f"{path} is damaged: its key is not that of its file name")
        return record

    def _encode_inputs(self) -> dict[str, object]:
        """The key's entries by serialized name. Changing a name orphans the stored records."""
        raise NotImplementedError

    def _compute_result(self, *dependency_records: Any) -> R:
        raise NotImplementedError

    def _collect_provenance(self, result: R) -> dict[str, object]:
        return collect_provenance(device=self.device)

    def _load_record(self, path: Path) -> R:
        return load(path)
