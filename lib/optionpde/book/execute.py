"""Execute one chapter with papermill."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from optionpde.book.checks import RESULTS_TYPE
from optionpde.book.registry import Chapter

_ANSI_COLOR = re.compile(r"\x1b\[[\d;]*m")
_INPUT_ERRORS = ("ValueError", "ToleranceNotMetError")


class _CurrentInterpreterManager(AsyncKernelManager):
    """With no kernel directories to search, Jupyter starts the interpreter that is running now."""

    def __init__(self, **options: Any) -> None:
        specs = KernelSpecManager(kernel_dirs=[])
        super().__init__(**options, kernel_spec_manager=specs, transport_encryption="auto")


@contextmanager
def set_kernel_environment(**variables: str) -> Iterator[None]:
    original = os.environ.copy()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(original)


def execute_chapter(chapter: Chapter, values: Mapping[str, object]) -> NotebookNode:
    """The chapter with `values` injected, and with its outputs. Its source file is not changed.

    A user's chapter runs in its own directory, so that it can import and read the files there.
    """
    logging.getLogger("papermill").setLevel(logging.ERROR)
    with TemporaryDirectory() as directory:
        nbformat.write(chapter.read_notebook(), path := Path(directory, "chapter.ipynb"))
        try:
            notebook = papermill.execute_notebook(
                path, None, dict(values), progress_bar=False, record_timing=False,
                cwd=directory if chapter.is_in_book else chapter.source_path.parent,
                kernel_manager_class=_CurrentInterpreterManager,
                kernel_name="python3", language="python",
                extra_arguments=["--log-level=CRITICAL"],  # shutting down can log an interrupt
            )  # fmt: skip
        except papermill.PapermillExecutionError as error:
            if chapter.is_in_book and error.ename in _INPUT_ERRORS:
                raise ValueError(error.evalue) from None
            traceback = _ANSI_COLOR.sub("", "\n".join(error.traceback))
            raise ValueError(f"{chapter.source_path.name} failed:\n{traceback}") from None
        except DeadKernelError:
            raise OSError(f"the kernel exited while executing {chapter.source_path.name}") from None
    for node in (notebook, *notebook.cells):  # papermill's metadata has local paths and times
        node.metadata.pop("papermill", None)
    return nbformat.from_dict(notebook)


def read_results(notebook: NotebookNode) -> dict[str, Any] | None:
    """The record that `publish_results` left in an executed notebook, or None if it left none."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]
    if any(cell.execution_count is None for cell in cells):
        raise ValueError("the notebook has no results: it was not executed to its end")
    bundles = [output.get("data", {}) for cell in cells for output in cell.outputs]
    return next((dict(data[RESULTS_TYPE]) for data in bundles[::-1] if RESULTS_TYPE in data), None)
