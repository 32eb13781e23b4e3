"""Finite differences and Fourier prices beside QuantLib and NumPy, on one thread."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import numpy_peer
import QuantLib as ql
import quantlib_peers as peers
from heston_family_peers import (
    analytic,
    find_quickest,
    measure,
    other_ladders,
    prepare_prices,
)
from threadpoolctl import threadpool_limits
from timing import race, store

import optionpde as op

TARGET, TUPLES = 3e-4, 16
Case = tuple[Any, Any, dict[str, float]]  # model, contract, state
Pricer = Callable[[Case], float]


def barrier(draw: Callable[[float, float], float]) -> Case:
    model = op.Heston(
        draw(0.01, 0.08), draw(1, 4), draw(0.02, 0.16), draw(0.1, 0.8), draw(-0.9, -0.1)
    )
    contract = op.Barrier(op.Call(100, 1), "down-and-out", draw(70, 95))
    return model, contract, {"spot": 100, "variance": draw(0.02, 0.16)}


def american(draw: Callable[[float, float], float]) -> Case:
    model = op.BlackScholes(draw(0.01, 0.08), draw(0.15, 0.4))
    return model, op.American(op.Put(100, 1)), {"spot": draw(90, 110)}


def cev(draw: Callable[[float, float], float]) -> Case:
    rate, beta = draw(0.01, 0.08), draw(1.2, 1.8)  # at low beta QuantLib's mesh can fail
    model = op.CEV(rate, draw(0.15, 0.4) * 100 ** (1 - beta / 2), beta, dividend=rate)
    return model, op.Put(100, 1), {"spot": draw(90, 110)}


def mesh(case: Case, cells: int) -> dict[str, Any]:
    return {"nodes": (cells, cells // 2)[: len(case[2])], "steps": cells // 2}


def ours(case: Case, cells: int | None = None, tolerance: float | None = None) -> float:
    scheme = "modified-craig-sneyd" if len(case[2]) > 1 else "douglas"
    settings = mesh(case, cells) | {"scheme": scheme} if cells else {"tolerance": tolerance}
    return op.price(case[0], case[1], **case[2], method=op.FiniteDifference(**settings))


def theirs(case: Case, cells: int) -> float:
    return peers.on_mesh(*case, **mesh(case, cells))


def extrapolated(case: Case, cells: int, solver: Callable[..., float] = theirs) -> float:
    """QuantLib's early exercise is first order in time."""
    coarse, fine = solver(case, cells // 2), solver(case, cells)
    return fine + (fine - coarse) / (1 if isinstance(case[1], op.American) else 3)


def truth(case: Case) -> float:
    if isinstance(case[1], op.American):
        return peers.american(case[0], case[1], **case[2])
    if isinstance(
        case[1], op.Barrier
    ):  # no formula exists; QuantLib's curve tends to this value too
        return extrapolated(case, 800, ours)
    return peers.price(case[1], ql.AnalyticCEVEngine(*peers.cev(case[0], **case[2])))


def each(pricer: Pricer, cases: list[Case], into: list[float] | None = None) -> float:
    prices = [pricer(case) for case in cases]
    if into is not None:
        into[:] = prices
    return len(cases)


def ladder(rungs: list[Pricer], cases: list[Case], truths: np.ndarray) -> list[tuple[float, float]]:
    """(Seconds, RMS error) for each rung, until the error is well past the target."""
    points: list[tuple[float, float]] = []
    for pricer in rungs:
        prices, quick = list[float](), not points or points[-1][0] < 0.02
        seconds = race(
            {"rung": partial(each, pricer, cases, prices)}, 3 if quick else 1, warm=quick
        )
        points.append((seconds["rung"], float(np.sqrt(np.mean((prices - truths) ** 2)))))
        if (points[-1][1] < TARGET and len(points) > 5) or points[-1][0] > 0.4:
            break
    return points


def seconds_at_target(points: list[tuple[float, float]]) -> float | None:
    """Between the rungs on either side, on log scales. None if no rung gets there."""
    for rung, (_, error) in enumerate(points):
        if error <= TARGET:
            seconds, errors = np.log(points[max(rung - 1, 0) : rung + 1][::-1]).T
            return float(np.exp(np.interp(np.log(TARGET), errors, seconds)))
    return None


def against_quantlib() -> dict[str, Any]:
    tables: dict[str, Any] = {"same mesh": {}, "same error": {}, "curves": {}}
    kinds = {"Heston down-and-out call": barrier, "American put": american, "CEV put": cev}
    for name, kind in kinds.items():
        rng = np.random.default_rng(2027)
        cases = [kind(rng.uniform) for _ in range(TUPLES)]
        for cells in (50, 100, 200) if kind is barrier else (200, 1000):
            nodes, steps = mesh(cases[0], cells).values()
            title = f"{name}, {' × '.join(map(str, nodes))} nodes, {steps} steps"
            solvers = {"optionpde": ours, "QuantLib": theirs}
            tables["same mesh"][title] = race(
                {k: partial(each, partial(s, cells=cells), cases) for k, s in solvers.items()},
                2 if cells > 100 else 8,
            )
        sizes = [round(25 * 2 ** (k / 2)) * 2 for k in range(20)]
        ladders: dict[str, list[Pricer]] = {
            "optionpde": [partial(ours, tolerance=0.03 / 2**k) for k in range(12)],
            "QuantLib": [partial(theirs, cells=cells) for cells in sizes],
            "QuantLib, extrapolated": [partial(extrapolated, cells=cells) for cells in sizes],
        }
        if kind is american:
            ladders["QuantLib, with no mesh"] = [
                lambda case, scheme=scheme: peers.american(*case[:2], **case[2], scheme=scheme)
                for scheme in ("fast", "accurate")
            ]
        truths = np.array([truth(case) for case in cases])
        tables["curves"][name] = {k: ladder(rungs, cases, truths) for k, rungs in ladders.items()}
        times = {k: seconds_at_target(points) for k, points in tables["curves"][name].items()}
        tables["same error"][name] = {k: time for k, time in times.items() if time}
    return tables


def time_market_defaults() -> dict[str, dict[str, float]]:
    """Heston at the default tolerance, beside one QuantLib solve on a fixed mesh."""
    draw, cases = np.random.default_rng(2028).uniform, dict[str, list[Case]]()
    for _ in range(TUPLES):
        model = op.Heston(
            draw(0.02, 0.06), draw(1, 4), draw(0.03, 0.08), draw(1, 1.6), draw(-0.8, -0.6)
        )
        state, maturity = {"spot": draw(92, 108), "variance": draw(0.01, 0.06)}, draw(0.25, 2)
        maturity = round(365 * maturity) / 365
        for name, contract in {
            "American put": op.American(op.Put(100, maturity)),
            "Up-and-out call": op.Barrier(op.Call(100, maturity), "up-and-out", draw(115, 140)),
        }.items():
            cases.setdefault(name, []).append((model, contract, state))

    def solve_quantlib(case: Case) -> float:
        return peers.on_mesh(*case, nodes=(201, 101), steps=100)

    table = {}
    for name, group in cases.items():
        ours(group[0])  # loads the kernels
        solvers = {"optionpde": ours, "QuantLib": solve_quantlib}
        timings = [
            race({k: partial(each, solver, [case]) for k, solver in solvers.items()}, 1, False)
            for case in group
        ]
        timings.sort(key=lambda timing: timing["optionpde"])
        table[f"{name}, median of {TUPLES}"] = timings[TUPLES // 2]
        table[f"{name}, slowest of {TUPLES}"] = timings[-1]
    return table


def three_assets() -> dict[str, float]:
    model = op.BlackScholes(0.03, (0.2, 0.3, 0.25), correlation=0.4)
    problem = op.Problem(
        model, op.Digital((100, 100, 100), 1, 100), op.Domain(spot=(0, 300)), boundary="limits"
    )
    method = op.FiniteDifference(
        nodes=(41,) * 3,
        steps=40,
        scheme="splitting",
        mesh="uniform",
        damping=0,
        average_payoff=False,
    )
    peer = partial(numpy_peer.digital, model, problem.contract, 300, 41, 40)
    np.testing.assert_allclose(op.solve(problem, method).arrays["prices 0"], peer(), atol=0.5)
    return race(
        {"optionpde": lambda: bool(op.solve(problem, method)), "NumPy": lambda: peer().ndim / 3}, 15
    )


def fourier_grid() -> dict[str, float]:
    """QuantLib has its quickest setting for the tolerance, and its models are built beforehand."""
    model, call = op.Heston(0.03, 2, 0.06, 0.5, -0.7), op.Call(100, 1)
    spots, variances = np.linspace(50, 200, 100), np.linspace(0.01, 1, 100)
    options = [[peers.instrument(op.Call(100 / spot, 1)) for spot in spots] for _ in variances]
    models = [peers.heston(model, 1.0, variance) for variance in variances]  # per unit of spot
    price_grid = partial(op.price, model, call, spots, variances[:, None])

    def is_accurate(prices: list[float]) -> bool:
        errors = np.reshape(prices, (-1, len(spots))) * spots - price_grid()
        return bool(np.abs(errors).max() <= 1e-9 * call.strike)

    # `fourier.py` tries every engine, and none is clearly quicker than these at this tolerance.
    ladders = [analytic("OptimalCV", "gaussLaguerre"), other_ladders()[0]]
    found = find_quickest(partial(prepare_prices, models, options), is_accurate, ladders)
    assert found is not None
    prepare = partial(prepare_prices, models, options, found[1])
    routes = {"optionpde": lambda: price_grid, "QuantLib": prepare}
    runs = [{name: measure(route, 1)[0] for name, route in routes.items()} for _ in range(5)]
    return {name: min(run[name] for run in runs) for name in routes}


if __name__ == "__main__":
    with threadpool_limits(1):
        others = {
            "Three-asset digital, 41³ nodes, 40 steps": three_assets(),
            "Heston calls on 100 × 100 states, to 1e-9 of the strike": fourier_grid(),
        }
        tables = against_quantlib() | {"market": time_market_defaults(), "others": others}
        store("finite_differences", tables, "QuantLib")
