"""Train a corrector of one's own, and try it on tuples that it has not seen."""

import numpy as np

from optionpde.devices import check_device
from optionpde.nnlci.corrector import Corrector
from optionpde.nnlci.data import DataSet
from optionpde.nnlci.families import Family
from optionpde.nnlci.learners import Patch
from optionpde.nnlci.meshes import Meshes, states_of

USUAL_TUPLES, MOST_TUPLES = 32, 1024
LEAST_GAIN = 2


def train_corrector(
    family: Family,
    *,
    tuples: int = USUAL_TUPLES,
    meshes: Meshes | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Corrector:
    """Train our corrector against converged prices.

    It is refused unless it halves the refined mesh's error on new parameter sets.

    Parameters
    ----------
    family
        `Digitals(...)` or `HestonBarriers(...)`.
    tuples
        The number of parameter sets to train on.
    meshes
        Replaces `family.meshes`.
    seed
        Fixes the initial weights and the test sets.
    device
        `"cpu"` or `"cuda"`. The solves take most of the time, so `"auto"` is the CPU.
    """
    if not isinstance(family, Family):
        raise ValueError(f"family must be Digitals(...) or HestonBarriers(...), not {family!r}")
    if not (isinstance(tuples, int | np.integer) and 2 <= tuples <= MOST_TUPLES):
        raise ValueError(f"tuples must be a whole number from 2 to {MOST_TUPLES:,}, not {tuples!r}")
    check_device(device)
    data, learner = DataSet(family=family, meshes=meshes or family.meshes), Patch(seed=seed)
    solved = [data.solved(row) for row in family.spread_out(int(tuples))]
    corrector = learner.fit(data, solved, [], device)
    before, after = _errors(corrector, np.random.default_rng(seed))
    if not LEAST_GAIN * after <= before:
        raise ValueError(
            f"on new tuples the corrector's RMS error is {after:.2g}, against {before:.2g} without "
            "it; narrow the ranges, or give it more tuples or wider meshes"
        )
    return corrector


def _errors(corrector: Corrector, rng: np.random.Generator) -> np.ndarray:
    """Of the refined mesh and the corrector. The truth has a wider domain, so truncation shows."""
    family, meshes, squares = corrector.family, corrector.meshes, []
    wider = DataSet(family=family, meshes=meshes.replace(tops=[3 * top for top in meshes.tops]))
    for values in family.at(rng.random((8, len(family.ranges)))):
        problem = family.problem(values)
        solves = meshes.solves(problem)
        states = states_of(solves.coarse_mesh)
        used = (states <= np.array(family.bounds)[:, 1:]).all(axis=0)
        wanted = wider.truth(problem)(states[:, used]) - solves.refined[used]
        squares.append(np.square([wanted, wanted - corrector.correction(solves)[used]]).mean(1))
    return np.sqrt(np.mean(squares, axis=0))
