"""Runs a family, and reports on it."""

from dataclasses import dataclass, field
from time import process_time

import numpy as np

from . import accuracy
from .cases import Result, run_case


@dataclass
class Report:
    name: str
    results: dict[int, Result] = field(default_factory=dict)  # by the case's index
    rejected_count: int = 0
    reference_seconds: float = 0.0
    library_seconds: float = 0.0

    def count_status(self, status):
        return sum(result.status == status for result in self.results.values())

    def format_results(self, status):
        return "\n".join(
            format_result(self.name, index, result)
            for index, result in self.results.items()
            if result.status == status
        )

    @property
    def z_scores(self):
        """Of the pseudo-random simulations. Sobol scores have heavier tails, and are left out."""
        return [
            result.score
            for result in self.results.values()
            if result.score is not None and result.case.max_score == accuracy.MAX_Z_SCORE
        ]

    @property
    def is_biased(self):
        if not (scores := self.z_scores):
            return False
        return np.mean(np.square(scores)) > accuracy.compute_max_mean_square_z_score(len(scores))

    def format_summary(self):
        counts = ", ".join(f"{self.count_status(s)} {s}" for s in ("right", "wrong", "refused"))
        ratio = max((result.error_ratio for result in self.results.values()), default=0)
        summary = (
            f"{self.name}: {counts}; max error / tolerance {ratio:.2g}; "
            f"{self.rejected_count} draws rejected; "
            f"CPU {self.library_seconds:.1f} s library, {self.reference_seconds:.1f} s reference"
        )
        if self.z_scores:
            summary += f"; mean square z-score {np.mean(np.square(self.z_scores)):.2f}"
        return summary + " (biased)" * bool(self.is_biased)


def format_result(name, index, result):
    return f"{result.status.upper()} {name} #{index}: {result.message}\n    {result.case.call}"


def run_family(family, seed, indices, callback=None):
    """`callback` receives the index, the result and the library's CPU seconds of each case."""
    report = Report(family.name)
    for index in indices:
        start = process_time()
        case, rejected_count = family.draw_case(seed, index)
        middle = process_time()
        report.results[index] = run_case(case)
        seconds = process_time() - middle
        report.rejected_count += rejected_count
        report.reference_seconds += middle - start
        report.library_seconds += seconds
        if callback:
            callback(index, report.results[index], seconds)
    return report
