"""Training of many runs together: the host resamples points, and the GPU minimizes."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from joblib import cpu_count

from optionpde.nn.backends.triton.batch import DEVICE, Batch
from optionpde.nn.backends.triton.batch_item import TILE_SIZE, BatchItem, KernelSignature
from optionpde.pinn import fused
from optionpde.pinn.batched.curves import tabulate_feedback
from optionpde.pinn.training import Training

MAX_BATCH_POINTS = 1_000_000  # a larger batch is no faster, and an interruption loses more


def get_signature(run: Training) -> KernelSignature:
    network, has_curve = run.network, run.collocation.problem.model.nonlinear
    state_count = network.input_count - 1
    return KernelSignature(
        run.dtype.name, network.input_count, network.width, state_count + 2 + has_curve,
        state_count, has_curve,
    )  # fmt: skip


def begin_batch_item(run: Training) -> BatchItem:
    """Begin the run's next round. The item has the equations' points, and then the targets'."""
    normalization, model = run.collocation.normalization, run.collocation.problem.model
    equations, targets = run.begin_round()
    pde, values = (fused.express_in_outputs(normalization, term) for term in (equations, targets))
    count, padding = len(equations.weights), (0, len(targets.values))
    inputs = np.pad(pde.inputs.astype(run.dtype), ((0, 0), (0, 0), padding))
    coefficients = np.pad(pde.coefficients.astype(run.dtype), ((0, 0), padding))
    inputs[:1, :, count:], coefficients[[0, -1], count:] = values.inputs, values.coefficients
    curve = None
    if model.nonlinear:
        time_to_maturity = equations.time_to_maturity
        growth = model.feedback_growth(time_to_maturity) + 0 * time_to_maturity
        floor = model.stable_term(time_to_maturity, 0.0) if run.settings.parabolic else -np.inf
        rows = [growth * normalization.price_scale, growth * floor, equations.weights**0.5 / growth]
        coefficients = np.vstack([coefficients, np.pad(rows, ((0, 0), padding))])
        curve = tabulate_feedback(model)
    signature = get_signature(run)
    return BatchItem(
        signature, run.network, run.weights, run.optimizer_config, inputs, coefficients, curve
    )


def _estimate_bytes(runs: Sequence[Training]) -> int:
    """The GPU memory of a `Batch` of these runs, ignoring the padding of its rows."""
    signature, size = get_signature(runs[0]), max(run.network.weight_count for run in runs)
    tile_count = sum(run.settings.total_point_count // TILE_SIZE + 1 for run in runs)
    values_per_tile = size + TILE_SIZE * (signature.channel_count * (signature.input_count + 1) + 4)
    history_size = max(run.optimizer_config.history_size for run in runs)
    values_per_run = size * (2 * history_size + 9) + 40_000 * signature.has_curve
    return runs[0].dtype.itemsize * (tile_count * values_per_tile + len(runs) * values_per_run)


def get_available_bytes() -> float:
    """Half of the GPU's free memory, which leaves the rest for scratch space and other users."""
    return torch.cuda.mem_get_info()[0] / 2 if DEVICE == "cuda" else np.inf


def split_into_batches(runs: Sequence[Training], max_bytes: float) -> list[list[Training]]:
    """The runs by signature, split further so that no batch takes more than `max_bytes` bytes."""
    by_signature: dict[KernelSignature, list[list[Training]]] = defaultdict(lambda: [[]])
    for run in runs:
        if (required_bytes := _estimate_bytes([run])) > max_bytes:
            raise ValueError(
                f"one run needs {required_bytes / 1e9:.2g} GB on the GPU, which can spare "
                f"{max_bytes / 1e9:.2g}; give it fewer points, or use device 'cpu'"
            )
        last = (groups := by_signature[get_signature(run)])[-1]
        points = sum(member.settings.total_point_count for member in (*last, run))
        if last and (points > MAX_BATCH_POINTS or _estimate_bytes([*last, run]) > max_bytes):
            groups.append([])
        groups[-1].append(run)
    return [batch for groups in by_signature.values() for batch in groups]


def train_together(runs: Sequence[Training]) -> Iterator[Training]:
    """Yield each run after each round, whose seconds are allocated by points times steps."""
    with ThreadPoolExecutor(min(cpu_count(), 8)) as threads:
        for active in split_into_batches(runs, get_available_bytes()):
            while active:
                start_time = time.perf_counter()
                items = list(threads.map(begin_batch_item, active))
                results = Batch(items).finish()
                work = [
                    item.coefficients.shape[1] * (item.config.adam_steps + result.evaluations)
                    for item, result in zip(items, results, strict=True)
                ]
                seconds_per_unit = (time.perf_counter() - start_time) / sum(work)
                for run, result, units in zip(active, results, work, strict=True):
                    run.end_round(result, units * seconds_per_unit)
                yield from active
                active = [run for run in active if not run.is_finished]
