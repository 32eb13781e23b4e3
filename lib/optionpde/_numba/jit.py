"""numba's `njit`, with its machine code cached in the user's cache directory."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from platformdirs import user_cache_path
lazy from filelock import FileLock

from optionpde._numba.import_graph import find_dependencies

_config: Any = numba.config


@cache
def _get_target_name() -> str:
    """Identifies the CPU that numba generates code for, and numba's version."""
    cpu_name = _config.CPU_NAME or binding.get_host_cpu_name()
    features = get_host_cpu_features() if _config.CPU_FEATURES is None else _config.CPU_FEATURES
    digest = hashlib.sha256(f"{features} {numba.__version__}".encode()).hexdigest()
    return f"{cpu_name}-{digest[:8]}"


@cache
def _compute_source_digest(source_file: str) -> str:
    """Covers every imported file: numba misses a change to a callee or a constant in another."""
    paths = sorted(find_dependencies(Path(source_file)))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()[:16]


class _KernelCache(FunctionCache):
    """numba's cache, in a directory for one CPU and one source digest, with a lock on writes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._source_digest = _compute_source_digest(inspect.getfile(function))
        configured_directory = _config.CACHE_DIR
        root = Path(configured_directory or user_cache_path("optionpde"))
        # The base class reads this global setting. Other packages' kernels must not see the change.
        _config.CACHE_DIR = str(root / "kernels" / _get_target_name() / self._source_digest)
        try:
            super().__init__(function)
        finally:
            _config.CACHE_DIR = configured_directory

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """If the directory is not writable, numba uses `__pycache__`, whose path has no digest."""
        return super()._index_key(sig, codegen), self._source_digest

    def save_overload(self, sig: Any, data: Any) -> None:
        """Without the lock, two processes can assign one data file to two different signatures."""
        with FileLock(Path(self.cache_path, "write.lock")):
            super().save_overload(sig, data)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(**options)(function)
        dispatcher._cache = _KernelCache(function)  # `cache=True` assigns a FunctionCache here
        return dispatcher

    return decorate
