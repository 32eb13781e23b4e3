"""Where a result was made: hardware, versions and commit."""

import platform
import shutil
import subprocess
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec

from llvmlite import binding

from optionpde.sources import ROOT


@cache
def _read_commit() -> str | None:
    """The checkout's commit, or None if there is no checkout or no `git` on the path."""
    if not (ROOT / ".git").exists() or shutil.which("git") is None:
        return None
    command = ["git", "-C", str(ROOT), "rev-parse", "--short=12", "HEAD"]
    return (
        subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
    )


def collect_provenance(*packages: str, device: str = "cpu") -> dict[str, object]:
    names = ["optionpde", "numpy", "scipy", "numba", *packages]
    hardware = f"{platform.machine()} {binding.get_host_cpu_name()}"
    if device == "cuda":
        import torch

        hardware = f"{torch.cuda.get_device_name()} with {hardware}"
        names += filter(find_spec, ("torch", "triton"))
    return {
        "hardware": hardware,
        "versions": {
            "python": platform.python_version(),
            **{name: version(name) for name in names},
        },
        "commit": _read_commit(),
    }
