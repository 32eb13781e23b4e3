"""Where the book's sources and stored results are: in the checkout, or shipped inside the wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
IN_CHECKOUT = not (_PACKAGE / "_book").is_dir()
ROOT = _PACKAGE.parents[1] if IN_CHECKOUT else _PACKAGE / "_book"
NOTEBOOKS = ROOT / "notebooks"
RESULTS = ROOT / "book" / "results"
BENCHMARKS = RESULTS / "benchmarks"
