"""`Nnlci`: two solves and a trained corrector, as a method."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import ClassVar

from optionpde import archive
from optionpde.contracts import Barrier, Call, Digital
from optionpde.models.base import Interval
from optionpde.nnlci.corrector import Corrector
from optionpde.nnlci.families import SLACK
from optionpde.nnlci.surface import CorrectedSurface
from optionpde.problem import Problem
from optionpde.solution import Method, Solution
from optionpde.support import Support

SHIPPED = Path(__file__).parent / "shipped"


@cache
def shipped(name: str) -> Corrector:
    return Corrector.from_contents(*archive.read(SHIPPED / f"{name}.npz"))


def shipped_name(problem: Problem) -> str:
    return "barrier" if problem.contract.barrier else f"digital-{problem.model.assets}"


class Nnlci(Method):
    """Today's prices on a coarse and a refined mesh, corrected by a small network.

    With no `corrector`, it takes the one in the package that suits the contract. A state that
    the two solves show it cannot correct to 1% is priced by formula or by `FiniteDifference`.

    Parameters
    ----------
    corrector
        From `train_corrector` or `load`.
    """

    support: ClassVar = Support(
        (Digital, Barrier, Call),
        {"linear": 3},
        accepts_source_and_boundary=False,
        accepts_zero_strike=False,
    )
    remedy: ClassVar = (
        "it corrects a Black–Scholes Digital or a Heston down-and-out Call, so use FiniteDifference"
    )

    corrector: Corrector | None = None

    def describe_unsupported(self, problem: Problem) -> str | None:
        is_plain_call = type(problem.contract) is Call
        return "a Call with no barrier" if is_plain_call else super().describe_unsupported(problem)

    def solve(
        self, problem: Problem, query_bounds: Sequence[Interval] | None, touched: Solution | None
    ) -> Solution:
        corrector = self.corrector or shipped(shipped_name(problem))
        family, names = corrector.family, problem.model.states
        values, scales, size = family.member(problem)
        solves = corrector.meshes.solves(family.problem(values))
        arrays = {"refined": size * solves.fine, "correction": size * corrector.correction(solves)}
        arrays["coarse"], bounds = size * solves.coarse, []
        for name, nodes, scale, (_, top), given in zip(
            names, solves.mesh, scales, family.bounds, problem.ranges, strict=True
        ):
            arrays[name], top = scale * nodes, scale * min(top, nodes[-1]) * (1 + SLACK)
            if given and given[1] > top:
                raise ValueError(f"the corrector answers for a {name} up to {top:g}, not {given}")
            bounds.append(given or (0.0, top))
        traded = [
            [scale * end for end in span] for scale, span in zip(scales, family.traded, strict=True)
        ]
        return Solution(problem, self, tuple(bounds), arrays, {"traded": traded})

    def surface(self, solution: Solution) -> CorrectedSurface:
        return CorrectedSurface(solution)
