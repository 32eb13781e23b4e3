"""QuantLib's engines. Time is rescaled to a maturity of one year, so no date is rounded."""

from types import SimpleNamespace

import numpy as np
import QuantLib as ql
import quantlib_peers as peers

import optionpde as op

from .american import BlackScholesAmerican
from .heston import HestonEuropean


def make_unit_option(claim):
    """The adapters read the terms from the library's contracts, which compute nothing here."""
    return (op.Put if claim.pieces[0][3] < 0 else op.Call)(claim.strike, 1)


class QuantLibAmerican(BlackScholesAmerican):
    """Level 1 is `QdFpAmericanEngine` at high precision, and level 0 the base class.

    The two agree to 1e-7 of the strike. Gamma beside the boundary agrees to 0.4% of its peak.
    """

    def compute_prices(self, spots, time, level):
        if level == 0:
            return super().compute_prices(spots, time, 1)
        scale = self.maturity - time
        model = SimpleNamespace(
            rate=self.rate * scale, sigma=self.sigma * scale**0.5, dividend=self.dividend * scale
        )
        contract = op.American(make_unit_option(self.claim))
        return np.array([peers.american(model, contract, spot) for spot in spots[0]])

    def compute_quantity(self, quantity, spots, time, level, point_count=5):
        return super().compute_quantity(quantity, spots, time, level, point_count)


class QuantLibHestonMesh(HestonEuropean):
    """A knock-out (with `terms`) or an American, from three meshes and Richardson extrapolation.

    The American engine projects after each step, which is of first order in time, so its steps
    grow as the square of the refinement. A payoff that jumps at the barrier also converges at first
    order; the error estimate is then about equal to the error, and most such draws are rejected.
    """

    def __init__(self, claim, terms, *parameters):
        super().__init__(claim, *parameters)
        self.terms, self.prices = terms, {}

    def compute_boundary(self, time):
        return self.terms and self.terms.level

    def compute_mesh_price(self, spot, time, refinement):
        if self.terms and not self.terms.is_alive(spot):
            return self.terms.rebate
        if (key := (spot, time, refinement)) not in self.prices:
            scale = self.maturity - time
            scaled = {name: getattr(self, name) * scale for name in ("kappa", "theta", "xi")}
            rates = {"rate": float(self.rate(0)) * scale, "dividend": self.dividend * scale}
            model = SimpleNamespace(**scaled, **rates, rho=self.rho)
            process = peers.heston(model, spot, self.variance * scale)
            option, scheme = make_unit_option(self.claim), ql.FdmSchemeDesc.ModifiedCraigSneyd()
            nodes = 60 * refinement, 24 * refinement
            if self.terms:
                contract = op.Barrier(option, self.terms.kind, self.terms.level, self.terms.rebate)
                engine = ql.FdHestonBarrierEngine(process, 24 * refinement, *nodes, 0, scheme)
            else:
                contract = op.American(option)
                engine = ql.FdHestonVanillaEngine(process, 16 * refinement**2, *nodes, 0, scheme)
            self.prices[key] = peers.price(contract, engine)
        return self.prices[key]

    def compute_prices(self, spots, time, level):
        coarse, fine = (
            np.array([self.compute_mesh_price(spot, time, refinement) for spot in spots[0]])
            for refinement in (2**level, 2 ** (level + 1))
        )
        return (4 * fine - coarse) / 3
