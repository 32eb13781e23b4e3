"""One look for every figure, one name and colour for each method, and how numbers are written."""

import math
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

NAMES = {
    "reference": "Reference",
    "pinn": "PINN", "ram-pinn": "RAM-PINN", "wam-pinn": "WAM-PINN", "am-pirn": "AM-PIRN",
    "gauss-newton": "Gauss–Newton",
    "rar": "RAR", "rad": "RAD", "rar-d": "RAR-D",
    "skips alone": "Residual network, fixed points", "one block": "AM-PIRN, one block",
    "black_scholes": "Black–Scholes", "barles_soner": "Barles–Soner",
    "cev": "CEV", "heston": "Heston",
}  # fmt: skip

# Okabe and Ito's palette, which colour-blind readers can tell apart, with a marker for each colour.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
MARKERS = "os^Dv<P"
_ORDER = ("pinn", "ram-pinn", "wam-pinn", "am-pirn", "gauss-newton")

mpl.rcParams.update({
    "font.size": 9, "axes.titlesize": 10, "axes.spines.top": False, "axes.spines.right": False,
    "legend.frameon": False, "lines.markersize": 4, "grid.alpha": 0.3,
})  # fmt: skip


def get_display_name(key: str) -> str:
    return NAMES.get(key, key)


def get_line_style(which: str | int) -> dict[str, Any]:
    """The colour and marker of a method, or of the nth curve."""
    index = _ORDER.index(which) if isinstance(which, str) else which
    return {"color": PALETTE[index], "marker": MARKERS[index]}


def create_figure(height: float, width: float = 8.6) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def format_scientific(value: float) -> str:
    """Two digits, as in 1.3e-4. A score is infinite only for a run that diverged."""
    if math.isinf(value):
        return "diverged"
    mantissa, exponent = f"{value:.1e}".split("e")
    return f"{mantissa}e{int(exponent)}" if value else "0"


def format_factor(value: float) -> str:
    if value < 0.1:
        return f"{value:.2g}×"
    if value >= 1e4:
        return f"{float(f'{value:.2g}'):,.0f}×"
    return f"{value:,.0f}×" if value >= 20 else f"{value:.1f}×" if value >= 2 else f"{value:.2f}×"


def format_duration(seconds: float) -> str:
    if seconds >= 7200:
        unit, length = ("days", 86400) if seconds >= 172800 else ("hours", 3600)
        return f"{float(f'{seconds / length:.2g}'):,g} {unit}"
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def format_list(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
