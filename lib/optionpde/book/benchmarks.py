"""The stored benchmarks. Nothing is timed while the book is built."""

import json
from typing import Any

from optionpde.sources import BENCHMARKS
lazy from optionpde.book.style import format_list


def load_benchmark(name: str) -> dict[str, Any]:
    """The last output of `benchmarks/NAME.py`: `tables`, `hardware`, `commit` and `versions`."""
    return json.loads((BENCHMARKS / f"{name}.json").read_bytes())


def describe_benchmark(name: str) -> str:
    """The script, hardware, commit and package versions of a stored benchmark, in Markdown."""
    stored = load_benchmark(name)
    versions = format_list(
        [f"{package} {version}" for package, version in stored["versions"].items()]
    )
    script = name.partition("-")[0]
    return (
        f"Measured by `python benchmarks/{script}.py` on {stored['hardware']}, at commit\n"
        f"`{stored['commit']}`, with {versions}."
    )
