"""How `make` creates and fills `.venv`."""

import shutil
import subprocess
import sys

import pytest

from optionpde.sources import ROOT


@pytest.fixture
def checkout(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def run_make(checkout, *arguments):
    command = ["make", f"PYTHON={sys.executable}", *arguments]
    return subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=False)


def write_stub_environment(checkout):
    """A `.venv` whose programs succeed, and whose pip logs its last argument."""
    (directory := checkout / ".venv" / "bin").mkdir(parents=True)
    (directory / "python").symlink_to(sys.executable)
    scripts = {
        "pip": 'for last; do :; done; echo "$last" >> pip.log',
        "optionpde": "",
        "pytest": "",
    }
    for name, script in scripts.items():
        (directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (directory / name).chmod(0o755)


@pytest.mark.parametrize(
    ("targets", "expected"),
    [(["book", "book", "test", "book"], [".[book]", ".[dev]"]), (["test", "book"], [".[dev]"])],
)
def test_each_target_installs_only_the_extra_that_it_lacks(targets, expected, checkout):
    write_stub_environment(checkout)
    assert {run_make(checkout, target).returncode for target in targets} == {0}
    assert (checkout / "pip.log").read_text().split() == expected


def test_an_older_python_creates_no_environment(checkout):
    (checkout / ".python-version").write_text("3.99\n")
    result = run_make(checkout, "book")
    assert result.returncode != 0 and "needs 3.99 or later. Run make with PYTHON" in result.stderr
    assert not (checkout / ".venv").exists()


def test_an_environment_of_an_older_python_is_named(checkout):
    write_stub_environment(checkout)
    (checkout / ".python-version").write_text("3.99\n")
    result = run_make(checkout, "book")
    assert result.returncode != 0 and "Delete .venv" in result.stderr
    assert not (checkout / "pip.log").exists()
