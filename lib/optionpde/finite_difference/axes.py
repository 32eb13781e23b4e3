"""Where the nodes of each state variable are dense."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from optionpde.finite_difference.events import list_shifted_kinks
from optionpde.finite_difference.features import Front, find_features
from optionpde.finite_difference.meshes import build_nodes
from optionpde.region import Region

type Zone = tuple[float, float]  # the centre and the width of a dense part of an axis

ZONE_WIDTH = 0.6  # in standard deviations of the spot
MAX_OVERLAPPING_ZONES, MAX_FRONT_ZONES = 8, 12
MAX_CELL_RATIO = 2.0  # of a cell to the width of a front that crosses it


class Axis:
    """The spacing of one state variable's nodes: uniform, or densest at its landmarks.

    The dense zones shrink with `horizon`, the time to maturity that the solve ends at. With
    `resolves_features`, further zones follow the fronts and boundary layers that those would miss.
    """

    def __init__(
        self, region: Region, axis: int, uniform: bool, horizon: float, resolves_features: bool
    ) -> None:
        problem, (low, high) = region.problem, region.bounds[axis]
        centers, spread, breakpoints = (
            region.concentration_points[axis],
            region.spreads[axis],
            list[float](),
        )
        self.fronts: list[Front] = []
        if axis < problem.model.assets:
            kinks = problem.contract.kinks[axis]
            breakpoints += (*kinks, *list_shifted_kinks(problem, axis))
            deviation = math.sqrt(horizon / problem.maturity) * spread / centers[0]
            zones = [(mark, ZONE_WIDTH * deviation * mark) for mark in centers]
            if len(zones) > MAX_OVERLAPPING_ZONES:
                zones = _add_uncovered_zones([], zones)
            if problem.model.nonlinear:  # feedback can keep a kink sharp for a while
                zones += [(kink, 0.03 * deviation * kink) for kink in kinks]
            if low == 0 and deviation > 0.3:  # the spot can fall by orders of magnitude
                zones.append((0.0, min(centers) * max(1 - deviation, 1e-4) ** 3))
            elif 0 < low < 0.05 * min(centers) and not region.is_barrier(axis, 0):
                zones.append((0.0, low))
            if resolves_features:
                self.fronts, layers = find_features(region, axis, horizon)
                zones = _add_uncovered_zones(zones, [*layers, *_cover_fronts(self.fronts)])
                breakpoints += region.spot_breakpoints if axis == 0 else ()
        else:
            zones = [(low, spread / 2)]
        self.centres, self.widths = np.array([] if uniform else zones).reshape(-1, 2).T.copy()
        self.ends, required_nodes = np.array([low, high]), [low, high]
        for node in breakpoints:
            if low < node < high and not any(math.isclose(node, other) for other in required_nodes):
                required_nodes.append(node)
        self.required_nodes = np.array(sorted(required_nodes))

    def nodes(self, count: int) -> np.ndarray:
        """The spacing does not depend on `count`, so 2·count − 1 nodes contain these."""
        return build_nodes(self.ends, self.centres, self.widths, count - 1, 1)

    def pinned_nodes(self, cells: int, split: int) -> np.ndarray:
        """With a node on each kink, which keeps the error a smooth function of the cells' size."""
        return build_nodes(
            self.required_nodes,
            self.centres,
            self.widths,
            cells + len(self.required_nodes) - 2,
            split,
        )

    def find_unresolved_fronts(self, nodes: np.ndarray) -> Iterator[Front]:
        """The fronts that cross a cell of `nodes` much wider than themselves."""
        for front in self.fronts:
            first, last = np.searchsorted(nodes, sorted((front.start, front.end)))
            path = nodes[max(first - 1, 0) : last + 1]
            if (np.diff(path) / path[1:]).max(initial=0) > MAX_CELL_RATIO * front.width:
                yield front


def _cover_fronts(fronts: Sequence[Front]) -> list[Zone]:
    """Zones along each front's path, about one width apart."""
    zones: list[Zone] = []
    for start, end, width in fronts:
        length = abs(math.log(ratio := max(end / start, 1e-9)))
        zone_count = min(1 + int(length / width), MAX_FRONT_ZONES)
        centres = [start * ratio ** (k / max(zone_count - 1, 1)) for k in range(zone_count)]
        zones += [(c, c * ZONE_WIDTH * max(width, length / zone_count)) for c in centres]
    return zones


def _add_uncovered_zones(zones: list[Zone], candidates: Sequence[Zone]) -> list[Zone]:
    """`zones`, and each candidate at whose centre they leave the spacing over twice its own."""
    zones = list(zones)
    for centre, width in candidates:
        if sum(1 / math.hypot(centre - c, w) for c, w in zones) * 2 * width < 1:
            zones.append((centre, width))
    return zones
