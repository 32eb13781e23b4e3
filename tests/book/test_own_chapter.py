"""A user's chapter outside the checkout, through the real command line, and a new book chapter."""

import json
import subprocess
import sys

import jupytext
import nbformat
import papermill
import pytest
from typer.testing import CliRunner

from optionpde.book import registry
from optionpde.book.typed_values import read_assignments
from optionpde.cli import app

SOURCE = """\
# %% tags=["parameters"]
sigma = 0.25  # volatility
count = 3
title = "Default"
is_american = False
strikes = [90, 100.5]
names = ("A", "B")
spot = None
T = 1.0
K = 100.0
k = 2.0

# %%
from sibling_module import FACTOR

print("value", FACTOR * sigma, title, open("data.txt").read())
"""


def run_command(directory, *arguments):
    command = [sys.executable, "-m", "optionpde", *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def source_path(tmp_path):
    (directory := tmp_path / "my chapters").mkdir()
    (directory / "sibling_module.py").write_text("FACTOR = 10")
    (directory / "data.txt").write_text("from a file")
    (directory / "Idea.py").write_text(SOURCE)
    return directory / "Idea.py"


def test_a_new_chapter_runs_with_other_parameters(tmp_path):
    assert run_command(tmp_path, "new", "007").returncode == 0
    source = (tmp_path / "007.py").read_text()
    (tmp_path / "values.yml").write_text("effort: Smoke\nsigma: 0.9\nseed_count: 1\n")
    options = "--parameters", "values.yml", "--set", "sigma=40%", "--out", "."
    result = run_command(tmp_path, "run", "007.py", *options)
    assert result.returncode == 0, result.stderr
    record = json.loads((tmp_path / "007.json").read_text())
    assert record["parameters"] == {"effort": "smoke", "sigma": 0.4, "seed_count": 1}
    baseline, own = record["results"]["relative_l2"].values()
    assert 0 < own < 1 and own != baseline
    page = (tmp_path / "007.html").read_text()
    assert "<title>007</title>" in page and "<table" in page and "data:image/png" in page
    assert (tmp_path / "007.py").read_text() == source


def test_a_notebook_with_no_results_cell_uses_its_sibling_files(source_path, tmp_path):
    jupytext.write(jupytext.read(source_path), path := source_path.with_suffix(".ipynb"))
    result = run_command(
        tmp_path, "run", path, "--set=sigma=50%", "--set=K=90", "--set=title=010 Mixed"
    )
    assert result.returncode == 0, result.stderr
    executed_path = tmp_path / "optionpde-runs" / "Idea.ipynb"
    (output,) = nbformat.read(executed_path, 4).cells[-1].outputs
    assert output.text == "value 5.0 010 Mixed from a file\n"
    record = json.loads(executed_path.with_suffix(".json").read_text())
    assert (record["parameters"]["count"], record["results"]) == (3, {})
    reused = registry.resolve_chapter(str(executed_path)).build_parameters(count="4")
    assert (reused.sigma, reused.count, reused.K, reused.k) == (0.5, 4, 90, 2)


@pytest.mark.slow
def test_plain_papermill_validates_by_the_defaults_types(tmp_path):
    parameters_cell = SOURCE.partition("\n\n")[0]
    text = f"""{parameters_cell}

# %%
from optionpde.book.notebook import read_parameters

print(read_parameters(None, globals()).sigma)
"""
    jupytext.write(jupytext.reads(text, "py:percent"), path := tmp_path / "idea.ipynb")
    options = {"kernel_name": "python3", "language": "python", "progress_bar": False}
    notebook = papermill.execute_notebook(path, None, {"sigma": "40%"}, **options)
    assert notebook.cells[-1].outputs[0].text == "0.4\n"
    with pytest.raises(papermill.PapermillExecutionError, match="did you mean 'sigma'"):
        papermill.execute_notebook(path, None, {"sgima": 0.4}, **options)


def test_run_never_overwrites_its_source(source_path):
    jupytext.write(jupytext.read(source_path), path := source_path.with_suffix(".ipynb"))
    original = path.read_bytes()
    result = invoke("run", path, "--out", path.parent / ".." / path.parent.name)
    assert result.exit_code == 1 and "would overwrite the source" in result.stderr
    assert path.read_bytes() == original


@pytest.mark.slow
def test_a_failing_cell_is_shown_and_nothing_is_written(source_path, tmp_path):
    source_path.write_text("# %%\nratio = 1 / 0\n")
    result = invoke("run", source_path, "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert "ratio = 1 / 0" in result.stderr and "ZeroDivisionError" in result.stderr
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("SIGMA=5 %", 0.05),
        ("count=1e3", 1000),
        ("title=007", "007"),
        ("is_american=True", True),
        ("strikes=80, 95.5", (80, 95.5)),
        ("names=PINN, rad", ("PINN", "rad")),
        ("spot=1e2", 100),
        ("t=2", 2),
        ("spot=Data/Spots.csv", "Data/Spots.csv"),
    ],
)
def test_a_parameter_has_the_type_of_its_default(source_path, assignment, expected):
    chapter = registry.resolve_chapter(str(source_path))
    (name,) = values = read_assignments([assignment], chapter.parameter_class.model_fields)
    parameters = chapter.build_parameters(**values)
    assert getattr(parameters, name) == expected


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("sgima=0.3", "did you mean 'sigma'"),
        ("effort=smoke", "there is no parameter 'effort'"),
        ("sigma=0,3", "comma is ambiguous"),
        ("sigma=high", "sigma: must be a valid number"),
        ("count=2.5", "count: must be a valid integer"),
        ("count=10.000", "thousands separator"),
        ("is_american=perhaps", "is_american"),
    ],
)
def test_an_invalid_parameter_is_refused_before_execution(source_path, assignment, cause, tmp_path):
    result = invoke("run", source_path, "--set", assignment, "--out", tmp_path / "out")
    assert result.exit_code == 1 and cause in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("Idea", "already exists"), ("../up", "no directory"), ("", "NAME"), ("numpy", "shadow")],
)
def test_new_refuses_a_name_and_changes_nothing(source_path, name, cause, monkeypatch):
    monkeypatch.chdir(source_path.parent)
    original = {path: path.read_bytes() for path in source_path.parent.iterdir()}
    result = invoke("new", name)
    assert result.exit_code == 1 and cause in result.stderr
    assert {path: path.read_bytes() for path in source_path.parent.iterdir()} == original


@pytest.mark.parametrize("name", ["1e3", "None", 'My "idea" {name}'])
def test_new_keeps_the_name_as_text(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert invoke("new", name).exit_code == 0
    cells = jupytext.read(tmp_path / f"{name}.py").cells
    assert cells[0].source.startswith(f"# {name}\n")
    assert name in compile(cells[-1].source, "last cell", "exec").co_consts


def test_a_notebook_and_a_toc_line_make_a_chapter(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks" / "idea.py").write_text(f"# %% [markdown]\n# # An idea\n\n{SOURCE}")
    (tmp_path / "_toc.yml").write_text("chapters:\n- file: book/manual\n- file: notebooks/idea\n")
    monkeypatch.setattr(registry, "NOTEBOOKS", tmp_path / "notebooks")
    monkeypatch.setattr(registry, "TOC_PATH", tmp_path / "_toc.yml")
    assert invoke("list").stdout == "idea  An idea\n"
    assert invoke("list", "idea").stdout.splitlines()[0].split() == [
        "sigma",
        "=",
        "0.25",
        "volatility",
    ]
    assert invoke("train", "--store", tmp_path).stdout.startswith("0 runs are stored")
    assert invoke("compare", tmp_path).exit_code == 0
