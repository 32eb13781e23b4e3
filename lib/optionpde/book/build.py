"""`optionpde book`: execute every chapter at the paper's budget, and build the HTML."""

import hashlib
import shutil
import sys
from pathlib import Path

import nbformat
from joblib import Parallel, delayed
from nbformat import NotebookNode

import optionpde
from optionpde.archive import replacing
from optionpde.book import web
from optionpde.book.execute import execute_chapter, read_results, set_kernel_environment
from optionpde.book.registry import Chapter, list_chapters
from optionpde.models import local_volatility
from optionpde.runs.store import Store, get_default_store
from optionpde.runs.sweep import run_sweep
from optionpde.sources import RESULTS, ROOT


def _list_code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    cells = (cell for cell in notebook.cells if cell.cell_type == "code")
    return [cell for cell in cells if "injected-parameters" not in cell.metadata.get("tags", [])]


def _compute_fingerprint(directories: list[Path]) -> str:
    """A digest of everything outside a notebook that its outputs depend on."""
    digest = hashlib.sha256()
    for directory in directories:
        for path in sorted(directory.rglob("*")):
            if path.suffix in (".py", ".npz", ".json"):
                digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()


def copy_outputs(chapter: Chapter, executed: NotebookNode) -> NotebookNode:
    """The chapter as it is written now, with the outputs of an execution of the same code."""
    notebook = chapter.read_notebook()
    for cell, executed_cell in zip(
        _list_code_cells(notebook), _list_code_cells(executed), strict=True
    ):
        cell.outputs, cell.execution_count = executed_cell.outputs, executed_cell.execution_count
    notebook.metadata["language_info"] = executed.metadata["language_info"]
    read_results(notebook)  # raises if a cell was not executed
    return notebook


def _stage_chapter(
    chapter: Chapter, directory: Path, fingerprint: str, variables: dict[str, str]
) -> None:
    """Execute `chapter` into `directory`, unless only its prose changed since the last build."""
    path = directory / f"{chapter.name}.ipynb"
    code = [cell.source for cell in _list_code_cells(chapter.read_notebook())]
    key = hashlib.sha256(repr([fingerprint, code]).encode()).hexdigest()
    executed = nbformat.read(path, 4) if path.exists() else None
    if executed is None or executed.metadata.get("optionpde_key") != key:
        print(f"Executing {chapter.name}", file=sys.stderr, flush=True)
        with set_kernel_environment(**variables):
            executed = execute_chapter(chapter, chapter.select_known_values(effort="paper"))
    notebook = copy_outputs(chapter, executed)
    notebook.metadata["optionpde_key"] = key
    if notebook != executed:
        with replacing(path) as partial:
            nbformat.write(notebook, partial)


def build_book(output_directory: Path, fresh: bool) -> Path:
    """Return the front page. With `fresh`, every run is first retrained, into `runs`."""
    output_directory = output_directory.resolve()
    staged = output_directory / "executed"
    (staged / "notebooks").mkdir(parents=True, exist_ok=True)
    store = Store(output_directory / "runs") if fresh else get_default_store()
    chapters = list_chapters()
    run_sweep([*chapter.list_jobs(effort="paper") for chapter in chapters], store, fresh)

    variables = {"OPTIONPDE_STORE": str(store.directory)} if fresh else {}
    inputs = [
        Path(optionpde.__file__).parent,
        RESULTS,
        *([] if store.read_only_directories else [store.directory]),
    ]
    fingerprint = _compute_fingerprint(inputs)
    # Last first, since the later chapters take the longest.
    Parallel(-1, batch_size=1)(
        delayed(_stage_chapter)(chapter, staged / "notebooks", fingerprint, variables)
        for chapter in reversed(chapters)
    )
    skipped = shutil.ignore_patterns(RESULTS.name)
    shutil.copytree(ROOT / "book", staged / "book", ignore=skipped, dirs_exist_ok=True)
    for name in ("_config.yml", "_toc.yml"):
        shutil.copy2(ROOT / name, staged)
    shutil.copy2(local_volatility.__file__, staged / "book")  # the manual's worked example
    (staged / "book" / "static" / web.SCRIPT).write_text(web.build_script(), encoding="utf-8")

    from jupyter_book.sphinx import build_sphinx

    overrides = {"external_toc_path": str(staged / "_toc.yml"), "latex_individualpages": False}
    status = build_sphinx(
        staged, output_directory / "html", doctreedir=output_directory / "doctrees",
        path_config=str(staged / "_config.yml"), confoverrides=overrides, noconfig=True,
        warningiserror=True, keep_going=True, quiet=True,
    )  # fmt: skip
    if status:
        raise ValueError(f"the book did not build cleanly ({status}); see the messages above")
    return output_directory / "html" / "index.html"
