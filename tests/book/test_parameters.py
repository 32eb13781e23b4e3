"""Parameters as people type them."""

import pytest

from optionpde.book.registry import get_chapter
from optionpde.book.typed_values import read_assignments, read_file

Chapter = get_chapter("barles_soner").parameter_class


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        ("sigma=1e-1", "sigma", 0.1),
        ("SIGMA = 35 %", "sigma", 0.35),
        ("rate=−0.01", "rate", -0.01),
        ("strikes=3,4,5", "strikes", (3, 4, 5)),
        ("strikes=[3, 4.5, 5]", "strikes", (3, 4.5, 5)),
        ("Fixed-Points=1e3", "fixed_points", 1000),
        ("psi='Exact'", "psi", "exact"),
        ("spot=None", "spot", None),
    ],
)
def test_values(text, name, value):
    assert getattr(Chapter(**read_assignments([text])), name) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sigma=0,3", "comma is ambiguous"),
        ("sigma=30", "sigma: must be less than or equal to 5"),
        ("sigma=nan", "sigma"),
        ("sigma=True", "sigma"),
        ("sigma=__import__('os').getpid()", "valid number"),
        ("sgima=0.3", "did you mean 'sigma'"),
        ("rounds=2.5", "rounds"),
        ("strikes=30,40", "strikes"),
        ("sigma", "NAME=VALUE"),
    ],
)
def test_mistakes(text, cause):
    with pytest.raises(ValueError, match=cause):
        Chapter(**read_assignments([text]))


def parse_line(chapter, line, directory):
    """The value of one line of a parameter file."""
    (directory / "line.yml").write_text(line, encoding="utf-8")
    parameters = get_chapter(chapter).parameter_class(**read_file(directory / "line.yml"))
    return getattr(parameters, line.partition(":")[0])


@pytest.mark.parametrize(
    ("chapter", "line", "expected"),
    [
        ("nnlci_barrier", "kappa: [2, 5]", (2, 5)),
        ("nnlci_barrier", "kappa: 2, 5", (2, 5)),
        ("nnlci_barrier", "kappa: (2,5)", (2, 5)),
        ("nnlci_barrier", "kappa: 2; 5", (2, 5)),
        ("nnlci_barrier", "kappa: 1.500", (1.5, 1.5)),
        ("nnlci_barrier", "kappa: 1,2.5", (1, 2.5)),
        ("nnlci_barrier", "xi: 0.1,0.4", (0.1, 0.4)),
        ("nnlci_barrier", "rho: -0.9,-0.1", (-0.9, -0.1)),
        ("nnlci_barrier", "rate: 1 %, 5 %", (0.01, 0.05)),
        ("nnlci_barrier", "rate: 1\N{NO-BREAK SPACE}% 5\N{NO-BREAK SPACE}%", (0.01, 0.05)),
        ("nnlci_barrier", "rate: 1%,5%", (0.01, 0.05)),
        ("nnlci_barrier", "rate: 1e-2,5e-2", (0.01, 0.05)),
        ("nnlci_barrier", "rate: 2 %", (0.02, 0.02)),
        ("barles_soner", "strikes: 300,400,500", (300, 400, 500)),
        ("cev", "spot_range: 0,200", (0, 200)),
        ("cev", "strike: 1.085", 1.085),
        ("cev", "strike: 0.950", 0.95),
        ("cev", "strike: 100.00", 100),
        ("cev", "maturity: 1.250", 1.25),
        ("cev", "fixed_points: 10_000", 10_000),
        ("cev", "fixed_points: 5e2", 500),
        ("cev", "seed: 9007199254740993", 2**53 + 1),
    ],
)
def test_an_unambiguous_number_is_read(chapter, line, expected, tmp_path):
    assert parse_line(chapter, line, tmp_path) == expected


@pytest.mark.parametrize(
    ("chapter", "line"),
    [
        ("nnlci_barrier", "rate: 0,01"),
        ("nnlci_barrier", "rate: [0,01]"),
        ("nnlci_barrier", "rate: 0,5 %"),
        ("nnlci_barrier", "rate: 0,5e-2"),
        ("nnlci_barrier", "rate: 0,01; 0,05"),
        ("nnlci_barrier", "rate: 0,01, 0,05"),
        ("nnlci_barrier", "kappa: 2,5"),
        ("nnlci_barrier", "rho: -0,7"),
        ("nnlci_barrier", "barrier: 80,95"),
        ("nnlci_barrier", "barrier: 4.250,50"),
        ("nnlci_barrier", "barrier: 4,250.50"),
        ("nnlci_barrier", "barrier: 4 250"),
        ("barles_soner", "strikes: 3,5; 40"),
        ("barles_soner", "strikes: [3.000, 4.000, 5.000]"),
        ("heston", "variance_range: 0,04"),
        ("cev", "fixed_points: 10.000"),
        ("cev", "fixed_points: 10,000"),
        ("cev", "movable_points: 1.000.000"),
        ("cev", "seed: 1.000"),
        ("cev", "strike: 5.000"),
        ("cev", "spot: 1.250"),
        ("cev", "strike: 5'000"),
        ("cev", "spot_range: 0, 5.000"),
    ],
)
def test_a_decimal_comma_or_thousands_separator_is_refused(chapter, line, tmp_path):
    name = line.partition(":")[0]
    with pytest.raises(ValueError, match=rf"{name}: .*ambiguous.*; write .*\(got "):
        parse_line(chapter, line, tmp_path)


def test_a_thousands_point_that_python_has_read_is_refused():
    with pytest.raises(ValueError, match="write 10000 or 10 "):
        Chapter(fixed_points=10.000)


@pytest.mark.parametrize("chapter", ["cev", "nnlci_barrier"])
@pytest.mark.parametrize("text", ["1e9999999", "-1e999%", "1e99999999999999999999999"])
def test_a_number_that_overflows_is_named(chapter, text, tmp_path):
    with pytest.raises(ValueError, match=f"rate: .*(too large|finite).*'{text}'"):
        parse_line(chapter, f"rate: {text}", tmp_path)


def test_a_file_from_windows(tmp_path):
    text = "Sigma: 1e-1  # low\r\nseed: 010\r\nstrikes:\r\n  - 3\r\n  - 4\r\n  - 5\r\n"
    (tmp_path / "mine.yml").write_bytes(text.encode("utf-8-sig"))
    expected = Chapter(sigma=0.1, seed=10, strikes=(3, 4, 5))
    assert Chapter(**read_file(tmp_path / "mine.yml")) == expected


def test_a_name_given_twice(tmp_path):
    (tmp_path / "mine.yml").write_text("sigma: 0.1\nsigma: 0.2\n")
    with pytest.raises(ValueError, match="sigma is given twice"):
        read_file(tmp_path / "mine.yml")
