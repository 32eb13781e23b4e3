"""An output that a later cell fills, so that a page can open with its computed finding."""

from collections.abc import Iterator
from contextlib import contextmanager

from IPython.display import display
from IPython.utils.capture import capture_output


class Placeholder:
    """Reserves an empty output in the cell that creates it."""

    def __init__(self) -> None:
        self._handle = display({"text/plain": ""}, raw=True, display_id=True)

    @contextmanager
    def fill(self) -> Iterator[None]:
        """Redirect the one output that the `with` block displays to the placeholder."""
        with capture_output(stdout=False, stderr=False) as captured:
            yield
        (output,) = captured.outputs
        self._handle.update(output.data, metadata=output.metadata, raw=True)
