"""`optionpde compare`, on the book's own runs with and without harm done to them."""

from dataclasses import replace
from functools import cache
from itertools import permutations

import numpy as np
import pytest
from typer.testing import CliRunner

from optionpde.book.registry import get_chapter
from optionpde.cli import app
from optionpde.runs.comparison import compare_errors
from optionpde.runs.store import Store
from optionpde.sources import RESULTS

BOOK = Store(RESULTS)


@cache
def compute_stored_errors(chapter):
    return get_chapter(chapter).compute_errors(BOOK, "paper")


def compare(chapter, directory, altered):
    """`altered` takes an experiment's label and its stored runs, and gives the fresh arrays."""
    runs = get_chapter(chapter).read_runs(BOOK, "paper")
    for label, jobs in get_chapter(chapter).plan_runs(effort="paper").items():
        stored = runs[label]
        for job, old, new in zip(jobs, stored, altered(label, stored), strict=True):
            Store(directory).put(job, replace(old, arrays=old.arrays | new))
    return CliRunner().invoke(app, ["compare", str(directory), chapter])


@pytest.mark.parametrize("chapter", ["black_scholes", "barles_soner", "cev", "heston"])
def test_another_seed_or_another_rounding_passes(chapter, tmp_path):
    def replace_arrays(label, runs):
        if len(runs) == 1:  # no other seed is stored
            weights = {k: v for k, v in runs[0].arrays.items() if k.startswith("weights")}
            return [{name: np.nextafter(array, np.inf) for name, array in weights.items()}]
        return [run.arrays for run in (*runs[1:], runs[0])]

    result = compare(chapter, tmp_path, replace_arrays)
    assert result.exit_code == 0 and result.output.startswith(f"ok    {chapter}, all")


@pytest.mark.parametrize("chapter", ["black_scholes", "barles_soner", "cev", "heston"])
def test_a_single_seed_group_passes_against_another_seed_and_fails_when_degraded(chapter):
    """Each experiment in turn is cut to one seed, beside the others, which give the spread."""
    errors = compute_stored_errors(chapter)
    cases = [(label, *pair) for label in errors for pair in permutations(errors[label], 2)]
    assert cases and all(stored != fresh for _, stored, fresh in cases)

    def has_regressed(label, stored, fresh):
        found = compare_errors(errors | {label: [stored]}, errors | {label: [fresh]})
        return any(change.has_regressed for change in found)

    assert not [case for case in cases if has_regressed(*case)]
    assert all(has_regressed(label, stored, 100 * stored) for label, stored, _ in cases)


@pytest.mark.parametrize("chapter", ["black_scholes", "barles_soner", "cev", "heston"])
def test_with_one_seed_in_every_group_another_seed_passes_and_a_degraded_one_fails(chapter):
    errors = {label: e for label, e in compute_stored_errors(chapter).items() if len(e) > 1}
    by_seed = [
        {label: [error] for label, error in zip(errors, seed_errors, strict=True)}
        for seed_errors in zip(*errors.values(), strict=False)
    ]
    assert len(by_seed) >= 3
    for stored, fresh in permutations(by_seed, 2):
        assert not any(group.has_regressed for group in compare_errors(stored, fresh))
        degraded = {label: [10 * error] for label, (error,) in stored.items()}
        assert compare_errors(stored, degraded)[0].has_regressed


def test_half_precision_in_one_method_fails_and_is_named(tmp_path):
    def rounded(label, runs):
        if "wam-pinn" not in label:
            return [{}] * len(runs)
        return [{"weights": run.arrays["weights"].astype("f2").astype("f4")} for run in runs]

    result = compare("black_scholes", tmp_path, rounded)
    assert result.exit_code == 1 and "WORSE black_scholes, wam-pinn:" in result.output
    assert "ram-pinn" not in result.output


def test_missing_runs_fail(tmp_path):
    result = CliRunner().invoke(app, ["compare", str(tmp_path), "cev"])
    count = len(get_chapter("cev").list_jobs(effort="paper"))
    assert result.exit_code == 1 and f"lacks {count} of the {count} runs of cev" in result.output


@pytest.mark.parametrize("chapter", ["black_scholes", "cev", "heston", "nnlci_digital"])
def test_doubled_errors_or_one_divergence_fail_and_halved_errors_pass(chapter):
    stored = compute_stored_errors(chapter)

    def worse(fresh):
        return [
            change.group
            for change in compare_errors(stored, stored | fresh)
            if change.has_regressed
        ]

    assert "all" in worse({label: [2 * e for e in errors] for label, errors in stored.items()})
    assert not worse({label: [e / 2 for e in errors] for label, errors in stored.items()})
    label = next(iter(stored))
    assert worse({label: [np.inf, *stored[label][1:]]})


def test_noise_as_large_as_the_seeds_spread_seldom_fails():
    rng = np.random.default_rng(0)
    sizes = {(group, name): 1 + 4 * (group == 0) for group in range(6) for name in "abcd"}

    def drawn():
        return {label: rng.lognormal(-8, 0.3, size).tolist() for label, size in sizes.items()}

    assert (
        sum(any(c.has_regressed for c in compare_errors(drawn(), drawn())) for _ in range(200)) <= 2
    )


def test_a_single_run_is_judged_by_the_spread_of_its_own_method():
    stored = {("central", name): [0.9, 1.0, 1.1] for name in "abcdef"}
    stored |= {
        ("central", "noisy"): [0.6, 1.0, 1.6],
        ("side", "a"): [1.0],
        ("side", "noisy"): [1.0],
    }
    fresh = stored | {("side", "a"): [4.0], ("side", "noisy"): [4.0]}
    regressed = {each.group for each in compare_errors(stored, fresh) if each.has_regressed}
    assert "side, a" in regressed and "side, noisy" not in regressed
