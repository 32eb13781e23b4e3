"""The stored errors of the experiments, as arrays. `runs` has the labels of `cases`' plans."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from optionpde.nnlci.data import REGIONS
from optionpde.runs.nnlci_jobs import MOMENTS
from optionpde.runs.plans import Errors, Label, Plan, Runs


def list_experiments(runs: Runs | Plan) -> list[Label]:
    """The (case, experiment) of each experiment that is scored at the nodes."""
    return [label for label in runs if len(label) == 2 and label[1] != "probe"]


def get_test_sets(jobs: Sequence[Any]) -> np.ndarray:
    """The parameter sets, one a row, that an experiment's `jobs` score."""
    return np.concatenate([job.parameter_sets for job in jobs])


def _get_fits(runs: Runs, experiment: Label) -> Runs:
    return {label[2:]: fits for label, fits in runs.items() if label[:-2] == experiment}


def _join_squares(runs: Runs, experiment: Label) -> np.ndarray:
    return np.concatenate([record.arrays["squares"] for record in runs[experiment]], dtype=float)


def compute_richardson_weights(runs: Runs, experiment: Label) -> np.ndarray:
    """For each region, the best weight on the test problems, which favours this baseline."""
    _, cross_moment, squared_difference = _join_squares(runs, experiment).sum(axis=0)[:3]
    return cross_moment / np.maximum(squared_difference, np.finfo(float).tiny)


def read_mean_squares(runs: Runs, experiment: Label) -> dict[Label, np.ndarray]:
    """By (method, training set), mean squared errors with axes (test problem, seed, region)."""
    fits = _get_fits(runs, experiment)
    sizes = [1] * len(MOMENTS) + [len(seeds) for seeds in fits.values()]
    refined, cross_moment, squared_difference, reference, *corrected = np.split(
        _join_squares(runs, experiment), np.cumsum(sizes)[:-1], axis=1
    )
    weights = compute_richardson_weights(runs, experiment)
    richardson = refined - 2 * weights * cross_moment + weights**2 * squared_difference
    baselines = {("refined", ""): refined, ("richardson", ""): np.maximum(richardson, 0)}
    if reference.any():  # only a score `with_reference` solves that mesh
        baselines["reference mesh", ""] = reference
    return baselines | dict(zip(fits, corrected, strict=True))


def read_probe_errors(runs: Runs, case_name: str) -> np.ndarray:
    """RMS errors between the nodes, by `METHOD_NAMES` and `DERIVATIVES`."""
    return np.sqrt(_join_squares(runs, (case_name, "probe")).mean(axis=0))


def compute_rms_errors(runs: Runs) -> Errors:
    """Each network's RMSE on all nodes by seed, and each probe's RMS price error."""
    errors: Errors = {}
    for experiment in list_experiments(runs):
        squares = read_mean_squares(runs, experiment)
        for network in _get_fits(runs, experiment):
            all_nodes = squares[network][..., REGIONS.index("all nodes")]
            errors[*experiment, *network] = np.sqrt(all_nodes.mean(axis=0)).tolist()
    probes = [label for label in runs if label[1:] == ("probe",)]
    return errors | {label: [read_probe_errors(runs, label[0])[-1, 0]] for label in probes}


def verify_scores(plan: Plan, runs: Runs, sample_count: int = 2) -> int:
    """Score `sample_count` test problems of each experiment again, from the stored weights.

    Raises unless they agree with the stored errors, and returns how many were scored.
    """
    experiments = list_experiments(plan)
    for experiment in experiments:
        jobs: Any = plan[experiment]
        test_sets = get_test_sets(jobs)
        rows = np.linspace(0, len(test_sets) - 1, sample_count).astype(int)
        fitted = [record for seeds in _get_fits(runs, experiment).values() for record in seeds]
        actual = replace(jobs[0], parameter_sets=test_sets[rows]).compute(*fitted).arrays["squares"]
        stored = _join_squares(runs, experiment)[rows]
        if not np.allclose(actual, stored, rtol=1e-2, atol=1e-6 * actual[:, 0].max()):
            raise ValueError("stored NNLCI errors differ from recomputed ones; train with --fresh")
    return sample_count * len(experiments)
