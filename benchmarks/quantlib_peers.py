"""QuantLib's prices for our models and contracts. The tests use these as outside truth too."""

from typing import Any

import QuantLib as ql

import optionpde as op

TODAY, DAYS = ql.Date(4, 1, 2027), ql.Actual365Fixed()
ql.Settings.instance().evaluationDate = TODAY


def curve(rate: float) -> Any:
    return ql.YieldTermStructureHandle(ql.FlatForward(TODAY, rate, DAYS))


def instrument(contract: Any) -> Any:
    """Maturities must be whole days."""
    option = getattr(contract, "option", contract)
    expiry = TODAY + round(365 * option.maturity)
    payoff = ql.PlainVanillaPayoff(getattr(ql.Option, type(option).__name__), option.strike)
    if isinstance(contract, op.American):
        return ql.VanillaOption(payoff, ql.AmericanExercise(TODAY, expiry))
    if isinstance(contract, op.Barrier):
        kind = getattr(ql.Barrier, contract.kind.title().replace("-And-", ""))
        terms = contract.level, contract.rebate, payoff, ql.EuropeanExercise(expiry)
        return ql.BarrierOption(kind, *terms)
    return ql.VanillaOption(payoff, ql.EuropeanExercise(expiry))


def price(contract: Any, engine: Any) -> float:
    option = instrument(contract)
    option.setPricingEngine(engine)
    return option.NPV()


def black_scholes(model: Any, spot: float) -> Any:
    volatility = ql.BlackConstantVol(TODAY, ql.NullCalendar(), model.sigma, DAYS)
    curves = curve(model.dividend), curve(model.rate), ql.BlackVolTermStructureHandle(volatility)
    return ql.BlackScholesMertonProcess(ql.QuoteHandle(ql.SimpleQuote(spot)), *curves)


def heston(model: Any, spot: Any, variance: float) -> Any:
    quote = ql.QuoteHandle(spot if isinstance(spot, ql.SimpleQuote) else ql.SimpleQuote(spot))
    market = curve(model.rate), curve(model.dividend), quote, variance
    return ql.HestonModel(ql.HestonProcess(*market, model.kappa, model.theta, model.xi, model.rho))


def cev(model: Any, spot: float) -> tuple:
    """The first arguments of QuantLib's CEV engines, which know no drift."""
    assert model.rate == model.dividend
    return spot, model.sigma, model.beta / 2, curve(model.rate)


def on_mesh(model: Any, contract: Any, state: dict, nodes: tuple[int, ...], steps: int) -> float:
    """By finite differences: Modified Craig–Sneyd for Heston, and otherwise Crank–Nicolson."""
    if isinstance(model, op.Heston):
        scheme = ql.FdmSchemeDesc.ModifiedCraigSneyd()
        engine_class = ql.FdHestonBarrierEngine if contract.barrier else ql.FdHestonVanillaEngine
        engine = engine_class(heston(model, **state), steps, *nodes, 0, scheme)
    elif isinstance(model, op.CEV):
        engine = ql.FdCEVVanillaEngine(*cev(model, **state), steps, *nodes, 2)
    else:
        engine = ql.FdBlackScholesVanillaEngine(black_scholes(model, **state), steps, *nodes, 2)
    return price(contract, engine)


def american(model: Any, contract: Any, spot: float, scheme: str = "highPrecision") -> float:
    """By Andersen, Lake and Offengenden's integral equation, which needs no mesh."""
    iteration = getattr(ql.QdFpAmericanEngine, f"{scheme}Scheme")()
    return price(contract, ql.QdFpAmericanEngine(black_scholes(model, spot), iteration))
