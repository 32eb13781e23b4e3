"""One round of the paper's protocol in DeepXDE on Example 1, and `GaussNewtonPinn` to that error.

Seconds are this process's CPU time on one thread. Neither side is charged for being scored.
"""

import io
import time
from contextlib import redirect_stdout
from importlib import import_module
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from timing import store
from training_peers import residual

import optionpde as op
from optionpde.runs import scoring

dde = import_module("deepxde")  # after `training_peers` has chosen its back end
PROBLEM = op.examples.black_scholes()
EXACT = scoring.solve_reference(PROBLEM)
SEEDS, ADAM_STEPS, LBFGS_STEPS = 3, 2000, 5000
EVERY = 500  # steps between scores


def pde(x: Any, u: Any, source: Any) -> Any:
    def first(i: int) -> Any:
        return dde.grad.jacobian(u, x, j=i)

    return source + residual(
        "black_scholes", x.detach(), u, first, lambda i, j: dde.grad.hessian(u, x, i=i, j=j)
    )


class Scores(dde.callbacks.Callback):
    """Rows of seconds and error."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[tuple[float, float]] = []
        self.began, self.scored = time.process_time(), 0

    def on_epoch_end(self) -> None:
        if self.model.train_state.step >= self.scored + EVERY:
            self.on_train_end()

    def on_train_end(self) -> None:
        if self.model.train_state.step > self.scored:
            now, points = time.process_time(), scoring.build_grid(EXACT)
            prices = self.model.predict(points.T)[:, 0]
            error = scoring.compute_relative_error(prices, scoring.compute_prices(EXACT, points))
            self.rows.append((now - self.began, error))
            self.began += time.process_time() - now
            self.scored = self.model.train_state.step


def deepxde_round(seed: int) -> list[tuple[float, float]]:
    """With the paper's network and point counts, and an L-BFGS that is not let stop early."""
    dde.config.set_random_seed(seed)
    box = dde.geometry.GeometryXTime(dde.geometry.Interval(0, 1), dde.geometry.TimeDomain(0, 1))
    rng = np.random.default_rng(seed)
    sides = np.column_stack([np.arange(200) % 2, rng.random(200)])
    expiry = np.column_stack([rng.random(100), np.ones(100)])
    known = [dde.icbc.PointSetBC(x, PROBLEM.boundary(*x.T)[:, None]) for x in (sides, expiry)]
    data = dde.data.TimePDE(
        box, pde, known, num_domain=2000,
        auxiliary_var_function=lambda x: PROBLEM.source(*x.T)[:, None],
    )  # fmt: skip
    model = dde.Model(data, dde.nn.FNN([2, *[20] * 5, 1], "tanh", "Glorot normal"))
    dde.optimizers.set_LBFGS_options(maxcor=50, ftol=0, gtol=0, maxiter=LBFGS_STEPS)
    dde.optimizers.LBFGS_options.update(iter_per_step=EVERY, fun_per_step=25 * EVERY)
    scores = Scores()
    with redirect_stdout(io.StringIO()):
        model.compile("adam", lr=1e-3)
        model.train(iterations=ADAM_STEPS, display_every=10**9, callbacks=[scores])
        model.compile("L-BFGS")
        model.train(display_every=10**9, callbacks=[scores])
    print(f"DeepXDE: {model.train_state.step} steps", scores.rows[-1], flush=True)
    return scores.rows


def ours(seed: int, error: float) -> tuple[float, float]:
    """A whole call to `solve`. The tolerance is on today's prices, so it is set with a margin."""
    began = time.process_time()
    solution = op.solve(PROBLEM, op.GaussNewtonPinn(seed=seed, tolerance=error / 2))
    outcome = time.process_time() - began, scoring.compute_relative_l2(solution)
    print("GaussNewtonPinn:", outcome, flush=True)
    return outcome


def main() -> None:
    torch.set_num_threads(1)
    with threadpool_limits(1):
        ours(0, 0.1)  # loads the compiled kernels
        theirs = [deepxde_round(seed) for seed in range(SEEDS)]
        best = min(rows[-1][1] for rows in theirs)
        tables = {"DeepXDE": theirs, "optionpde": [ours(seed, best) for seed in range(SEEDS)]}
    store("precision_deepxde", tables, "torch", "deepxde")


if __name__ == "__main__":
    main()
