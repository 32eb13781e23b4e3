"""Training on one core and on two: a sweep of runs, and a single run."""

from functools import partial

import numba
from joblib.externals.loky import get_reusable_executor
from timing import race, store

import optionpde as op
from optionpde.runs.pinn_job import PinnJob
from optionpde.runs.sweep import run_sweep

THREAD_COUNTS = {"two cores": 2, "one core": 1}
SINGLE_RUNS = {
    "One run of Example 1": ("black_scholes", 5000),
    "One run of Heston": ("heston", 400),
}


def run_four_seeds(worker_count: int) -> float:
    problem = op.examples.black_scholes()
    get_reusable_executor().shutdown()
    jobs = [PinnJob(problem, op.Pinn(rounds=1, seed=seed)) for seed in range(4)]
    run_sweep(jobs, None, workers=worker_count)
    return 1


def solve_on_threads(example: str, adam_steps: int, thread_count: int) -> float:
    numba.config.NUMBA_NUM_THREADS = thread_count
    op.solve(
        getattr(op.examples, example)(), op.Pinn(rounds=1, adam_steps=adam_steps, lbfgs_steps=0)
    )
    return 1


def main() -> None:
    sweeps = {name: partial(run_four_seeds, count) for name, count in THREAD_COUNTS.items()}
    table = {"Four runs of Example 1": race(sweeps, 1, warm=False)}
    for case, arguments in SINGLE_RUNS.items():
        runs = {name: partial(solve_on_threads, *arguments, n) for name, n in THREAD_COUNTS.items()}
        table[case] = race(runs, 2)
    store("cores", {"sweep": table})


if __name__ == "__main__":
    main()
