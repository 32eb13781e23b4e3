"""NNLCI's rivals that the library does not have: a DeepONet, and a simulation of a whole grid."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import torch
from scipy.special import ndtri
from scipy.stats import qmc

import optionpde as op
from optionpde.nnlci.data import DataSet
from optionpde.nnlci.meshes import Mesh, states_of
from optionpde.nnlci.patches import places


def digital_by_histogram(problem: op.Problem, mesh: Mesh, paths: int, sobol: bool) -> np.ndarray:
    """A path pays at every node beyond some corner, so count the corners and add them up."""
    model, contract, time = problem.model, problem.contract, problem.maturity
    rng, sigmas = np.random.default_rng(paths), np.array(model.sigmas)[:, None]
    if sobol:
        normals = ndtri(qmc.Sobol(len(mesh), rng=rng).random(paths).T + 2.0**-31)
    else:
        normals = rng.standard_normal((len(mesh), paths))
    moves = sigmas * time**0.5 * np.linalg.cholesky(model.correlations) @ normals
    moves += (model.rate - sigmas**2 / 2) * time
    corner, shape = 0, [len(nodes) + 1 for nodes in mesh]
    for strike, nodes, move in zip(contract.strikes, mesh, moves, strict=True):
        needed = np.log(np.maximum(nodes, 1e-300) / strike)
        corner = corner * (len(nodes) + 1) + np.searchsorted(needed, -move)
    counts = np.bincount(corner, minlength=np.prod(shape)).reshape(shape)
    paying = reduce(np.cumsum, range(len(mesh)), counts)[(slice(-1),) * len(mesh)]
    return contract.cash * np.exp(-model.rate * time) * paying.ravel() / paths


def _dense(inputs: int, width: int = 48) -> torch.nn.Module:
    sizes = [inputs, width, width]
    hidden = [m for size in sizes for m in (torch.nn.Linear(size, width), torch.nn.Tanh())]
    return torch.nn.Sequential(*hidden, torch.nn.Linear(width, width))


def deeponet(data: DataSet, tuples: np.ndarray) -> Callable[[op.Problem], np.ndarray]:
    """From the parameters (branch) and a node's place (trunk) to its price, with no solve.

    It learns what is left after the spot's distance from any barrier and the training mean.
    """
    torch.manual_seed(0)
    family, (low, high) = data.family, np.array(list(data.family.ranges.values())).T

    def known(problem: op.Problem) -> np.ndarray | float:
        if not isinstance(problem.contract, op.Barrier):
            return 0.0
        return states_of(data.meshes.nodes(problem))[0] - problem.contract.level

    def scaled(values: np.ndarray) -> torch.Tensor:
        return torch.tensor(2 * (values - low) / (high - low) - 1, dtype=torch.float32)

    left = np.array([data.solved(row).target - known(family.problem(row)) for row in tuples])
    mean, size = left.mean(axis=0), left.std(axis=0).mean()
    targets, inputs = torch.tensor((left - mean) / size, dtype=torch.float32), scaled(tuples)
    where = torch.tensor(3 * places(tuple(np.add(data.meshes.cells, 1))).T, dtype=torch.float32)
    branch, trunk = _dense(len(low)), _dense(where.shape[1])
    weights = [*branch.parameters(), *trunk.parameters()]

    def loss() -> torch.Tensor:
        adam.zero_grad()
        value = (branch(inputs) @ trunk(where).T - targets).square().mean()
        value.backward()
        return value

    adam = torch.optim.Adam(weights, 2e-3)
    for _ in range(1500):
        adam.step(loss)
    torch.optim.LBFGS(
        weights, max_iter=1500, history_size=30, line_search_fn="strong_wolfe",
        tolerance_grad=0, tolerance_change=0,
    ).step(loss)  # fmt: skip
    basis = trunk(where).detach()

    @torch.no_grad()
    def prices(problem: op.Problem) -> np.ndarray:
        output = basis @ branch(scaled(np.array(family.member(problem).values)))
        return known(problem) + mean + size * output.numpy()

    return prices
