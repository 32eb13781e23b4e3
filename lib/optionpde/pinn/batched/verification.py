"""A check of the GPU's arithmetic and of its graph replay against the CPU kernel."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from triton.errors import TritonError

from optionpde.nn.backends.triton.batch import GRAPH_STEPS, Batch
from optionpde.nn.optimizers import run_adam
from optionpde.pinn import fused
from optionpde.pinn.batched.rounds import begin_batch_item
from optionpde.pinn.collocation import Collocation
from optionpde.pinn.settings import Settings
from optionpde.pinn.training import Training
from optionpde.problem import Problem
from optionpde.region import choose_region

POINT_COUNTS = {
    "fixed_points": 160, "movable_points": 32, "terminal_points": 32, "boundary_points": 32,
}  # fmt: skip
ADAM_STEPS = GRAPH_STEPS + 1  # one direct launch, then one replay of the graph
LEARNING_RATE = 1e-4
# Relative errors. A product rounded to TF32 is off by about 1e-3.
MAX_EVALUATION_ERROR, MAX_REPLAY_ERROR = 1e-4, 2e-2


def find_gpu_fault(runs: Sequence[tuple[Problem, Settings]]) -> str | None:
    """Describe the first disagreement with the CPU on the kernels that `runs` need, if any."""
    by_signature = {
        (len(p.model.states), p.model.nonlinear, s.width, s.dtype): (p, s)
        for p, s in sorted(runs, key=lambda run: run[1].depth)
    }
    for problem, settings in by_signature.values():
        try:
            errors = _measure_errors(problem, settings)
        except (RuntimeError, TritonError) as error:  # from the driver or the compiler
            return f"its kernels failed to run ({error})"
        limits = MAX_EVALUATION_ERROR, MAX_EVALUATION_ERROR, MAX_REPLAY_ERROR
        for (name, relative_error), limit in zip(errors.items(), limits, strict=True):
            if not relative_error <= limit:
                return f"its {name} has a relative error of {relative_error:.1e}, above {limit:g}"
    return None


def _measure_errors(problem: Problem, settings: Settings) -> dict[str, float]:
    settings = settings.replace(**POINT_COUNTS, scaling=True, learning_rate=LEARNING_RATE)
    run = Training(Collocation(choose_region(problem, None, 4), settings))
    weights = run.weights.astype(float)
    objective = fused.make_objective(
        run.network, run.collocation.normalization, weights.dtype, *run.begin_round()
    )
    loss, gradient = objective(weights)
    item = begin_batch_item(run)
    batch = Batch([replace(item, config=item.config._replace(adam_steps=ADAM_STEPS))])
    batch.evaluate()
    totals = batch.totals[0].cpu().numpy().copy()
    batch.advance(ADAM_STEPS)
    comparisons = {
        "loss": (totals[-1], loss),
        "gradient": (totals[: len(weights)], gradient),
        "graph replay": (
            batch.get_weights()[0] - weights,
            run_adam(objective, weights, ADAM_STEPS, LEARNING_RATE) - weights,
        ),
    }
    return {
        name: float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
        for name, (actual, expected) in comparisons.items()
    }
