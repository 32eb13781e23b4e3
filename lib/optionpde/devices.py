"""Whether there is a GPU to train on."""

import ctypes
from functools import cache
from importlib.util import find_spec


def require_torch() -> None:
    if find_spec("torch") is None:
        raise ValueError("this backend or device needs torch: install the package's torch extra")


def require_cuda() -> None:
    require_torch()
    import torch

    if not torch.cuda.is_available():
        build = "" if torch.version.cuda else f": torch {torch.__version__} is built for the CPU"
        raise ValueError(f"device is 'cuda', but torch finds no CUDA device{build}")


def check_device(device: str) -> None:
    if device not in ("auto", "cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu' or 'cuda', not {device!r}")
    if device == "cuda":
        require_cuda()


@cache
def has_cuda() -> bool:
    """Torch takes seconds to import, so it is asked only where NVIDIA's driver is installed."""
    try:
        ctypes.CDLL("libcuda.so.1")
        require_cuda()
    except OSError, ValueError:
        return False
    return True
