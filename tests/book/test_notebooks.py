"""The notebooks and pages as they are committed."""

import json
import re

import jupytext
import nbformat
import pytest

import optionpde
from optionpde.book import checks
from optionpde.book.execute import read_results
from optionpde.book.registry import get_chapter, list_chapters
from optionpde.sources import NOTEBOOKS, ROOT

CHAPTER_NAMES = [chapter.name for chapter in list_chapters()]


def read_executed(chapter):
    return nbformat.read(NOTEBOOKS / f"{chapter}.ipynb", 4)


def test_every_notebook_is_a_chapter_in_the_book():
    assert {path.stem for path in NOTEBOOKS.glob("*.ipynb")} == set(CHAPTER_NAMES)
    assert {path.stem for path in NOTEBOOKS.glob("*.py")} == {*CHAPTER_NAMES, "conftest"}


@pytest.mark.parametrize("chapter", CHAPTER_NAMES)
def test_the_pair_agrees(chapter):
    script, notebook = (
        [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in half.cells]
        for half in (get_chapter(chapter).read_notebook(), read_executed(chapter))
    )
    assert script == notebook, "run `make notebooks`"
    # Jupyter refuses to open a notebook that is newer than its script and converts to other text.
    converted = jupytext.writes(read_executed(chapter), "py:percent")
    _, _, cells = (NOTEBOOKS / f"{chapter}.py").read_text("utf-8").partition("# %%")
    assert converted.partition("# %%")[2] == cells, "run `make notebooks`"


@pytest.mark.parametrize("chapter", CHAPTER_NAMES)
def test_no_chapter_shows_a_warning(chapter):
    outputs = [
        output for cell in read_executed(chapter).cells for output in cell.get("outputs", [])
    ]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]


@pytest.mark.parametrize("chapter", CHAPTER_NAMES)
def test_the_parameters_cell_has_the_chapters_defaults(chapter):
    (cell,) = (
        c
        for c in get_chapter(chapter).read_notebook().cells
        if "parameters" in c.metadata.get("tags", [])
    )
    values, parameter_class = {}, get_chapter(chapter).parameter_class
    exec(cell.source, {}, values)
    assert values.keys() == parameter_class.model_fields.keys()
    assert parameter_class(**values) == parameter_class()


@pytest.mark.parametrize("chapter", CHAPTER_NAMES)
def test_a_chapter_with_reference_numbers_has_published_its_results(chapter):
    has_reference = (NOTEBOOKS / "checks" / f"{chapter}.json").exists()
    assert (read_results(read_executed(chapter)) is not None) == has_reference


def test_every_figure_and_table_of_the_paper_is_shown():
    records = filter(None, (read_results(read_executed(name)) for name in CHAPTER_NAMES))
    assert {record["parameters"]["effort"] for record in records} == {"paper"}
    text = "".join(json.dumps(read_executed(name)) for name in CHAPTER_NAMES)
    text += (ROOT / "book" / "method.md").read_text()
    shown = set(re.findall(r"he paper's ((?:Figure|Table) \d+)[,.]", text))
    assert shown == {f"Figure {n}" for n in range(1, 13)} | {f"Table {n}" for n in range(2, 9)}


def test_a_check_notices_one_part_in_ten_thousand():
    record = json.loads((NOTEBOOKS / "checks" / "cev.json").read_text())
    checks.compare("cev", record)
    record["results"]["relative_l2"]["pinn"] *= 1.0001
    with pytest.raises(AssertionError, match="relative_l2/pinn"):
        checks.compare("cev", record)


def test_the_interface_page_has_every_public_name():
    text = (ROOT / "book" / "interface.md").read_text()
    assert set(re.findall(r"^.. auto\w+:: (?:optionpde\.)?(\w+)", text, re.M)) == {
        *optionpde.__all__
    }
