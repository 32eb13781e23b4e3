"""The verdict rule of the chapter, from its own cell."""

import pytest

from optionpde.book.registry import get_chapter


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        ((0.5, 0.99), "your sampler is more accurate"),
        ((1.01, 3.0), "AM-PIRN is more accurate"),
        ((0.9, 1.1), "no difference"),
        ((0.8, 1.1), "undecided"),
        ((0.9, 1.3), "undecided"),
    ],
)
def test_no_difference_needs_a_narrow_interval(interval, expected):
    cells = get_chapter("try_your_own").read_notebook().cells
    (source,) = (cell.source for cell in cells if "def get_verdict" in cell.source)
    exec(source.partition("\ncomparison =")[0], namespace := {})
    assert namespace["get_verdict"](*interval).startswith(expected)
