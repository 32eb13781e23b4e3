"""The alternating-direction time schemes, each as its coefficients and its order.

With A = A₀ + A₁ + … split into the mixed terms and one part for each axis, and S the product of the
line solves (I − θ Δt Aⱼ)⁻¹, every scheme but `splitting` first finds the increment D = S Δt A U.
Douglas stops there. The others solve again for  Δt A U + Δt (mixed·A₀ + along·ΣAⱼ) D − carried·D,
and add that and carried·D to U. The values of θ are those that in 't Hout and Welfert (2009) and
in 't Hout and Mishra (2013) show to be stable at any step and any correlation.
"""

from functools import cache
from typing import Literal, NamedTuple

SchemeName = Literal[
    "splitting", "douglas", "craig-sneyd", "modified-craig-sneyd", "hundsdorfer-verwer"
]


class Scheme(NamedTuple):
    order: int
    theta: float
    stages: int  # none for splitting, which is U ← S (I + Δt A₀) U
    mixed: float = 0.0
    along: float = 0.0
    carried: float = 0.0


SPLITTING = Scheme(order=1, theta=1.0, stages=0)


@cache
def scheme(name: SchemeName, dimensions: int) -> Scheme:
    theta = 1 / 3 if dimensions < 3 else 6 / 13
    return {
        "splitting": SPLITTING,
        # In one dimension Douglas is Crank–Nicolson. In more, its mixed terms are first order.
        "douglas": Scheme(2 if dimensions == 1 else 1, 1 / 2 if dimensions < 3 else 2 / 3, 1),
        "craig-sneyd": Scheme(2, 1 / 2, 2, mixed=1 / 2),
        "modified-craig-sneyd": Scheme(2, theta, 2, mixed=1 / 2, along=1 / 2 - theta),
        "hundsdorfer-verwer": Scheme(
            2, 1 / 2 + 3**0.5 / 6, 2, mixed=1 / 2, along=1 / 2, carried=1.0
        ),
    }[name]
