"""A training step beside PyTorch, DeepXDE and JAX."""

import os

import numpy as np
import torch
import training_peers as peers
from threadpoolctl import threadpool_limits
from timing import race, store
from training_jax import build_jax_adam

import optionpde as op
from optionpde._numba.simd import REGISTER_BYTES
from optionpde.pinn.collocation import Collocation
from optionpde.region import choose_region

# By case: the example, interior points, width, and the Adam steps timed for us and for a peer.
CASES = {
    "Example 1, 2,000 points": ("black_scholes", 2_000, 20, 2000, 200),
    "Example 1, 20,000 points": ("black_scholes", 20_000, 20, 400, 40),
    "Example 1, 200,000 points": ("black_scholes", 200_000, 20, 60, 6),
    "Example 1, 2,000 points, width 64": ("black_scholes", 2_000, 64, 400, 80),
    "Barles–Soner, 2,000 points": ("barles_soner", 2_000, 20, 2000, 200),
    "Heston, 20,000 points": ("heston", 20_000, 20, 400, 25),
}
LBFGS_CASES = {"Example 1, 2,000 points": (2500, 400), "Example 1, 20,000 points": (500, 100)}


def contestants(case: str, optimiser: str) -> dict[str, peers.Work]:
    example, points, width, our_steps, their_steps = CASES[case]
    if optimiser != "adam":
        our_steps, their_steps = LBFGS_CASES[case]
    problem = getattr(op.examples, example)()
    steps = {"adam_steps": 0, "lbfgs_steps": 0}
    steps["adam_steps" if optimiser == "adam" else "lbfgs_steps"] = our_steps
    method = op.Pinn("pinn", rounds=1, fixed_points=points, movable_points=0, width=width, **steps)
    settings = method.resolve_defaults(len(problem.model.states))
    collocation = Collocation(choose_region(problem, None, 4), settings)
    terms = collocation.build_loss_terms(
        collocation.sample_points(points, np.random.default_rng(0))
    )

    def ours() -> float:
        return method.adam_steps + method.fit(problem).details["history"][0]["lbfgs_iterations"]

    others = {"DeepXDE": peers.deepxde(example, width, *terms, their_steps, optimiser)}
    if optimiser == "adam":
        others["PyTorch"] = peers.pytorch_adam(example, width, *terms, their_steps)
        others["JAX"] = build_jax_adam(example, width, *terms, their_steps)
    return {"optionpde": ours, **others}


def main() -> None:
    torch.set_num_threads(1)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # JAX sizes its thread pool by this
    with threadpool_limits(1):
        tables = {
            "adam": {case: race(contestants(case, "adam"), 2) for case in CASES},
            "lbfgs": {case: race(contestants(case, "L-BFGS"), 2) for case in LBFGS_CASES},
        }
    # The lead depends on the vector registers, so a result is kept for AVX-512 and one without.
    store(
        "training" if REGISTER_BYTES == 64 else "training-narrow", tables, "torch", "deepxde", "jax"
    )


if __name__ == "__main__":
    main()
