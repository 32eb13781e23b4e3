"""Sweeps on a real Dask scheduler with two worker processes, all on this machine's loopback."""

import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from local_cluster import local_cluster
from typer.testing import CliRunner

from optionpde.book.registry import get_chapter
from optionpde.cli import app
from optionpde.runs import dask_executor as cluster
from optionpde.runs.pinn_job import PinnJob
from optionpde.runs.store import Store
from optionpde.runs.sweep import run_sweep


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with local_cluster(2, tmp_path_factory.mktemp("workers")) as started:
        yield started


def test_a_worker_with_other_numerics_is_refused(pair, tmp_path, monkeypatch):
    monkeypatch.setattr(PinnJob, "NUMERICS", -1)
    with pytest.raises(ValueError, match="another version"):
        run_sweep(
            get_chapter("cev").list_jobs(effort="smoke")[:1],
            Store(tmp_path),
            scheduler=pair.address,
        )
    assert not list(tmp_path.iterdir())


def test_killing_a_worker_loses_no_run(pair, tmp_path):
    chapters, store = ["cev", "nnlci_barrier"], Store(tmp_path / "store")
    options = ["--effort=smoke", "--store=store", f"--scheduler={pair.address}"]
    command = [sys.executable, "-m", "optionpde", "train", *chapters, *options]
    client = subprocess.Popen(command, cwd=tmp_path)
    while len(list(store.directory.glob("*.npz"))) < 3 and client.poll() is None:
        time.sleep(0.002)
    pair.workers[0].kill()
    before = len(list(store.directory.glob("*.npz")))
    assert client.wait(300) == 0
    jobs = [job for name in chapters for job in get_chapter(name).list_jobs(effort="smoke")]
    assert before < len({job.key for job in jobs}) / 2
    for job, expected in zip(jobs, run_sweep(jobs, None, workers=1), strict=True):
        for name, array in expected.arrays.items():
            np.testing.assert_allclose(store.get(job).arrays[name], array, rtol=1e-5, atol=1e-9)
    assert not list(pair.folder.rglob("*.npz"))  # the store's path is relative, and theirs is empty


def test_a_sweep_says_that_it_is_waiting_when_its_last_worker_dies(tmp_path):
    with local_cluster(1, tmp_path) as started:
        options = ["--effort=smoke", "--store=store", f"--scheduler={started.address}"]
        command = [sys.executable, "-m", "optionpde", "train", "cev", *options]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as client:
            timeout = threading.Timer(60, client.kill)
            timeout.start()
            try:
                assert client.stderr.readline().startswith("0 of")
                assert client.stderr.readline().startswith("1 of")
                started.workers[0].kill()
                assert f"Waiting for a worker to join {started.address}\n" in client.stderr
            finally:
                timeout.cancel()
                client.kill()


def test_a_scheduler_that_has_gone_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 0.5)
    with local_cluster(1, tmp_path) as stopped:
        pass
    for address, words in {stopped.address: stopped.address, " ": "empty"}.items():
        options = ["--effort=smoke", f"--store={tmp_path}", f"--scheduler={address}"]
        result = CliRunner().invoke(app, ["train", "cev", *options])
        assert result.exit_code == 1 and words in result.output
