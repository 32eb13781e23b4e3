"""A user's model is priced correctly, or refused by name."""

import math

import numpy as np
import pytest
from scipy.stats import norm

import optionpde as op

CALL = op.Call(100, 1)


class ShortRate(op.Model):
    """Black–Scholes with an independent Vasicek rate, stored with `offset` added."""

    volatility: float
    offset: float = 0.0

    @property
    def states(self):
        return ("spot", "variance")

    def usual_state(self, spots):
        return [*spots, self.rate + self.offset]

    def discount(self, state, time):
        return state[1] - self.offset

    def drift(self, state, time):
        rate = self.discount(state, time)
        return [rate * state[0], 0.5 * (self.rate - rate)]

    def diffusion(self, state, time):
        return [[(0.2 * state[0]) ** 2, 0.0], [0.0, self.volatility**2]]


class Bachelier(op.Model):
    sigma: float

    def drift(self, state, time):
        return [0.0]

    def diffusion(self, state, time):
        return [[self.sigma**2]]


@pytest.mark.parametrize(
    "method", [op.FiniteDifference(), op.MonteCarlo(), op.Pinn(), op.GaussNewtonPinn()]
)
def test_a_variable_that_can_go_negative_is_refused(method):
    with pytest.raises(ValueError, match=r"ShortRate: variance can go negative.*shift"):
        op.price(ShortRate(0.01, 0.03), op.Call(100, 5), 100, 0.01, method=method)
    with pytest.raises(ValueError, match=r"spot can go negative.*absorbed_at_zero"):
        op.price(Bachelier(0, 60), op.Put(100, 1), 100, method=method)


def test_a_shifted_short_rate_gives_the_vasicek_price():
    model, maturity = ShortRate(0.01, 0.03, 0.25), 5
    duration = (1 - np.exp(-0.5 * maturity)) / 0.5
    rate_variance = (0.03 / 0.5) ** 2 * (maturity - duration - 0.25 * duration**2)
    equivalent = op.BlackScholes(
        0.01 - rate_variance / 2 / maturity, np.sqrt(0.04 + rate_variance / maturity)
    )
    call = op.Call(100, maturity)
    expected = op.price(equivalent, call, 100)
    assert op.price(model, call, 100, 0.26) == pytest.approx(expected, abs=2e-3)
    simulated = op.solve(op.Problem(model, call), op.MonteCarlo(1 << 14, sobol=True))
    assert (
        abs(simulated.price(100, 0.26) - expected) < 4 * simulated.standard_error(100, 0.26) < 0.3
    )


def test_a_normal_spot_is_answered_only_far_from_zero():
    solution = op.solve(op.Problem(Bachelier(0, 15), CALL))
    assert solution.price(100) == pytest.approx(15 * norm.pdf(0), abs=5e-4)
    with pytest.raises(ValueError, match=r"from 30, zero is 2\.0 standard deviations away"):
        solution.price([30, 100])


def test_a_normal_spot_may_be_stopped_by_absorption_or_a_barrier():
    class Absorbed(Bachelier):
        absorbed_at_zero = True

    expected = op.price(op.CEV(0, 60, 0), CALL, 100)
    assert op.price(Absorbed(0, 60), CALL, 100) == pytest.approx(expected, abs=5e-4)
    knock_out = op.Barrier(op.Call(80, 1), "down-and-out", 80)
    assert op.price(Bachelier(0, 60), knock_out, 100) == pytest.approx(20, abs=5e-4)


def test_another_state_name_works_with_a_domain():
    class Renamed(ShortRate):
        @property
        def states(self):
            return ("spot", "short_rate")

    solution = op.solve(op.Problem(Renamed(0.03, 0), CALL, op.Domain(spot=(80, 120))))
    expected = op.price(op.BlackScholes(0.03, 0.2), CALL, 100)
    assert solution.price(100, short_rate=0.03) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "function", "cause"),
    [
        ("states", property(lambda self: ("variance", "spot")), "begins with 'spot'"),
        ("states", property(lambda self: ("spot", "time")), "must not include 'time'"),
        ("usual_state", op.Model.usual_state, "one value for each"),
        ("usual_state", lambda self, spots: [*spots, np.log(0.04)], "variance = -3.2"),
        ("drift", lambda self, state, time: [0 * state[0]], "drift must return a list of 2"),
        ("drift", lambda self, state, time: 0 * state[0], "drift must return a list of 2"),
        ("diffusion", lambda self, state, time: list(state), "a 2 × 2 nested list"),
        ("diffusion", lambda self, state, time: [[1, 0], [0.5, 1]], "symmetric"),
        ("diffusion", lambda self, state, time: [[1, 2], [2, 1]], "semidefinite"),
        ("discount", lambda self, state, time: [0.03], "discount must return one value"),
        ("discount", lambda self, state, time: np.sqrt(0.5 - time), "NaN or infinite"),
        ("discount", lambda self, state, time: 0.02 if time < 0.5 else 0.04, "elementwise"),
        ("discount", lambda self, state, time: math.exp(-time), "elementwise"),
        ("discount", lambda self, state, time: 0.04 * np.max(time), "differ from those"),
        ("bends", property(lambda self: (np.nan,)), "bends must be finite"),
        ("feedback", lambda self, term, remaining: (2 * term, 2), "nonlinear = True"),
    ],
)
def test_a_malformed_model_is_refused(name, function, cause):
    malformed = type(ShortRate)("Malformed", (ShortRate,), {name: function, "__module__": __name__})
    with pytest.raises(ValueError, match=f"Malformed: .*{cause}"):
        op.Problem(malformed(0.03, 0.001), CALL)
