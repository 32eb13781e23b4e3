"""Every method against independent references. `python -m tests.differential` repeats a case."""

import pytest

from . import accuracy
from .families import FAMILIES
from .runner import run_family

SEED = 0
MIN_FULL_CASE_COUNT = 5000


@pytest.fixture(scope="module")
def get_report():
    """Runs each family once, for both its own test and the count of refusals."""
    reports = {}

    def get_report(family, count):
        if (family.name, count) not in reports:
            reports[family.name, count] = run_family(family, SEED, range(count))
        return reports[family.name, count]

    return get_report


def assert_no_wrong_answer(report):
    assert not report.count_status("wrong"), report.format_results("wrong")
    assert not report.is_biased, report.format_summary()


def assert_few_refusals(reports):
    case_count = sum(len(report.results) for report in reports)
    refused_count = sum(report.count_status("refused") for report in reports)
    assert refused_count < accuracy.MAX_REFUSED_FRACTION * case_count, "\n".join(
        filter(None, (report.format_results("refused") for report in reports))
    )


def get_name(family):
    return family.name


@pytest.mark.parametrize("family", [f for f in FAMILIES if f.quick_count], ids=get_name)
def test_quick_sample_has_no_wrong_answer(family, get_report):
    assert_no_wrong_answer(get_report(family, family.quick_count))


def test_quick_sample_has_few_refusals(get_report):
    assert_few_refusals([get_report(family, family.quick_count) for family in FAMILIES])


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES, ids=get_name)
def test_full_sample_has_no_wrong_answer(family, get_report):
    assert_no_wrong_answer(get_report(family, family.full_count))


@pytest.mark.slow
def test_full_sample_has_few_refusals(get_report):
    reports = [get_report(family, family.full_count) for family in FAMILIES]
    assert sum(len(report.results) for report in reports) >= MIN_FULL_CASE_COUNT
    assert_few_refusals(reports)
