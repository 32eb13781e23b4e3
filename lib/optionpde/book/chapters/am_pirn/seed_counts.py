"""How many seeds each experiment has. At `paper` effort, `book/results` holds exactly these."""

from typing import NamedTuple

from optionpde.book.parameters import Effort


class SeedCounts(NamedTuple):
    """A count of zero leaves the experiment out, and the book then shows it as not run."""

    tuned: int  # at the central point counts; the tuned side columns have one seed
    literal: int  # at the central point counts
    literal_pinn: int  # likewise, if the plain PINN has more: its one round is cheap
    literal_side: int  # in each of the other columns of the paper's tables
    factorial: int  # in each cell of the factorial experiment


PAPER_SEED_COUNTS = {
    "black_scholes": SeedCounts(5, 10, 10, 1, 3),
    "barles_soner": SeedCounts(5, 10, 10, 1, 0),
    "cev": SeedCounts(5, 10, 10, 1, 3),
    "heston": SeedCounts(3, 1, 1, 0, 0),
}
REDUCED_SEED_COUNTS = {"smoke": SeedCounts(2, 2, 2, 1, 2), "quick": SeedCounts(1, 0, 0, 0, 0)}
# For Gauss–Newton, and for the experiments that have only the tuned protocol.
EXTRA_SEED_COUNTS: dict[Effort, int] = {"smoke": 2, "quick": 1, "paper": 5}


def get_seed_counts(example: str, effort: Effort, protocol: str | None = None) -> SeedCounts:
    """With a `protocol`, the other one is left out, and it has at least one seed."""
    counts = PAPER_SEED_COUNTS[example] if effort == "paper" else REDUCED_SEED_COUNTS[effort]
    if protocol == "literal":
        return counts._replace(tuned=0, literal=counts.literal or 1, factorial=0)
    return SeedCounts(counts.tuned or 1, 0, 0, 0, 0) if protocol == "tuned" else counts
