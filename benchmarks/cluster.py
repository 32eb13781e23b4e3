"""A sweep on a Dask cluster of two workers and of one, beside the same sweep with no cluster."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from local_cluster import local_cluster
from timing import race, store

import optionpde as op
from optionpde.runs.pinn_job import PinnJob
from optionpde.runs.sweep import run_sweep


def timed_sweep(scheduler: str | None, **budget: int) -> float:
    method = op.Pinn(rounds=2, device="cpu", **budget)
    runs = [PinnJob(op.examples.black_scholes(), method.replace(seed=seed)) for seed in range(8)]
    run_sweep(runs, None, workers=1, scheduler=scheduler)
    return 1


def main() -> None:
    with ExitStack() as stack:
        addresses: dict[str, str | None] = {}
        for name, workers in {"two workers": 2, "one worker": 1}.items():
            folder = Path(stack.enter_context(TemporaryDirectory()))
            addresses[name] = stack.enter_context(local_cluster(workers, folder)).address
        addresses["one core, no cluster"] = None
        for address in addresses.values():  # so that every process has loaded the kernels
            timed_sweep(address, adam_steps=100, lbfgs_steps=100)
        works = {name: partial(timed_sweep, address) for name, address in addresses.items()}
        seconds = race(works, 1, warm=False)
    store("cluster", {"sweep": {"Example 1, two rounds a run": seconds}}, "distributed")


if __name__ == "__main__":
    main()
