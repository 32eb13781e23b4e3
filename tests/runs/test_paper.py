"""The stored runs, against the chapters' plans."""

import warnings

from optionpde.book.registry import list_chapters
from optionpde.runs.store import Store
from optionpde.sources import RESULTS


def test_the_store_holds_the_books_runs_and_no_others():
    store = Store(RESULTS)
    jobs = [job for chapter in list_chapters() for job in chapter.list_jobs(effort="paper")]
    with warnings.catch_warnings(action="error"):
        assert all(store.get(job) for job in jobs)
    expected_paths = {store.get_path(job) for job in jobs}
    assert set(RESULTS.glob("*.npz")) == expected_paths
    assert sum(path.stat().st_size for path in expected_paths) < 25e6
