"""Black–Scholes on two or three assets, and the digitals that `Nnlci` corrects."""

import numpy as np

from ..references.multi_asset import MultiAssetDigital, PowerExchange
from ..sampling import choose, draw_log_uniform, draw_time, draw_uniform, round_digits
from .base import Scenario


def draw_market(rng, asset_count):
    """The arguments of `MultiAsset`."""

    def draw_each(draw, *bounds):
        return tuple(draw(rng, *bounds) for _ in range(asset_count))

    loadings = tuple(choose(rng, [1, 1, -1]) * a for a in draw_each(draw_uniform, 0.1, 0.97))
    return (
        draw_each(draw_uniform, 60, 140),
        draw_log_uniform(rng, 0.02, 5),
        draw_uniform(rng, -0.02, 0.1),
        draw_each(draw_log_uniform, 0.08, 0.6),
        draw_each(draw_uniform, 0, 0.05),
        loadings,
    )


def make_scenario(rng, market, contract, size, reference, time):
    strikes, maturity, rate, sigmas, dividends, loadings = market
    correlation = [
        [1.0 if i == j else round_digits(a * b, 10) for j, b in enumerate(loadings)]
        for i, a in enumerate(loadings)
    ]
    model = f"op.BlackScholes{(rate, sigmas, dividends, correlation)}"
    moves = rng.normal(0.3, 0.8, len(sigmas)).clip(-2, 2) * sigmas * (maturity - time) ** 0.5
    spots = np.array([[round_digits(spot, 7)] for spot in strikes * np.exp(moves)])
    return Scenario(model, contract, size, reference, spots, time, {})


def draw_digital(rng, asset_counts=(2, 3)):
    market = draw_market(rng, choose(rng, asset_counts))
    contract, time = f"op.Digital{market[:2]}", draw_time(rng, market[1])
    return make_scenario(rng, market, contract, 1.0, MultiAssetDigital(*market), time)


def draw_payoff(rng, asset_counts=(2, 3)):
    """An exchange option or a call on the geometric mean; half give no `strikes`."""
    count = choose(rng, asset_counts)
    strikes, maturity, *_ = market = draw_market(rng, count)
    ratios = [f"{name} / {strike}" for name, strike in zip("xyz", strikes, strict=False)]
    mean = f"({' * '.join(ratios)}) ** (1 / {count}) - 1"
    text, powers, size = choose(
        rng,
        [
            (f"{ratios[0]} - {ratios[1]}", ([1, 0, 0][:count], [0, 1, 0][:count]), 1.5),
            (mean, ([1 / count] * count, [0] * count), 1.0),
        ],
    )
    hint = choose(rng, ["", f", {tuple((strike,) for strike in strikes)}"])
    function = f"lambda {', '.join('xyz'[:count])}: np.maximum({text}, 0)"
    contract, time = f"op.Payoff({function}, {maturity}{hint})", draw_time(rng, maturity)
    return make_scenario(rng, market, contract, size, PowerExchange(*powers, *market), time)


def draw_nnlci_digital(rng):
    """Within the ranges of the shipped correctors."""
    count = choose(rng, [1, 1, 2, 2, 3])
    sigmas, loadings = (
        tuple(draw_uniform(rng, *bounds) for _ in range(count))
        for bounds in ((0.15, 0.4), (0.32, 0.83))
    )
    market = (100.0,) * count, 1.0, draw_uniform(rng, 0.01, 0.05), sigmas, (0.0,) * count, loadings
    return make_scenario(rng, market, f"op.Digital{market[:2]}", 1.0, MultiAssetDigital(*market), 0)
