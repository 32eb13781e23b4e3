"""Which back end, on which device, trains each run."""

import os
import warnings
from collections.abc import Sequence
from importlib.util import find_spec

from optionpde.devices import has_cuda, require_cuda, require_torch
from optionpde.nn.backends.triton.batch_item import fits_gpu_batch
from optionpde.pinn.batched.curves import has_one_curve
from optionpde.pinn.settings import Settings
from optionpde.pinn.training import build_architecture
from optionpde.problem import Problem

# Work is in `estimate_work`'s units. The GPU's figures are estimates: see benchmarks/gpu.py.
CORE_THROUGHPUT = 2.5e10  # work per second
GPU_THROUGHPUT = 3e12
GPU_STARTUP_SECONDS, GPU_MIN_STEP_SECONDS = 20.0, 1.5e-4


def count_steps(settings: Settings) -> int:
    return settings.rounds * (1 + settings.adam_steps + settings.lbfgs_steps)


def estimate_work(problem: Problem, settings: Settings) -> float:
    """Roughly the multiplications in all of a run's forward passes."""
    channel_count = len(problem.model.states) + 2
    work_per_point = channel_count * settings.depth * settings.width**2
    return float(count_steps(settings) * settings.total_point_count * work_per_point)


def estimate_round_seconds(problem: Problem, settings: Settings) -> float:
    """On one core, with the fused kernel."""
    return estimate_work(problem, settings) / settings.rounds / CORE_THROUGHPUT


def check_device(settings: Settings) -> None:
    """Raises if this machine lacks the device or the back end."""
    if settings.backend in ("torch", "batched"):
        require_torch()
    is_interpreted = settings.backend == "batched" and os.environ.get("TRITON_INTERPRET") == "1"
    if settings.device == "cuda" or (settings.backend == "batched" and not is_interpreted):
        require_cuda()


def _describe_unbatchable(problem: Problem, settings: Settings) -> str | None:
    if callable(settings.network):
        return "the network is a torch module"
    if find_spec("triton") is None:
        return "Triton is not installed"
    if not fits_gpu_batch(build_architecture(settings, len(problem.model.states))):
        return "the network is too large"
    if problem.model.nonlinear and not has_one_curve(problem.model, problem.maturity):
        return "the model's feedback cannot be tabulated: see Model.feedback_growth"
    return None


def is_gpu_faster(runs: Sequence[tuple[Problem, Settings]], core_count: int) -> bool:
    work_by_run = [estimate_work(*run) for run in runs]
    cpu_seconds = max(sum(work_by_run) / core_count, *work_by_run) / CORE_THROUGHPUT
    signatures = {(len(p.model.states), p.model.nonlinear, s.width, s.dtype) for p, s in runs}
    latency = (
        len(signatures) * GPU_MIN_STEP_SECONDS * max(count_steps(settings) for _, settings in runs)
    )
    return GPU_STARTUP_SECONDS + latency + sum(work_by_run) / GPU_THROUGHPUT < cpu_seconds


def assign_devices[S: Settings](runs: Sequence[tuple[Problem, S]], core_count: int = 1) -> list[S]:
    """Each run's resolved settings, with the device and back end that it is to train on.

    Runs with the device "auto" go to the GPU together, if that is faster than `core_count` cores
    and the GPU reproduces the CPU's loss, gradient and Adam steps.
    """
    auto_indices = [
        index
        for index, (problem, s) in enumerate(runs)
        if (s.device, s.backend) == ("auto", None) and not _describe_unbatchable(problem, s)
    ]
    auto_runs = [runs[index] for index in auto_indices]
    uses_gpu = bool(auto_runs) and is_gpu_faster(auto_runs, core_count) and has_cuda()
    if uses_gpu and (fault := _find_gpu_fault(auto_runs)):
        warnings.warn(
            f"training on the CPU, because the GPU failed its check: {fault}", stacklevel=2
        )
        uses_gpu = False
    return [
        _assign_device(*run, uses_gpu and index in auto_indices) for index, run in enumerate(runs)
    ]


def _find_gpu_fault(runs: Sequence[tuple[Problem, Settings]]) -> str | None:
    from optionpde.pinn.batched.verification import find_gpu_fault  # imports torch

    return find_gpu_fault(runs)


def _assign_device[S: Settings](problem: Problem, settings: S, is_auto_gpu: bool) -> S:
    check_device(settings)
    backend, on_gpu = settings.backend, is_auto_gpu or settings.device == "cuda"
    if backend == "batched":
        if reason := _describe_unbatchable(problem, settings):
            raise ValueError(f"the batched backend cannot train this run, since {reason}")
        on_gpu = os.environ.get("TRITON_INTERPRET") != "1"
    elif backend is None:
        needs_torch = (
            _describe_unbatchable(problem, settings) if on_gpu else callable(settings.network)
        )
        backend = "torch" if needs_torch else "batched" if on_gpu else "fused"
    return settings.replace(backend=backend, device="cuda" if on_gpu else "cpu")
