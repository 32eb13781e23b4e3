"""All the book's physics-informed runs on a GPU, beside plain PyTorch on the same GPU.

`python benchmarks/gpu.py [DIRECTORY]` keeps the runs in DIRECTORY, for `optionpde compare`.
"""

import os
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import training_peers as peers
from timing import race, store

import optionpde as op
from optionpde.book.published import TABLES
from optionpde.book.registry import get_chapter
from optionpde.pinn.collocation import Collocation
from optionpde.region import choose_region
from optionpde.runs.comparison import compare_errors
from optionpde.runs.pinn_job import PinnJob
from optionpde.runs.store import Store
from optionpde.runs.sweep import run_sweep
from optionpde.sources import RESULTS

CHAPTER_NAMES = [*TABLES, "findings"]
STEPS = 200  # of the baseline, for each shape
EXAMPLES = {name.replace("_", ""): name for name in TABLES}


def list_pinn_jobs() -> list[PinnJob]:
    jobs = [*get_chapter(name).list_jobs(effort="paper", device="cuda") for name in CHAPTER_NAMES]
    return [job for job in jobs if isinstance(job, PinnJob)]


def time_baselines(runs: list[PinnJob], solutions: list[Any]) -> dict[str, float]:
    """Extrapolated seconds. Each of our evaluations is priced as one of the peer's Adam steps,
    though torch's L-BFGS costs more."""
    evaluations: Counter[tuple[str, int, int]] = Counter()
    for run, solution in {
        run.key: (run, s) for run, s in zip(runs, solutions, strict=True)
    }.values():
        s, history = run.settings, solution.details["history"]
        shape = EXAMPLES[run.file_prefix], s.fixed_points + s.movable_points, s.depth
        evaluations[shape] += sum(s.adam_steps + report["lbfgs_evaluations"] for report in history)
    totals: Counter[str] = Counter()
    for (example, points, depth), count in evaluations.items():
        problem = getattr(op.examples, example)()
        settings = op.Pinn().resolve_defaults(len(problem.model.states))
        collocation = Collocation(choose_region(problem, None, 4), settings)
        terms = collocation.build_loss_terms(
            collocation.sample_points(points, np.random.default_rng(0))
        )
        works = {
            name: peers.pytorch_adam(example, 20, *terms, STEPS, depth, "cuda", graph)
            for name, graph in {"PyTorch": False, "PyTorch in a CUDA graph": True}.items()
        }
        totals.update({name: count * step for name, step in race(works, 1, warm=False).items()})
    return {f"{name}, extrapolated": seconds for name, seconds in totals.items()}


def compare_with_book(directory: Path) -> dict[str, Any]:
    table = {}
    for name in CHAPTER_NAMES:
        # The findings also hold NNLCI's results, which come from the book's store both times.
        stores = Store(RESULTS), Store(RESULTS, read_only_directories=[directory])
        comparisons = compare_errors(
            *(get_chapter(name).compute_errors(s, "paper") for s in stores)
        )
        table[name] = comparisons[0]._asdict() | {
            "worse": [c.group for c in comparisons if c.has_regressed]
        }
    return table


def main(directory: Path) -> None:
    runs = list_pinn_jobs()
    torch.zeros(1, device="cuda")
    start_time = time.perf_counter()
    solutions = run_sweep(runs, Store(directory), fresh=True)
    seconds = {"optionpde": time.perf_counter() - start_time}
    tables = {"errors": compare_with_book(directory)}
    print(seconds, tables, flush=True)
    tables["sweep"] = {
        f"{len({run.key for run in runs})} runs": seconds | time_baselines(runs, solutions)
    }
    print(tables["sweep"])
    store("gpu", tables, device="cuda")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ["TRITON_CACHE_DIR"] = scratch  # so that compiling is timed too
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
