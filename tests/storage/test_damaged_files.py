"""A damaged file is named as damaged, and the store trains its run again."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import optionpde as op
from optionpde import archive
from optionpde.book.registry import get_chapter
from optionpde.heston_family.training import Settings
from optionpde.runs.gauss_newton_job import SMOKE_SETTINGS, GaussNewtonJob
from optionpde.runs.heston_family_job import HestonFamilyJob
from optionpde.runs.store import Store
from optionpde.runs.sweep import run_sweep
from optionpde.sources import RESULTS

SAMPLES = Path(__file__).parent / "format-1"
MODEL, CALL = op.BlackScholes(0.03, 0.25), op.Call(100, 1)
KNOCK_IN = op.Problem(MODEL, op.Barrier(CALL, "down-and-in", 90))


def set_last_element_to_nan(array):
    damaged = array.astype(float)
    damaged.flat[-1] = np.nan
    return damaged


ARRAY_DAMAGE = {
    "last axis shortened": lambda array: array[..., :-1],
    "first axis shortened": lambda array: array[:-1],
    "extra axis": lambda array: array[None],
    "NaN": set_last_element_to_nan,
    "removed": None,
}


def write_damaged_copy(source, target, name, damage):
    header, arrays = archive.read(source)
    array = arrays.pop(name)
    archive.write(target, header, arrays | ({name: damage(array)} if damage else {}))


def assert_damaged(path):
    with pytest.raises(archive.DamagedFile, match=f"{re.escape(str(path))} is damaged"):
        op.load(path)


@pytest.fixture(scope="module")
def files_by_kind(tmp_path_factory):
    directory = tmp_path_factory.mktemp("solutions")
    solutions = {
        "exact": op.solve(KNOCK_IN),
        "knock-in": op.solve(KNOCK_IN, op.FiniteDifference(nodes=41)),
        "nnlci": op.solve(op.Problem(MODEL, op.Digital(100, 1)), op.Nnlci()),
    }
    for kind, solution in solutions.items():
        solution.save(directory / f"{kind}.npz")
    files = {path.stem: path for path in (*SAMPLES.glob("*.npz"), *directory.iterdir())}
    return files | {"family": min(RESULTS.glob("hestonfamily-*.npz"))}


def test_no_flipped_bit_changes_the_contents_unnoticed(files_by_kind, tmp_path):
    """Some bits, such as those of a timestamp, carry no content."""
    data, path = files_by_kind["exact"].read_bytes(), tmp_path / "flipped.npz"
    expected, detected_count = archive.read(files_by_kind["exact"]), 0
    path.touch()
    for index in range(8 * len(data)):
        flipped = bytearray(data)
        flipped[index // 8] ^= 1 << index % 8
        with path.open("r+b") as file:  # in place: truncating thousands of times is slow
            file.write(flipped)
        try:
            actual = archive.read(path)
        except archive.DamagedFile:
            detected_count += 1
        else:
            np.testing.assert_equal(tuple(actual), tuple(expected))
    assert detected_count > 4 * len(data)


def test_every_truncation_is_detected(files_by_kind, tmp_path):
    path = files_by_kind["exact"].copy(tmp_path / "truncated.npz")
    for length in reversed(range(path.stat().st_size)):
        os.truncate(path, length)
        assert_damaged(path)


@pytest.mark.parametrize("damage", ARRAY_DAMAGE)
@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("exact", ["bounds", "touched.bounds"]),
        ("finite-difference-american", ["prices 0", "spot 0"]),
        ("knock-in", ["prices 0", "touched.prices 0"]),
        ("nnlci", ["refined", "correction", "spot"]),
        ("pinn-example-1", ["weights", "frame"]),
        ("gauss-newton", ["weights 0", "scaling 0"]),
        ("corrector", ["weights"]),
        ("family", ["weights", "scaling"]),
    ],
)
def test_a_damaged_array_is_detected(kind, names, damage, files_by_kind, tmp_path):
    for name in names:
        path = tmp_path / f"{name}.npz"
        write_damaged_copy(files_by_kind[kind], path, name, ARRAY_DAMAGE[damage])
        assert_damaged(path)


def test_a_corrector_that_lacks_the_weights_of_one_input_is_detected(tmp_path):
    width = op.load(SAMPLES / "corrector.npz").width
    path = tmp_path / "corrector.npz"
    write_damaged_copy(SAMPLES / "corrector.npz", path, "weights", lambda array: array[:-width])
    assert_damaged(path)


def test_a_diverged_run_is_not_damaged(tmp_path):
    header, arrays = archive.read(SAMPLES / "pinn-example-1.npz")
    header["details"]["history"][-1]["loss"] = None
    archive.write(tmp_path / "run.npz", header, arrays | {"weights": arrays["weights"] * np.nan})
    with pytest.raises(ValueError, match="diverged"):
        op.load(tmp_path / "run.npz").price(0.5)


def list_jobs(kind):
    """Smoke jobs, of which the last is of this kind and depends on the others."""
    if kind == "gaussnewton":
        return [GaussNewtonJob(op.examples.cev(), op.GaussNewtonPinn(**SMOKE_SETTINGS))]
    if kind == "hestonfamily":
        return [HestonFamilyJob(Settings(rounds=1, points=64, width=2))]
    jobs = get_chapter("cev" if kind == "cev" else "nnlci_digital").list_jobs(effort="smoke")
    job = min((job for job in jobs if job.file_prefix == kind), key=lambda job: job.cost)
    return [*job.dependencies, job]


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("cev", "weights"),
        ("gaussnewton", "weights 0"),
        ("hestonfamily", "weights"),
        ("nnlcifit", "weights"),
        ("nnlciscore", "squares"),
        ("nnlciprobe", "squares"),
    ],
)
def test_the_store_names_and_retrains_a_damaged_record(kind, name, tmp_path):
    jobs, store = list_jobs(kind), Store(tmp_path / "store")
    run_sweep(jobs, store, workers=1)
    path = store.get_path(jobs[-1])
    original = path.copy(tmp_path / "original.npz")
    for damage in ARRAY_DAMAGE.values():
        write_damaged_copy(original, path, name, damage)
        with pytest.warns(UserWarning, match=f"{path.name} is damaged"):
            assert store.get(jobs[-1]) is None
    with pytest.warns(UserWarning, match="trained again"):
        run_sweep(jobs, store, workers=1)
    np.testing.assert_allclose(archive.read(path).arrays[name], archive.read(original).arrays[name])


def test_a_record_under_another_jobs_name_is_damaged(tmp_path):
    first, second = get_chapter("cev").list_jobs(effort="paper")[:2]
    Store(RESULTS).get_path(first).copy(Store(tmp_path).get_path(second))
    with pytest.warns(UserWarning, match="its key is not"):
        assert Store(tmp_path).get(second) is None


def test_a_newer_format_is_not_reported_as_damage(tmp_path):
    archive.write(tmp_path / "newer.npz", {"format": archive.FORMAT + 1}, {})
    with pytest.raises(ValueError, match="needs a newer optionpde"):
        op.load(tmp_path / "newer.npz")


def test_a_save_error_names_the_path_and_leaves_no_file(tmp_path):
    solution = op.solve(KNOCK_IN)
    with pytest.raises(FileNotFoundError, match=r"missing/a\.npz: the directory .* does not exist"):
        solution.save(tmp_path / "missing" / "a.npz")
    (tmp_path / "directory").mkdir()
    with pytest.raises(IsADirectoryError, match=f": '{re.escape(str(tmp_path))}/directory'$"):
        solution.save(tmp_path / "directory")
    assert list(tmp_path.rglob("*")) == [tmp_path / "directory"]
