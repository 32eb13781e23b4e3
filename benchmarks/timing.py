"""Timing, and storing what was timed."""

import json
import time
from collections.abc import Callable
from typing import Any

from optionpde.runs.provenance import collect_provenance
from optionpde.sources import BENCHMARKS


def race(
    contestants: dict[str, Callable[[], float]], repeats: int = 3, warm: bool = True
) -> dict[str, float]:
    """Each one's best seconds per unit of work, which its call returns. They take turns.

    With `warm`, a first turn compiles and fills caches, and is not counted.
    """
    best = dict.fromkeys(contestants, float("inf"))
    for turn in range(1 - warm, repeats + 1):
        for name, work in contestants.items():
            began = time.perf_counter()
            units = work()
            if turn:
                best[name] = min(best[name], (time.perf_counter() - began) / units)
    ours = next(iter(best.values()))
    print(
        *(f"{k} {v * 1e3:.3f} ms ({v / ours:.1f}×)" for k, v in best.items()), sep="; ", flush=True
    )
    return best


def store(name: str, tables: dict[str, Any], *packages: str, device: str = "cpu") -> None:
    BENCHMARKS.mkdir(exist_ok=True)
    made = collect_provenance(*packages, device=device)
    text = json.dumps(made | {"tables": tables}, indent=1, ensure_ascii=False)
    (BENCHMARKS / f"{name}.json").write_text(text + "\n", encoding="utf-8")
