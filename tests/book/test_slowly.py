"""What `make check-full` adds: planted faults, quick chapters, and an installed wheel."""

import json
import os
import shutil
import subprocess
import sys

import pytest

FAULTS = {
    "black_scholes": (
        "models/black_scholes.py",
        "[(rate - q) * spot",
        "[-(rate - q) * spot",
    ),
    "barles_soner": (
        "models/barles_soner.py",
        "term * (1 + x), 1 + 2 * x",
        "term * (1 + x / 2), 1 + x",
    ),
    "cev": ("pinn/collocation.py", "self.corners[axis, side]", "self.corners[axis, 1]"),
    "heston": ("models/heston.py", "mixed = self.rho", "mixed = -self.rho"),
    "heston_family": ("heston_family/points.py", "kappa=kappa,", "kappa=1.01 * kappa,"),
    "precision": ("gauss_newton/implied_variance.py", "w - 2 * x.value", "w + 2 * x.value"),
    "nnlci_digital": ("nnlci/patches.py", "(2 * t - 1, -4 * t,", "(2 * t - 1, 4 * t,"),
    "nnlci_barrier": ("nnlci/meshes.py", "(rough.values, finer)", "(rough.values, finer, 1)"),
    "reference_solvers": (
        "models/heston.py",
        "(self.theta - variance)]",
        "(1.01 * self.theta - variance)]",
    ),
}


@pytest.mark.parametrize("chapter", FAULTS)
def test_each_fault_has_its_source_text(chapter, root):
    """Not slow, so that a refactoring cannot orphan a fault unnoticed."""
    name, correct_text, _ = FAULTS[chapter]
    assert correct_text in (root / "lib" / "optionpde" / name).read_text()


@pytest.mark.slow
@pytest.mark.parametrize("chapter", FAULTS)
def test_a_planted_fault_fails_the_nbval_check(chapter, root, tmp_path):
    for directory in ("lib", "notebooks", "book"):
        shutil.copytree(root / directory, tmp_path / directory)
    name, correct_text, faulty_text = FAULTS[chapter]
    path = tmp_path / "lib" / "optionpde" / name
    assert correct_text in path.read_text()
    path.write_text(path.read_text().replace(correct_text, faulty_text))
    command = ["pytest", "--nbval-lax", "--nbval-current-env", f"notebooks/{chapter}.ipynb"]
    result = subprocess.run(
        [sys.executable, "-m", *command], cwd=tmp_path, capture_output=True, text=True,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "lib")}, check=False,
    )  # fmt: skip
    assert result.returncode == 1
    assert f"{chapter}'s numbers have changed" in result.stdout


def run_quick_chapter(arguments, directory):
    chapter, *values = arguments.split()
    command = [sys.executable, "-m", "optionpde", "run", chapter, *(f"--set={v}" for v in values)]
    subprocess.run([*command, f"--out={directory}"], check=True)
    return json.loads((directory / f"{chapter}.json").read_text())["results"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "black_scholes sigma=0.4",
        "barles_soner strikes=3750,5000,6250 cost=0.002",
        "cev beta=0.5 strike=5000",
        "heston rho=-0.7 xi=0.6 strike=5000",
    ],
)
def test_a_quick_chapter_with_other_parameters(arguments, tmp_path):
    errors = run_quick_chapter(arguments, tmp_path)["relative_l2"]
    print(arguments, errors)
    assert max(errors.values()) < 1e-2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "trial"),
    [
        ("nnlci_digital sigma=0.2,0.3 strike=5000 cash=1", "Three assets, published"),
        ("nnlci_barrier xi=0.1,0.4 strike=50 barrier=42", "Barrier, converged"),
    ],
)
def test_a_quick_corrector_with_other_ranges(arguments, trial, tmp_path):
    errors = run_quick_chapter(arguments, tmp_path)["rmse"][trial]
    print(arguments, errors)
    assert errors["patch own"]["all nodes"] < errors["refined"]["all nodes"] / 10


@pytest.mark.slow
def test_a_quick_family_calibrates_to_another_market(tmp_path):
    results = run_quick_chapter(
        "heston_family xi=0.8 rho=-0.4 strike=5000 kind=put seed=7", tmp_path
    )
    assert results["rms_basis_points"]["core ranges"] < 1
    fits = results["calibration"]
    assert fits["network"]["misfit"] == pytest.approx(fits["fourier"]["misfit"], rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_works_in_any_directory_and_stays_untouched(source, root, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    pip, url = tmp_path / "env/bin/pip", f"git+{root.as_uri()}"
    if source == "wheel":
        subprocess.run([pip, "wheel", "-q", "--no-deps", "-w", tmp_path, root], check=True)
        url = next(tmp_path.glob("*.whl")).as_uri()
    pinned = "-c", root / "constraints.txt"
    subprocess.run([pip, "install", "-q", *pinned, f"optionpde[book] @ {url}"], check=True)
    (package,) = tmp_path.glob("env/lib/*/site-packages/optionpde")

    def list_modification_times():
        return {path: path.stat().st_mtime_ns for path in package.rglob("*")}

    before, directory = list_modification_times(), tmp_path / "a folder with spaces"
    directory.mkdir()
    download = "_build/html/_sources/notebooks/cev.ipynb"
    for arguments in (
        "optionpde run cev --set effort=smoke",
        "optionpde book",
        f"papermill {download} mine.ipynb -p effort smoke -p sigma 40%",
    ):
        path = {"PATH": f"{pip.parent}{os.pathsep}{os.environ['PATH']}"}
        subprocess.run(arguments.split(), cwd=directory, env=os.environ | path, check=True)
    assert (directory / "optionpde-runs" / "cev.html").exists()
    assert "Our verdict" in (directory / "_build/html/notebooks/findings.html").read_text()
    assert list_modification_times() == before
