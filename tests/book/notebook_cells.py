"""Execute some of a chapter's cells in the test's own process."""

from optionpde.book.registry import get_chapter


def get_code_cells(chapter):
    cells = get_chapter(chapter).read_notebook().cells
    return [cell.source for cell in cells if cell.cell_type == "code"]


def find_cell(cells, text):
    (index,) = (index for index, cell in enumerate(cells) if text in cell)
    return index


def execute_cells(cells, namespace):
    for cell in cells:
        exec(cell, namespace)
    return namespace


def execute_until_plan(chapter, **values):
    """The notebook's variables just before it loads its runs."""
    parameters_cell, *cells = get_code_cells(chapter)
    namespace = execute_cells([parameters_cell], {}) | values
    return execute_cells(cells[: find_cell(cells, "runs = load_runs(")], namespace)


def get_keys(plan):
    return {label: [job.key for job in jobs] for label, jobs in plan.items()}
