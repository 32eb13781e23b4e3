"""Seconds and errors of every route to a grid of prices: the three-asset digital, and the barrier.

A route takes a problem and returns prices, or a function that interpolates them. Only the first
step is timed. Errors are at the paper's coarse nodes, on random tuples that nothing was fitted to.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import nnlci_peers as peers
import numpy as np
import torch
from threadpoolctl import threadpool_limits
from timing import race, store

import optionpde as op
from optionpde.book.chapters import nnlci_barrier, nnlci_digital
from optionpde.book.chapters.nnlci.cases import Case
from optionpde.nnlci.data import DataSet
from optionpde.nnlci.meshes import REFERENCE, REFINED, Meshes, between, states_of
from optionpde.nnlci.method import shipped, shipped_name

Route = Callable[[op.Problem], Any]
PINN = op.Pinn(rounds=3, adam_steps=1000, lbfgs_steps=2500, fixed_points=4500, movable_points=1500)


class Course:
    """Test problems with their nodes and true prices, on which routes are measured."""

    def __init__(self, data: DataSet, count: int) -> None:
        tuples = data.family.random(count, seed=6)
        self.data, self.problems = data, [data.family.problem(row) for row in tuples]
        self.solved = [data.solved(row) for row in tuples]

    def seconds(self, routes: dict[str, Route]) -> dict[str, float]:
        def work(route: Route) -> float:
            return len([route(problem) for problem in self.problems[:6]])

        return race({name: partial(work, route) for name, route in routes.items()})

    def errors(self, route: Route, count: int | None = None) -> dict[str, float]:
        squares = []
        for problem, (solves, target) in zip(self.problems[:count], self.solved, strict=False):
            prices = route(problem)
            prices = prices(states_of(solves.coarse_mesh)) if callable(prices) else prices
            every, _, traded = self.data.regions(solves)
            squares.append([np.mean((prices - target)[nodes] ** 2) for nodes in (every, traded)])
        errors = dict(zip(("all nodes", "traded"), np.sqrt(np.mean(squares, 0)), strict=True))
        return {region: error for region, error in errors.items() if np.isfinite(error)}

    def measure(self, routes: dict[str, Route]) -> dict[str, dict[str, float]]:
        seconds = self.seconds(routes)
        return {name: {"seconds": seconds[name]} | self.errors(routes[name]) for name in routes}


def on_mesh(meshes: Meshes, split: float) -> Route:
    return lambda problem: partial(between, meshes.solve(problem, split))


def extrapolated(meshes: Meshes, split: int) -> Route:
    return lambda problem: partial(between, meshes.converged(problem, split))


def richardson(course: Course) -> Route:
    """With the weight that is best on the test problems themselves."""
    gaps = np.concatenate([solves.gap for solves, _ in course.solved])
    wanted = np.concatenate([target - solves.refined for solves, target in course.solved])
    weight = wanted @ gaps / (gaps @ gaps)
    return lambda problem: (s := course.data.meshes.solves(problem)).refined + weight * s.gap


def corrected(case: Case, data: DataSet, *network: str) -> Route:
    ((job, *_),) = case.plan_fits(data, network).values()
    corrector = job.compute().corrector
    return lambda problem: (s := data.meshes.solves(problem)).refined + corrector.correction(s)


def pinn(course: Course, count: int = 2) -> dict[str, float]:
    """AM-PIRN at a reduced budget, on a domain around the traded nodes."""
    seconds, family = [], course.data.family

    def route(problem: op.Problem) -> Callable[[np.ndarray], np.ndarray]:
        spots, *rest = family.traded
        around = {"spot": np.array(family.traded).T} if problem.model.assets > 1 else {}
        began = time.perf_counter()
        solution = op.solve(problem, PINN, around or {"spot": spots, "variance": rest[0]})
        seconds.append(time.perf_counter() - began)
        low, high = np.array(solution.bounds).T[..., None]

        def prices(states: np.ndarray) -> np.ndarray:
            inside = ((states >= low) & (states <= high)).all(axis=0)
            return np.where(inside, solution.price(*states.clip(low, high)), np.nan)

        return prices

    errors = course.errors(route, count)
    return {"seconds": float(np.mean(seconds)), "traded": errors["traded"]}


def digital_simulations(course: Course) -> dict[str, list]:
    ladders: dict[str, list] = {}
    mesh, strike = course.solved[0].solves.coarse_mesh, course.data.family.strike
    spot, traded = np.full((3, 1), strike), course.data.regions(course.solved[0].solves)[2]
    at_spot = [course.data.truth(problem)(spot) for problem in course.problems]
    on_grid = [target for _, target in course.solved]
    for name, sobol in (("Plain", False), ("Sobol", True)):
        for where, nodes, truth, used in (
            ("one spot", spot, at_spot, ...),
            ("grid", mesh, on_grid, traded),
        ):
            for paths in (2**12, 2**15, 2**18):
                route = partial(peers.digital_by_histogram, mesh=nodes, paths=paths, sobol=sobol)
                errors = np.array([route(problem) for problem in course.problems]) - truth
                rung = course.seconds({name: route})[name], np.sqrt(np.mean(errors[:, used] ** 2))
                ladders.setdefault(f"{name}, {where}", []).append(rung)
    return ladders


def barrier_simulations(course: Course) -> dict[str, list]:
    """By standard errors, which leave out the bias of the steps. Spots can share a simulation, so
    the grid is charged only for one at each of its variances."""
    ladders: dict[str, list] = {}
    variances = course.data.meshes.cells[1] + 1
    for name, sobol in (("Plain", False), ("Sobol", True)):
        for paths in (2**11, 2**13, 2**15):
            began, method = time.perf_counter(), op.MonteCarlo(paths=paths, sobol=sobol, steps=100)
            errors = [
                op.solve(problem, method).standard_error(100, problem.model.theta)
                for problem in course.problems[:4]
            ]
            seconds, error = (time.perf_counter() - began) / 4, np.sqrt(np.mean(np.square(errors)))
            ladders.setdefault(f"{name}, one spot", []).append((seconds, error))
            ladders.setdefault(f"{name}, grid", []).append((variances * seconds, error))
    return ladders


def table(case: Case, count: int) -> dict[str, Any]:
    data = case.build_data_set(target="converged")
    course, meshes, family = Course(data, count), data.meshes, data.family
    digital = isinstance(family, op.Digitals)
    trainers: dict[str, Callable[[], Route]] = {
        "NNLCI, conditioned": lambda: corrected(
            case, case.build_data_set(), "conditioned", case.protocol.default_training
        ),
        "Our corrector": lambda: corrected(case, data, "patch", "own"),
        "DeepONet": lambda: peers.deeponet(data, case.get_training_sets("own")),
    }
    routes = {
        "Refined mesh": on_mesh(meshes, REFINED),
        "Reference mesh": on_mesh(meshes, REFERENCE),
        "Richardson": richardson(course),
    }
    if digital:
        averaged = case.build_data_set(nnlci_digital.build_uniform_meshes(family.assets))
        trainers["Our corrector, averaged second order"] = lambda: corrected(
            case, averaged, "patch", "sobol 128"
        )
        routes["Averaged second order"] = on_mesh(averaged.meshes, REFINED)
        nodes = states_of(course.solved[0].solves.coarse_mesh)
        routes["Closed form"] = lambda problem: data.truth(problem)(nodes)
    else:
        routes["Richardson, graded mesh"] = extrapolated(meshes, REFINED)
    training = {}
    for name, train in trainers.items():
        began, routes[name] = time.perf_counter(), train()
        training[name] = time.perf_counter() - began

    cells = meshes.cells[0]
    finer = {
        n: on_mesh(meshes, n / cells)
        for n in range(2 * cells + 1, int(2.5 * cells))[:: cells // 20]
    }
    seconds = course.seconds({"ours": routes["Our corrector"]} | finer)  # type: ignore[operator]
    equal = min(finer, key=lambda n: abs(seconds[n] - seconds["ours"]))  # type: ignore[index]
    routes["One mesh at equal cost"] = finer[equal]
    rows = course.measure(routes) | {"PINN": pinn(course)}
    for name, spent in training.items():
        rows[name]["training"] = spent

    ladders = {
        "One mesh": {split: on_mesh(family.meshes, split) for split in (1, 2, 3, 4)},
        "Richardson": {
            split: extrapolated(family.meshes, split) for split in (2, 4, 6)[: 3 - digital]
        },
    }
    problem = course.problems[0]
    corrector = shipped(shipped_name(problem))
    calls = {
        "Two solves": lambda: family.meshes.solves(problem),
        "And the correction": lambda: corrector.correction(family.meshes.solves(problem)),
        "op.solve": lambda: op.solve(problem, op.Nnlci()),
    }
    solves = race({k: lambda f=f: len([f()]) for k, f in calls.items()}, 20 if digital else 300)
    return {
        "routes": rows,
        "meshes": {
            name: [(row["seconds"], row["traded"]) for row in course.measure(rungs).values()]
            for name, rungs in ladders.items()
        },
        "simulations": (digital_simulations if digital else barrier_simulations)(course),
        "overhead": solves,
        "tuples": count,
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    digital = nnlci_digital.build_case(
        op.Digitals(assets=3), nnlci_digital.Parameters(effort="paper")
    )
    barrier = nnlci_barrier.build_case(
        op.HestonBarriers(), nnlci_barrier.Parameters(effort="paper")
    )
    with threadpool_limits(1):
        tables = {"digital": table(digital, 10), "barrier": table(barrier, 64)}
    store("nnlci", tables, "torch")
