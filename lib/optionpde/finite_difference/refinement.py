"""Prices and Greeks from meshes that are refined until the error estimate meets its tolerance."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, count
from typing import Any

import numpy as np

from optionpde.finite_difference.discretization import (
    Discretization,
    Level,
    Span,
    ToleranceNotMetError,
    format_point,
)
from optionpde.finite_difference.error_estimates import Extrapolation
from optionpde.finite_difference.events import Events
from optionpde.finite_difference.schemes import scheme
from optionpde.problem import Problem
from optionpde.region import Region
from optionpde.sensitivities import Parameter

HORIZON_RATIO = 4.0  # one solve serves the times to the next date down to its own over this ratio
MAX_CACHED_SPANS = 8
CHEAP_WORK = 10**8  # nodes × steps, which take about a second
INTERMEDIATE_DENSITY = 1.5


class Refinement:
    """A region's solves, made on demand and then cached.

    With a `tolerance`, each level halves the cells and the steps of the one before. Without one
    there is the user's mesh alone. `stored_levels` are today's solves from a saved solution. They
    are tried first, and need neither the region nor the user's functions. With a `parameter`,
    the solves are of the price's derivative in it. With `has_intermediates`, levels of an
    intermediate density are tried before an expensive one, at under half its cost.
    """

    def __init__(
        self,
        problem: Problem,
        build_region: Callable[[], Region],
        settings: Any,
        tolerance: float | None,
        stored_levels: Sequence[Level] = (),
        parameter: Parameter | None = None,
        has_intermediates: bool = False,
    ) -> None:
        self.problem, self.settings, self.tolerance = problem, settings, tolerance
        self.stored_levels, self._build_region = stored_levels, build_region
        self.parameter, self.events = parameter, Events(problem)
        self.has_intermediates = has_intermediates
        self.order = scheme(settings.scheme, len(problem.model.states)).order
        self.solves: dict[Span, tuple[Discretization, list[Level]]] = {}

    @cached_property
    def region(self) -> Region:
        return self._build_region()

    def __call__(self, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        values = np.empty(points.shape[1])
        for span, selected in self._group_by_span(self.problem.maturity - points[-1], axes):
            values[selected] = self.evaluate(span, points[:, selected], axes)[0]
        return values

    def _group_by_span(
        self, times_to_maturity: np.ndarray, axes: tuple[int, ...]
    ) -> Iterator[tuple[Span, np.ndarray]]:
        # An American's Greeks are smooth only after the short steps with which a solve ends.
        is_single = bool((axes or self.parameter) and self.problem.contract.early_exercise)
        pending = np.ones(len(times_to_maturity), bool)
        stages = self.events.count_later(times_to_maturity)
        while pending.any():
            horizon = float(times_to_maturity[pending].max())
            start = self.events.list_restarts(horizon)[-1]
            shortest = horizon if is_single else start + (horizon - start) / HORIZON_RATIO
            selected = pending & (times_to_maturity >= shortest) & (stages == stages[pending].max())
            yield Span(horizon, bool((times_to_maturity[selected] < horizon).any())), selected
            pending &= ~selected

    def evaluate(
        self, span: Span, points: np.ndarray, axes: tuple[int, ...] = ()
    ) -> tuple[np.ndarray, float | None]:
        """The derivative along `axes`, and the largest error estimate of the price.

        Each point is answered by the first three levels that suffice for it, so its value does not
        depend on the other points or on earlier queries.
        """
        needs_thetas = self.problem.contract.early_exercise and len(points) - 1 in axes
        is_stored = span == Span(self.problem.maturity) and not needs_thetas
        stored = self.stored_levels if is_stored else ()
        if self.tolerance is None:
            level = stored[0] if stored else self._solve_levels(span, 1)[0]
            return level.apply_exercise(points, axes, level.sample(points, axes)), None

        values, max_error, pending = np.empty(points.shape[1]), 0.0, np.arange(points.shape[1])
        name = self.parameter.name if self.parameter else "price"
        triples = chain(
            ((stored[index : index + 3], None) for index in range(len(stored) - 2)),
            self._refine_mesh(span),
        )
        for levels, discretization in triples:
            extrapolation, unmet = (
                Extrapolation(levels, self.order, self.tolerance),
                points[:, pending],
            )
            estimates = {name: extrapolation.estimate_prices(unmet)}
            if axes:
                estimates["Greek"] = extrapolation.estimate_greeks(unmet, axes)
            is_met = np.all([e.errors <= e.tolerances for e in estimates.values()], axis=0)
            if discretization is not None:
                is_met &= discretization.check_resolution(levels[0].prices.mesh, unmet)
            values[pending] = estimates["Greek" if axes else name].values
            max_error = max(max_error, estimates[name].errors.max(initial=0, where=is_met))
            if not len(pending := pending[~is_met]):
                return values, float(max_error)

        index = int(np.argmin(is_met))
        quantity, estimate = max(
            estimates.items(), key=lambda item: item[1].errors[index] / item[1].tolerances[index]
        )
        shape = " × ".join(str(len(nodes)) for nodes in levels[-1].prices.mesh)
        raise ToleranceNotMetError(
            f"FiniteDifference cannot reach a tolerance of {estimate.tolerances[index]:.2g} for "
            f"the {quantity} within its size limit: on {shape} nodes the error estimate is still "
            f"{estimate.errors[index]:.2g} at {format_point(self.problem, unmet[:, index])}; give "
            + "a larger tolerance, or " * (quantity == "price")
            + "nodes for one mesh with no error estimate"
        )

    def _refine_mesh(self, span: Span) -> Iterator[tuple[Sequence[Level], Discretization]]:
        """Each three successive levels within the size limit."""
        denser = span._replace(density=INTERMEDIATE_DENSITY)
        for last in count(2):
            triple = self._solve_levels(span, last + 1)[-3:]
            discretization, levels = self.solves[span]
            yield triple, discretization
            if last + 1 == len(levels) and not discretization.fits_size_limit(last + 1):
                return
            if self.has_intermediates and discretization.estimate_work(last + 1) > CHEAP_WORK:
                yield self._solve_levels(denser, last + 1)[-3:], self.solves[denser][0]

    def _solve_levels(self, span: Span, level_count: int) -> list[Level]:
        if span not in self.solves:
            if len(self.solves) == MAX_CACHED_SPANS:
                del self.solves[next(iter(self.solves))]
            self.solves[span] = Discretization(self.region, self.settings, span, self.events), []
        discretization, levels = self.solves[span]
        while len(levels) < level_count:
            levels.append(discretization.solve(len(levels), self.parameter))
        return levels[:level_count]
