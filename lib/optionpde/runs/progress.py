"""A progress bar with the remaining time, in a terminal or in a notebook."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from optionpde.runs.executor import JobId

REPORT_INTERVAL_SECONDS = 5.0  # between reports of jobs that are not finished


@contextmanager
def _open_display() -> Iterator[Callable[[float, str], object]]:
    """Yields a function that displays the completed fraction and a line of text."""
    console = Console(stderr=True)
    if console.is_jupyter:
        from IPython.display import display

        # One output, rewritten in place and then emptied, so that nothing stays in the notebook.
        handle = display({"text/plain": ""}, raw=True, display_id=True)
        yield lambda fraction, text: handle.update(
            {"text/plain": f"{'█' * int(30 * fraction):░<30} {text}"}, raw=True
        )
        handle.update({"text/plain": ""}, raw=True)
    elif console.is_terminal:
        columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
        with Progress(*columns, console=console) as bar:
            task = bar.add_task("", total=1)
            yield lambda fraction, text: bar.update(task, completed=fraction, description=text)
    else:
        yield lambda fraction, text: print(text, file=sys.stderr, flush=True)


@contextmanager
def show_progress(
    costs: dict[JobId, float], worker_count: int
) -> Iterator[Callable[[JobId, float], None]]:
    """Yields a function to call with a job's ID and its completed fraction."""
    start_time = report_time = time.monotonic()
    job_fractions: dict[JobId, float] = {}
    with _open_display() as update_display:

        def report_progress(job_id: JobId, job_fraction: float) -> None:
            nonlocal report_time
            job_fractions[job_id], now = job_fraction, time.monotonic()
            if job_fraction < 1 and now < report_time + REPORT_INTERVAL_SECONDS:
                return
            completed_cost = sum(costs[i] * job_fractions[i] for i in job_fractions)
            fraction = completed_cost / sum(costs.values())
            finished_count = list(job_fractions.values()).count(1)
            text, report_time = f"{finished_count} of {len(costs)} runs trained", now
            if worker_count <= len(job_fractions) and finished_count < len(costs):
                remaining_seconds = (now - start_time) * (1 - fraction) / fraction
                text += f", about {timedelta(seconds=round(remaining_seconds))} left"
            update_display(fraction, text)

        update_display(0.0, f"0 of {len(costs)} runs trained")
        yield report_progress
