"""Richardson extrapolation."""

from typing import Any


def extrapolate(coarse: Any, fine: Any, order: int = 2) -> Any:
    """Cancel the leading error of a method of this `order`, given results at steps h and h/2."""
    return fine + (fine - coarse) / (2**order - 1)
