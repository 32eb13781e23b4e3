"""Which ansatzes a problem needs, and how their networks add up to its price."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from optionpde.analytic.legs import legs
from optionpde.analytic.method import ClosedForm
from optionpde.contracts import Barrier, Contract, Digital, Payoff
from optionpde.gauss_newton.ansatzes.barrier import BarrierAnsatz
from optionpde.gauss_newton.ansatzes.base import Ansatz, TrainedAnsatz, Variables
from optionpde.gauss_newton.ansatzes.blended import KinkedAnsatz, SmoothAnsatz
from optionpde.gauss_newton.ansatzes.lognormal import ImpliedVarianceAnsatz, ProbitAnsatz
from optionpde.gauss_newton.ansatzes.series import BOUNDARY_NAMES, UnsupportedDataError, fit_series
from optionpde.gauss_newton.ansatzes.untruncated import UntruncatedAnsatz
from optionpde.gauss_newton.training_domain import TrainingDomain
from optionpde.nn.taylor import Formula
from optionpde.problem import Problem
from optionpde.region import carry

# Trains or loads an ansatz's network. The flag says that it gives the whole price, not one leg.
AnsatzTrainer = Callable[[Ansatz, bool], TrainedAnsatz]
MAX_SUM_ERROR = 1e-4  # for a sum of legs, whose prices cancel as their errors do not
TIME_SAMPLE_COUNT = 257  # between two time breakpoints, at which a rate must be constant


class Assembly(NamedTuple):
    """The price, the spots at which it is prescribed, and the maximum relative error."""

    price: Formula
    boundary_spots: Sequence[float]
    max_error: float


def needs_boundary_values(problem: Problem) -> bool:
    """If not, the problem is solved for all spots, and a formula on its boundary is never read."""
    boundary = problem.boundary
    is_closed_form = isinstance(boundary, ClosedForm) and boundary.solves(problem)
    has_default_boundary = boundary is None or is_closed_form
    has_custom_data = problem.source is not None or isinstance(problem.contract, Payoff)
    return has_custom_data or not has_default_boundary or problem.model.nonlinear


def find_unsupported_feature(problem: Problem) -> str | None:
    """What the problem has that no ansatz covers."""
    model, contract = problem.model, problem.contract
    option = contract.european
    if model.assets > 1:
        return "several assets"
    if not legs(option) and not isinstance(contract, Payoff):
        return f"{'a barrier on ' * (option is not contract)}a {type(option).__name__}"
    if needs_boundary_values(problem):
        cause = "a nonlinear model" if model.nonlinear else "a source, boundary or Payoff"
        if len(model.states) > 1:
            return f"{cause} with more than one state variable"
        if isinstance(contract, Barrier | Digital):
            return f"a {type(contract).__name__} together with {cause}"
        if problem.source is not None and not callable(problem.boundary):
            return "a source with no boundary"
        if isinstance(contract, Payoff) and not problem.ranges[0]:
            return "a Payoff with no domain"
        convex = min((weight for weight, _ in legs(contract)), default=-1) > 0
        if not convex and np.isfinite(model.stable_term(problem.maturity, 0.0)):
            return "a payoff that is not convex under this model, whose PDE is then ill-posed"
        try:
            fit_series(TrainingDomain(problem, None))
        except UnsupportedDataError as error:
            return str(error)
    return _find_unsupported_market_feature(problem) if option.kinks[0] else None


def _find_unsupported_market_feature(problem: Problem) -> str | None:
    model, maturity = problem.model, problem.maturity
    typical_state = model.usual_state(problem.contract.kinks[0][:1])
    if not model.total_variance(typical_state[0], typical_state[1:], maturity, maturity) > 0:
        return "a volatility of zero"
    times = [0, *TrainingDomain(problem, None).region.time_breakpoints, maturity]
    breakpoints = np.unique(np.clip(times, 0, maturity))
    time = np.linspace(breakpoints[:-1], breakpoints[1:], TIME_SAMPLE_COUNT).ravel()
    state = list(np.multiply.outer(typical_state, np.geomspace(0.25, 4, 17))[..., None] + 0 * time)
    variation = max(np.ptp(carry(problem, state, time)), np.ptp(model.discount(state, time)))
    return "a rate or a dividend that varies" if variation > 1e-12 else None


def _can_pay(leg: Contract, contract: Contract) -> bool:
    """Not if it pays only past a knock-out's barrier, where the network would have to cancel it."""
    if (barrier := contract.barrier) is None or barrier.knocks_in:
        return True
    ends = [barrier.level, np.inf] if barrier.down else [0.0, barrier.level]
    return bool(leg.payoff([np.nextafter(ends, ends[::-1])]).any())


def assemble(
    domain: TrainingDomain,
    series: Mapping[str, np.ndarray],
    volatility_factor: float,
    train: AnsatzTrainer,
) -> Assembly:
    """`series` is from `fit_series`, if the problem `needs_boundary_values`."""
    problem, contract = domain.problem, domain.problem.contract

    def assemble_single(ansatz: Ansatz) -> Assembly:
        return Assembly(train(ansatz, True), ansatz.boundary_spots, ansatz.max_error)

    def create_lognormal_ansatz(leg: Contract) -> Ansatz:
        boundary = None if problem.boundary is None else "limits"
        leg_domain = TrainingDomain(
            problem.replace(contract=leg, boundary=boundary), domain.query_bounds
        )
        ansatz_class = ProbitAnsatz if isinstance(leg, Digital) else ImpliedVarianceAnsatz
        return ansatz_class(leg_domain, volatility_factor)

    # The series decide, since a format-1 call or put with a domain was solved for all spots.
    if "payoff" in series:
        ansatz_class = SmoothAnsatz if BOUNDARY_NAMES[0] in series else UntruncatedAnsatz
        return assemble_single(ansatz_class(domain, series))
    if BOUNDARY_NAMES[0] in series:
        return assemble_single(KinkedAnsatz(domain, series, volatility_factor))
    if legs(contract) == [(1.0, contract)]:
        return assemble_single(create_lognormal_ansatz(contract))
    option = contract.european
    paying = [(weight, leg) for weight, leg in legs(option) if _can_pay(leg, contract)]
    parts = [(weight, train(create_lognormal_ansatz(leg), False)) for weight, leg in paying]
    if contract.barrier:
        return assemble_single(BarrierAnsatz(domain, parts, volatility_factor))

    def sum_legs(variables: Variables) -> Any:
        return sum(weight * leg(variables) for weight, leg in parts)

    return Assembly(sum_legs, (), MAX_SUM_ERROR)
