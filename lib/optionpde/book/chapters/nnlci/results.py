"""The experiments' results, as DataFrames of numbers."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import optionpde as op
from optionpde.book.chapters.nnlci import scores
from optionpde.book.chapters.nnlci.cases import OWN_NETWORKS, Case
from optionpde.completion import completed
from optionpde.nnlci.data import REGIONS, DataSet, Solved
from optionpde.nnlci.forms import FORMS
from optionpde.nnlci.meshes import REFINED
from optionpde.runs.nnlci_jobs import DERIVATIVES, METHOD_NAMES
from optionpde.runs.plans import Plan, Runs


def tabulate_mean_squares(runs: Runs) -> pd.DataFrame:
    """A row for each case, experiment, method, training set, test problem, seed and region.

    `test_problem` and `seed` count from zero. A method with no network has the training set "".
    """
    parts = {}
    for experiment in scores.list_experiments(runs):
        for network, squares in scores.read_mean_squares(runs, experiment).items():
            index = pd.MultiIndex.from_product([*map(range, squares.shape[:2]), REGIONS])
            parts[*experiment, *network] = pd.Series(squares.ravel(), index)
    names = ["case", "experiment", "method", "training", "test_problem", "seed", "region"]
    joined = pd.concat(parts, names=names)
    index = joined.index  # as categories, the labels of a million rows take little time and memory
    columns = {
        name: level[codes] if level.dtype == int else pd.Categorical.from_codes(codes, level)
        for name, level, codes in zip(names, index.levels, index.codes, strict=True)
    }
    return pd.DataFrame(columns | {"mean_square": joined.to_numpy()})


def summarize_errors(mean_squares: pd.DataFrame, *groups: str) -> pd.DataFrame:
    """A row for each case, experiment, region, further column in `groups`, method and training set.

    `seed_rmses` lists each seed's RMSE over the test problems, `rmse` is their median, and
    `factor` is the refined mesh's RMSE over that.
    """
    setting = ["case", "experiment", "region", *groups]
    keys = [*setting, "method", "training"]
    by_seed = mean_squares.groupby([*keys, "seed"], sort=False).mean_square.mean() ** 0.5
    rows = by_seed.groupby(keys, sort=False).agg(rmse="median", seed_rmses=list).reset_index()
    rows = rows.astype(dict.fromkeys(keys, str))
    refined = rows.query("method == 'refined'").set_index(setting).rmse.rename("refined_rmse")
    return rows.join(refined, on=setting).eval("factor = refined_rmse / rmse")


def summarize_outside(mean_squares: pd.DataFrame, case: Case) -> pd.DataFrame:
    """`summarize_errors` of the experiment "outside" on all nodes, by `group` of test problems."""
    rows = mean_squares.query("experiment == 'outside' and region == 'all nodes'")
    groups = np.repeat(list(case.outside_sets), case.budget.outside_count)
    return summarize_errors(rows.assign(group=groups[rows.test_problem]), "group")


def tabulate_set_errors(mean_squares: pd.DataFrame, case: Case, experiment: str) -> pd.DataFrame:
    """The first seed's RMSE on all nodes, by test problem and method. Networks trained on "own"."""
    rows = mean_squares[(mean_squares.case == case.name) & (mean_squares.experiment == experiment)]
    rows = rows.query("seed == 0 and region == 'all nodes' and training in ['', 'own']")
    table = rows.pivot(index="test_problem", columns="method", values="mean_square")
    return table[["refined", "richardson", "conditioned", "patch"]] ** 0.5


def tabulate_probes(runs: Runs) -> pd.DataFrame:
    """The RMS error between the nodes, with a row for each (case, method)."""
    tables = {
        label[0]: pd.DataFrame(
            scores.read_probe_errors(runs, label[0]), METHOD_NAMES, list(DERIVATIVES)
        )
        for label in runs
        if label[1:] == ("probe",)
    }
    return pd.concat(tables)


def count_scalings(runs: Runs) -> pd.Series:
    """How many of the published experiments' conditioned fits chose each scaling."""
    fits = [*seeds for label, seeds in runs.items() if label[1:3] == ("published", "conditioned")]
    return pd.Series([record.corrector.form for record in fits]).value_counts()


def _read_log_inputs(solved: Sequence[Solved]) -> tuple[np.ndarray, np.ndarray]:
    """The log inputs and the exact correction, at the nodes where the two solves differ."""
    inputs = np.hstack([FORMS["difference"].read(one.solves) for one in solved])
    corrections = np.concatenate([one.target - one.solves.refined for one in solved])
    is_used = np.abs(inputs[1]) > 1e-3 * np.sqrt(np.mean(inputs[1] ** 2))
    logs = np.log(np.abs(inputs[:, is_used]) + 1e-300)
    return (logs + 1e3 * (inputs[:, is_used] < 0)).T, corrections[is_used]  # signs never match


def tabulate_collisions(cases: Sequence[Case], tolerance: float) -> pd.DataFrame:
    """Pairs of nodes, from different test problems, whose inputs agree to the relative `tolerance`.

    For each case: their count, their RMS correction, and the least RMS error that the inputs allow.
    """
    rows = {}
    for case in cases:
        data = case.build_data_set()
        solved = [data.solved(values) for values in case.held_out_sets[1][:64]]
        (inputs, corrections), (queries, others) = map(
            _read_log_inputs, (solved[::2], solved[1::2])
        )
        distances, nearest = KDTree(inputs).query(queries, p=np.inf, distance_upper_bound=tolerance)
        is_paired = np.isfinite(distances)
        differences = (others[is_paired] - corrections[nearest[is_paired]]) / 2**0.5
        squares = np.square([others[is_paired], differences])
        rows[case.name] = is_paired.sum(), *np.sqrt(squares.sum(axis=1) / max(is_paired.sum(), 1))
    return pd.DataFrame.from_dict(rows, "index", columns=["pairs", "correction", "disagreement"])


def tabulate_node_errors(plan: Plan, runs: Runs, case: Case, experiment: str) -> pd.DataFrame:
    """Each method's error on the central problem, with a row for each coarse node."""
    job: Any = plan[case.name, experiment][0]
    solves, target = job.data.solved(case.family.member(case.central_problem).values)
    weight = scores.compute_richardson_weights(runs, (case.name, experiment))[0]
    corrections = {"refined": 0.0, "richardson": weight * solves.gap}
    for method, training in OWN_NETWORKS:
        corrector = runs[case.name, experiment, method, training][0].corrector
        corrections[method] = corrector.correction(solves)
    nodes = pd.MultiIndex.from_product(solves.coarse_mesh, names=case.central_problem.model.states)
    return pd.DataFrame(
        {name: solves.refined - target + c for name, c in corrections.items()}, nodes
    )


def compute_greeks(runs: Runs, case: Case, state: dict[str, Any]) -> pd.DataFrame:
    """The central problem's price and Greeks today at `state`, in the first asset, by method."""
    problem, corrector = case.central_problem, runs[case.name, "probe", "patch", "own"][0].corrector
    meshes, asset_count = corrector.meshes, problem.model.assets
    if asset_count > 1:
        state = state | {"spot": [state["spot"]] * asset_count}
    refined = op.FiniteDifference(
        nodes=[REFINED * n + 1 for n in meshes.cells], steps=REFINED * meshes.steps
    )
    reference = DataSet(family=corrector.family, meshes=meshes).truth(problem)
    surfaces = {
        "reference": partial(completed, problem, lambda points, axes: reference(points[:-1], axes)),
        "FiniteDifference, refined mesh": op.solve(problem, refined, state).surface,
        "Nnlci": op.solve(problem, op.Nnlci(corrector), state).surface.corrected,
    }
    point = np.hstack([*state.values(), 0.0])[:, None]
    derivatives = DERIVATIVES | {"theta": (len(point) - 1,)}
    rows = [
        [surface(point, axes)[0] for axes in derivatives.values()] for surface in surfaces.values()
    ]
    return pd.DataFrame(rows, list(surfaces), list(derivatives))


def collect_results(
    errors: pd.DataFrame, probes: pd.DataFrame, greeks: pd.DataFrame
) -> dict[str, Any]:
    """What a chapter publishes, from `summarize_errors`, `tabulate_probes` and `compute_greeks`."""
    rmse: dict[str, Any] = {}
    for row in errors.query("method not in ['richardson', 'reference mesh']").itertuples():
        network = " ".join([row.method, *row.training.split()[-1:]])
        by_network = rmse.setdefault(f"{row.case}, {row.experiment}", {})
        by_network.setdefault(network, {})[row.region] = row.rmse
    between_nodes = {case: probes.loc[case].to_dict("index") for case in probes.index.unique(0)}
    return {"prices": greeks.to_dict("index"), "rmse": rmse, "rmse_between_nodes": between_nodes}
