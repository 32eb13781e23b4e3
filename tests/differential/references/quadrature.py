"""Composite Gauss–Legendre rules."""

from functools import cache

import numpy as np

compute_legendre_rule = cache(np.polynomial.legendre.leggauss)


def make_rule(edges, level):
    """Nodes and weights for the panels between `edges`, which are sorted along the last axis."""
    nodes, weights = compute_legendre_rule((10, 14)[level])
    edges = np.sort(edges, axis=-1)[..., None]
    half_widths = np.diff(edges, axis=-2) / 2
    shape = (*edges.shape[:-2], -1)
    return (
        (edges[..., :-1, :] + half_widths * (1 + nodes)).reshape(shape),
        (half_widths * weights).reshape(shape),
    )


def join_edges(low, high, *groups):
    """One row for each spot: `low`, `high` and the edges in `groups`, clipped to that interval."""
    groups = [np.atleast_2d(group) for group in (low, high, *groups)]
    row_count = max(len(group) for group in groups)
    columns = [np.broadcast_to(group, (row_count, group.shape[1])) for group in groups]
    return np.hstack(columns).clip(low, high)


def compute_normal_pdf(z):
    return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
