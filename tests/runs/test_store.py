"""The run store, and sweeps that write to it."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import optionpde as op
from optionpde.book.registry import get_chapter
from optionpde.pinn.settings import VARIANTS
from optionpde.runs import provenance
from optionpde.runs.pinn_job import PinnJob
from optionpde.runs.store import Store
from optionpde.runs.sweep import run_sweep

REPLAYS = Store(Path(__file__).parent / "replays")
TINY = op.Pinn(
    rounds=2, adam_steps=10, lbfgs_steps=10, fixed_points=60, movable_points=20, candidates=500,
    dtype="float64",
)  # fmt: skip
RUN = PinnJob(op.examples.cev(), TINY)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("example", ["black_scholes", "barles_soner", "cev", "heston"])
def test_training_has_not_changed_without_a_new_version(example, variant):
    """Refreshing only adds runs under new keys, so it cannot paper over a change."""
    run = PinnJob(getattr(op.examples, example)(), TINY.replace(variant=variant, width=8))
    fresh = op.solve(run.problem, run.method)
    if os.environ.get("OPTIONPDE_CHECK") == "refresh":
        run_sweep([run], REPLAYS)
    stored = REPLAYS.get(run)
    assert stored is not None, "no replay is stored for this version: see the manual"
    for name in ("weights", "movable"):
        np.testing.assert_allclose(fresh.arrays[name], stored.arrays[name], atol=1e-6)


def test_the_key_holds_what_changes_the_result_and_no_more(monkeypatch):
    same = [TINY.replace(backend="torch"), TINY.replace(device="cpu"), TINY.replace(k=2)]
    same.append(TINY.replace(variant="ram-pinn", network="residual"))
    assert {PinnJob(RUN.problem, method).key for method in same} == {RUN.key}
    others = [
        PinnJob(RUN.problem, TINY.replace(seed=1)),
        PinnJob(op.examples.cev(sigma=0.3 + 1e-12), TINY),
    ]
    assert len({run.key for run in (RUN, *others)}) == 3
    monkeypatch.setattr(PinnJob, "NUMERICS", -1)
    assert PinnJob(RUN.problem, TINY).key != RUN.key


def test_a_users_function_is_never_cached(tmp_path):
    problems = [
        RUN.problem.replace(
            boundary=lambda spot, time, c=c: RUN.problem.boundary(spot, time) + c * (1 - time)
        )
        for c in (0, 5)
    ]
    low, high = run_sweep(
        [PinnJob(problem, TINY) for problem in problems], Store(tmp_path), workers=1
    )
    assert low.price(100) < high.price(100)
    assert not list(tmp_path.iterdir())


def test_a_job_that_cannot_be_pickled_runs_in_this_process(tmp_path):
    lock, process_ids = threading.Lock(), set()

    def compute_source(spot, time):
        with lock:
            process_ids.add(os.getpid())
        return 0 * spot

    jobs = [PinnJob(RUN.problem.replace(source=compute_source), TINY), RUN]
    with_source, stored = run_sweep(jobs, store := Store(tmp_path), workers=2)
    assert process_ids == {os.getpid()} and with_source.details["key"] is None
    assert with_source.price(80) == pytest.approx(stored.price(80))
    assert list(tmp_path.iterdir()) == [store.get_path(RUN)]


def test_a_users_sampler_or_callback_runs_in_a_sweep_and_is_never_stored(tmp_path):
    round_indices = []
    methods = [
        TINY.replace(sampler=lambda candidates, residuals, count, rng: np.arange(count)),
        TINY.replace(callback=lambda round_index, solution: round_indices.append(round_index)),
    ]
    jobs = [PinnJob(RUN.problem, method) for method in methods]
    assert [job.must_run_in_process for job in jobs] == [False, True]
    sampled, observed = run_sweep(jobs, Store(tmp_path), workers=1)
    assert len(round_indices) == TINY.rounds and not list(tmp_path.iterdir())
    assert sampled.price(80) != observed.price(80) == RUN.compute().price(80)


def test_a_stored_run_is_loaded_unless_fresh(tmp_path):
    store = Store(tmp_path)
    first, again, fresh = (run_sweep([RUN], store, fresh)[0] for fresh in (False, False, True))
    assert again.details == first.details != fresh.details  # their seconds differ
    assert {"seconds", "hardware", "versions", "commit", "history"} <= first.details.keys()


def test_a_run_is_stored_with_no_git_on_the_path(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.setattr(provenance, "ROOT", tmp_path)
    monkeypatch.setattr(provenance, "_read_commit", provenance._read_commit.__wrapped__)
    monkeypatch.setenv("PATH", str(tmp_path))
    run_sweep([RUN], store := Store(tmp_path / "store"), workers=1)
    assert store.get(RUN).details["commit"] is None


def test_a_damaged_record_is_named_and_retrained(tmp_path):
    store = Store(tmp_path)
    (first,) = run_sweep([RUN], store)
    store.get_path(RUN).write_bytes(store.get_path(RUN).read_bytes()[:2000])
    with pytest.warns(UserWarning, match=store.get_path(RUN).name):
        run_sweep([RUN], store)
    assert store.get(RUN).price(80) == first.price(80)


def test_a_killed_sweep_keeps_every_finished_run(tmp_path):
    command = [
        sys.executable,
        "-m",
        "optionpde",
        "train",
        "cev",
        "--effort=smoke",
        f"--store={tmp_path}",
    ]
    process = subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL)
    while len(list(tmp_path.glob("*.npz"))) < 3 and process.poll() is None:
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    kept = {path: path.read_bytes() for path in tmp_path.glob("*.npz")}
    subprocess.run(command, check=True)
    assert 3 <= len(kept) < len(list(tmp_path.glob("*.npz")))
    assert all(path.read_bytes() == contents for path, contents in kept.items())


def test_two_sweeps_at_once_leave_a_whole_store(tmp_path):
    options = ["--effort=smoke", "--fresh", f"--store={tmp_path}"]
    command = [sys.executable, "-m", "optionpde", "train", "cev", *options]
    assert [process.wait() for process in [subprocess.Popen(command) for _ in "ab"]] == [0, 0]
    cev = get_chapter("cev")
    cev.read_runs(Store(tmp_path), "smoke")  # raises if a record is missing or corrupt
    assert set(tmp_path.iterdir()) == {
        Store(tmp_path).get_path(run) for run in cev.list_jobs(effort="smoke")
    }
