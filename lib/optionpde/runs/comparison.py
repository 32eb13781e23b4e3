"""Test whether freshly trained runs have larger errors than the stored ones.

One seed on two processors drifts apart until, at worst, it differs as two seeds do. So a group's
errors may rise by as much as the standard deviation between the stored seeds explains.
"""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from optionpde.runs.plans import Errors

MAX_Z_SCORE = 4.0  # so that, of the book's several hundred groups, none fails by chance
MIN_LOG_STD = 0.1  # of the logarithm of an error
# Used if no stored experiment has two seeds. It is about that of the networks on CEV.
DEFAULT_LOG_STD = 0.65
DIVERGED_ERROR = 1e6  # the error that a diverged run counts as


class GroupComparison(NamedTuple):
    group: str
    run_count: int
    ratio: float  # the median of fresh error over stored
    max_ratio: float

    @property
    def has_regressed(self) -> bool:
        return self.ratio > self.max_ratio


def _compute_logs(errors: list[float]) -> np.ndarray:
    return np.log(np.clip(np.nan_to_num(errors, nan=DIVERGED_ERROR), 1e-300, DIVERGED_ERROR))


def _compute_pooled_std(experiments: Iterable[list[float]], default: float) -> float:
    """The pooled standard deviation of the logarithm of the error between seeds."""
    logs = [_compute_logs(errors) for errors in experiments if max(errors) < DIVERGED_ERROR]
    degrees_of_freedom = sum(len(seeds) - 1 for seeds in logs)
    squares = sum(len(seeds) * seeds.var() for seeds in logs)
    if not degrees_of_freedom:
        return default
    return max(float(np.sqrt(squares / degrees_of_freedom)), MIN_LOG_STD)


def _format_label(part: Hashable) -> str:
    return " × ".join(map(_format_label, part)) if isinstance(part, tuple) else str(part)


def compare_errors(stored: Errors, fresh: Errors) -> list[GroupComparison]:
    """For all the runs, for those that share a part of their label or all of it, and for each."""
    groups: dict[str, list[tuple]] = {"all": list(stored)}
    for label in stored:
        parts = list(map(_format_label, label))
        for name in dict.fromkeys([*parts, ", ".join(parts)]):
            groups.setdefault(name, []).append(label)
    overall_std, comparisons = _compute_pooled_std(stored.values(), DEFAULT_LOG_STD), []
    for name, labels in groups.items():
        log_ratios = np.concatenate(
            [_compute_logs(fresh[label]) - _compute_logs(stored[label]) for label in labels]
        )
        log_std = _compute_pooled_std((stored[label] for label in labels), overall_std)
        if len(log_ratios) == 1:  # methods differ in spread, so a single run takes its method's
            same_method = (errors for key, errors in stored.items() if key[-1] == labels[0][-1])
            log_std = _compute_pooled_std(same_method, DEFAULT_LOG_STD)
        log_std = max(log_std, overall_std)
        comparisons.append(_compare_group(name, log_ratios, log_std))
        if len(labels) == 1 < len(log_ratios):
            comparisons.append(
                _compare_group(f"{name}, its worst seed", log_ratios.max(keepdims=True), log_std)
            )
    return comparisons


def _compare_group(name: str, log_ratios: np.ndarray, log_std: float) -> GroupComparison:
    # A difference of two has √2 times the deviation, and a median √(π/2) times a mean's.
    standard_error = log_std * np.sqrt((np.pi if len(log_ratios) > 2 else 2) / len(log_ratios))
    ratio, max_ratio = np.exp([np.median(log_ratios), MAX_Z_SCORE * standard_error]).tolist()
    return GroupComparison(name, len(log_ratios), ratio, max_ratio)
