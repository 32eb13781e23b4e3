# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Precision
#
# The paper's errors are too large to trade on. This chapter keeps its adaptive collocation points,
# and changes the optimiser and what the network is asked to learn.

# %% tags=["parameters", "hide-input"]
# Parameters: edit them here, or set them with papermill or `optionpde run`.
# The market and the option are those of the section "Your own problem".
rate = 0.03  # risk-free rate, per year
kappa = 2.0  # speed of mean reversion of the variance
theta = 0.06  # long-run variance
xi = 0.7  # volatility of variance
rho = -0.7  # correlation of spot and variance
dividend = 0.0  # dividend yield, per year
kind = "call"  # call or put
strike = 100.0  # the option's strike
maturity = 1.0  # years to maturity
spot = None  # spot at which prices are shown; by default the strike
variance = None  # variance at which prices are shown; by default theta
seed = 0  # the first seed
device = "auto"  # auto, cpu or cuda
effort = "quick"  # smoke, quick or paper; the book itself is made at paper

# %% tags=["hide-input"]
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from scipy.special import ndtr

import optionpde as op
from optionpde.book import plots, published
from optionpde.book.benchmarks import describe_benchmark, load_benchmark
from optionpde.book.chapters import precision as chapter
from optionpde.book.display import display_markdown, glue_markdown, show_figure, show_table
from optionpde.book.notebook import load_runs, publish_results, read_parameters
from optionpde.book.placeholder import Placeholder
from optionpde.book.style import (
    create_figure,
    format_duration,
    format_factor,
    format_list,
    format_scientific,
    get_display_name,
    get_line_style,
)
from optionpde.book.tables import format_median_range
from optionpde.gauss_newton.method import has_converged
from optionpde.runs import scoring
from optionpde.runs.gauss_newton_job import build_default_method, zero_network_output

parameters = read_parameters(chapter.Parameters, globals())
finding = Placeholder()

GREEK_NAMES = {
    "price": "Price",
    "delta": "Delta",
    "gamma": "Gamma",
    "theta": "Theta",
    "variance_vega": "Variance vega",
}


def format_range(values: Iterable[float], format_value: Callable = format_scientific) -> str:
    return " to ".join(dict.fromkeys([format_value(min(values)), format_value(max(values))]))


def format_count(count: int, total: int) -> str:
    return f"all {total}" if count == total else f"{count or 'none'} of the {total}"


def format_seed_count(count: int) -> str:
    return f"{count} seed{'s' * (count > 1)}"


def format_errors(table: pd.DataFrame) -> pd.DataFrame:
    texts = table.map(format_scientific, na_action="ignore").fillna("")
    return texts.rename(columns=GREEK_NAMES)


# %% [markdown]
# ## The method
#
# ### A hard-constraint ansatz
#
# A smooth network cannot have a kink, and the paper's networks spend much of their capacity
# approximating one. Here the network $n$ sits inside an *ansatz*: a formula that meets the payoff
# and the boundary conditions whatever $n$ is, as in
# [Lagaris et al. (1998)](../book/references.md#lagaris1998) and, for American options,
# [Zhang et al. (2025)](../book/references.md#zhang2025). For a call with forward $F$ and time to
# maturity $\tau$,
#
# $$
# U = e^{-r\tau} \operatorname{Black}\bigl(F, K, \bar w \, e^{n}\bigr), \tag{1}
# $$
#
# where $\bar w$ approximates the total variance: under Heston, it is the expected integrated
# variance. So the network learns the smile, which is smooth, and it needs no boundary data.
#
# | Problem | Ansatz |
# |---|---|
# | Calls and puts under a linear model | Equation (1). A butterfly is three of them. |
# | Digitals | The normal distribution function of $d_2$, which the network moves within bounds |
# | Barriers | The trained option, less its barrier value, plus a network that vanishes there |
# | Barles–Soner | Black's formula at each strike, plus a network that is zero on every boundary |
# | Example 1 | The payoff and the boundary values, blended, plus such a network |
#
# The paper's CEV and Heston problems take their boundary values from the exact solution. We never
# read those: the network trains on states well beyond the paper's domain, and is scored inside it.
# Example 1's boundary values are part of its statement, and are used.
#
# ### Gauss–Newton training
#
# The loss is now one sum of squared residuals $R$. With $J$ their Jacobian in the weights,
# Levenberg–Marquardt solves
#
# $$
# (J^\top J + \lambda I) \, \delta = -J^\top R \tag{2}
# $$
#
# for each step $\delta$, in float64, and adds a second-order correction along it, the geodesic
# acceleration of [Transtrum and Sethna (2012)](../book/references.md#transtrum2012).
# Up to eight further corrections reuse $J$ and the factorisation, as in the chord method, with the
# Anderson acceleration of [Walker and Ni (2011)](../book/references.md#walker2011).
# For a linear equation, Gauss–Newton is the energy natural gradient of
# [Müller and Zeinhofer (2023)](../book/references.md#muller2023).
# It is affordable only because the network is small.
#
# ### The solver in one cell
#
# Take a call under CEV, whose local variance is $\sigma_\text{loc}^2 = \sigma^2 S^{\beta - 2}$, and
# let $\bar w$ be $\tau$ times its value at the strike. With $x = \log(F/K)$ and $w = \bar w e^n$,
# substituting equation (1) into the pricing equation and dividing out Black's vega leaves the
# residual
#
# $$
# R = \frac{w \, (1 + \tau n_\tau)}{\tau \, \sigma_\text{loc}^2}
# - \Bigl(1 - \frac{x n_x}{2}\Bigr)^2 - w \Bigl(\frac{n_{xx}}{2} + \frac{n_x^2}{4}\Bigr)
# + \frac{w^2 n_x^2}{16},
# $$
#
# where subscripts on $n$ are derivatives. One tanh layer gives those in closed form, and a complex
# step in each weight gives a column of $J$, exact to rounding.

# %%
cev, call = op.CEV(rate=0.03, sigma=3, beta=1), op.Call(strike=100, maturity=1)
spots = np.linspace(60, 160, 101)

# %%
width, point_count, iteration_count = 8, 300, 100
rng = np.random.default_rng(0)
x, tau = rng.uniform(-1, 1, point_count), rng.uniform(0, call.maturity, point_count)
local_variance = cev.sigma**2 * (call.strike * np.exp(x - cev.rate * tau)) ** (cev.beta - 2)
strike_variance = cev.sigma**2 * call.strike ** (cev.beta - 2)


def evaluate_network(weights: np.ndarray, x: np.ndarray, tau: np.ndarray | float) -> np.ndarray:
    """Rows of n, ∂n/∂x, ∂²n/∂x² and ∂n/∂τ."""
    a, b, bias, output = weights.reshape(4, width, 1)
    h = np.tanh(a * x + b * tau + bias)
    dh = 1 - h**2
    return (output * np.array([h, a * dh, -2 * a**2 * h * dh, b * dh])).sum(axis=1)


def compute_residuals(weights: np.ndarray) -> np.ndarray:
    n, n_x, n_xx, n_tau = evaluate_network(weights, x, tau)
    w = strike_variance * tau * np.exp(n)
    convexity = (1 - x * n_x / 2) ** 2 + w * (n_xx / 2 + n_x**2 / 4) - (w * n_x) ** 2 / 16
    return w * (1 + tau * n_tau) / (tau * local_variance) - convexity


def price_ansatz(weights: np.ndarray) -> np.ndarray:
    """Equation (1) today, at `spots`."""
    x = np.log(spots / call.strike) + cev.rate * call.maturity
    n = evaluate_network(weights, x, call.maturity)[0]
    deviation = np.sqrt(strike_variance * call.maturity * np.exp(n))
    d1 = x / deviation + deviation / 2
    return spots * (ndtr(d1) - np.exp(-x) * ndtr(d1 - deviation))


weights = np.concatenate([rng.normal(0, 0.5, 3 * width), np.zeros(width)])  # n = 0 at first
identity, damping, iterates = np.eye(len(weights)), 1.0, [weights]
for _ in range(iteration_count):
    R = compute_residuals(weights)
    J = np.array([compute_residuals(weights + 1e-20j * e).imag / 1e-20 for e in identity]).T
    for _ in range(20):  # raise λ until the step of equation (2) lowers the loss
        step = np.linalg.solve(J.T @ J + damping * identity, -J.T @ R)
        if np.linalg.norm(compute_residuals(weights + step)) < np.linalg.norm(R):
            weights, damping = weights + step, damping / 3
            break
        damping *= 2
    iterates.append(weights)

# %%
exact_prices = op.price(cev, call, spots, method=op.Exact())
library_method = op.GaussNewtonPinn(tolerance=1e-6, width=8, depth=2, points=500)
library_prices = op.price(cev, call, spots, method=library_method)
cell_errors = [
    scoring.compute_relative_error(price_ansatz(each), exact_prices) for each in iterates
]

# %% tags=["hide-input"]
figure = create_figure(3.0)
left, right = figure.subplots(1, 2)
left.semilogy(cell_errors, color=get_line_style(0)["color"])
left.set(xlabel="iteration", ylabel=plots.ERROR_LABEL)
for label, prices, color in (
    ("the cell above", price_ansatz(weights), get_line_style(0)["color"]),
    ("GaussNewtonPinn", library_prices, get_line_style("gauss-newton")["color"]),
):
    right.plot(spots, prices - exact_prices, label=label, color=color)
right.set(xlabel="spot", ylabel="error of the price today")
left.grid()
right.grid()
right.legend()
caption = f"""Errors against the CEV formula. With {len(weights)} weights, the cell goes from
    {format_scientific(cell_errors[0])} for the ansatz alone to
    {format_scientific(cell_errors[-1])}. The library stops at its tolerance."""
show_figure(figure, caption)

# %% [markdown]
# Change the width, the collocation points or the damping rule, and the figure shows the effect. The
# next cell holds the code as printed to a relative L2 distance of 2e-6 from both the library and
# the formula. Without the residual's last and smallest term, it fails. Skip or delete it if your
# edit is meant to lose accuracy.

# %%
for expected_prices in (library_prices, exact_prices):
    distance = scoring.compute_relative_error(price_ansatz(weights), expected_prices)
    assert distance < 2e-6, f"the relative L2 distance is {distance:.1e}"

# %% [markdown]
# `GaussNewtonPinn` adds depth, the step corrections, resampling, the other ansatzes and a
# stopping rule.
#
# ### An error estimate with no reference
#
# A small residual does not mean a small error, since residuals of one sign add up and those of
# alternating sign cancel. But the trained price $\hat U$ meets the payoff and the boundary
# conditions exactly, so its error solves the pricing equation with that equation's own residual $R$
# as a source. By Feynman–Kac,
#
# $$
# \hat U - U = -\,\mathbb{E} \int_t^T e^{-r(s - t)} R(X_s, s) \, ds \tag{3}
# $$
#
# along the model's paths $X$, up to any barrier. Under Barles–Soner the equation is first
# linearised about $\hat U$. A coarse simulation is enough, because it has to find only the size of
# the error.
#
# This estimate stops the training and picks the iterate, and the one that is reported comes from
# fresh paths. If it stalls at too high a level, training restarts from new weights and says so. If
# it ends too high, you get an error instead of a price.
#
# ## The experiments
#
# The solver runs with its default settings on the paper's problems, beside the paper's four methods
# and an ablation. It also solves random problems, and the Heston option that the chapter's
# parameters set. A *case* is a problem with the spots at which it is scored. Published errors and
# stored timings are for the paper's problems as printed, and do not follow an edit.

# %%
problems = {
    "Example 1": op.examples.black_scholes(),
    "Barles–Soner, true Ψ": op.examples.barles_soner(psi="exact"),
    "CEV": op.examples.cev(),
    "CEV, second convention": op.examples.cev(sigma=0.3 * 80**0.5),
    "Heston": op.examples.heston(),
}

p = parameters
model = op.Heston(p.rate, kappa=p.kappa, theta=p.theta, xi=p.xi, rho=p.rho, dividend=p.dividend)
own_problem = op.Problem(model, op.examples.vanilla(p.kind, p.strike, p.maturity))

# %%
method, budget = build_default_method(parameters), chapter.BUDGETS[parameters.effort]
misspecified_method = method.replace(volatility_factor=chapter.WRONG_VOLATILITY_FACTOR)

plan = chapter.plan_paper_problems(problems, method, parameters)
for group, cases, group_method in (
    ("own", [chapter.build_case(own_problem, **parameters.state)], method),
    ("vanillas", chapter.sample_vanillas(budget.vanilla_count, chapter.TEST_SEED), method),
    ("exotics", chapter.sample_exotics(budget.exotic_count, chapter.TEST_SEED), method),
    (
        "wrong volatility",
        chapter.build_black_scholes_exotics(budget.exotic_count),
        misspecified_method,
    ),
):
    plan |= chapter.plan_cases(group, cases, group_method, parameters.effort)

# %%
runs = load_runs(plan, parameters.effort)

# %% tags=["hide-input"]
weight_count = len(runs["own", 0][0].arrays["weights 0"])
display_markdown(f"""
    The network has {method.depth} layers of {method.width} units, which under Heston is
    {weight_count} weights. It sees {method.points:,} collocation points. They are drawn afresh each
    round, {method.movable_share:.0%} of them with a density that follows the squared residual, as
    in AM-PIRN.
""")

# %% [markdown]
# ## The paper's problems
#
# `scores` has a row for each run, with its method, problem, seed, error and seconds. The method
# `defaults` is `GaussNewtonPinn`, and the baselines are the paper's four methods.

# %%
scores = chapter.score_paper_problems(plan, runs)
medians = scores.pivot_table(["relative_l2", "seconds"], "problem", "method", "median", sort=False)
medians = medians.rename_axis(index=None, columns=[None, None])
errors, seconds = medians.relative_l2, medians.seconds
baselines = [name for name in errors if name not in ("defaults", *chapter.ABLATIONS)]


# %%
def find_best_published(title: str) -> float:
    """The paper's lowest error over its methods and point counts, or NaN if it gives none."""
    values = [
        published.get_value(chapter.BASELINES[title][0], "relative_l2", variant, column)
        for variant in ("pinn", "ram-pinn", "wam-pinn", "am-pirn")
        for column in published.COLUMNS
    ]
    return min(filter(None, values), default=np.nan)


summary = pd.DataFrame({"error": errors.defaults, "seconds": seconds.defaults})
summary["published"] = summary.index.map(find_best_published)
summary["baseline"] = errors[baselines].min(axis=1)
summary["ansatz_alone"] = [
    scoring.compute_relative_l2(zero_network_output(runs["defaults", title][0]))
    for title in summary.index
]

# %% tags=["hide-input"]
figure = create_figure(2.5, 7.6)
axes = figure.subplots()
for column, label, style in (
    ("published", "Best in the AM-PIRN paper", get_line_style(6)),
    ("baseline", "Its methods, run here", get_line_style("am-pirn")),
    ("error", "Our Gauss–Newton network", get_line_style("gauss-newton")),
):
    if summary[column].notna().any():
        axes.semilogx(summary[column], summary.index, ls="", label=label, markersize=7, **style)
axes.set(xlabel=plots.ERROR_LABEL, ylim=(len(summary) - 0.5, -0.5))
axes.grid()
figure.legend(loc="outside upper center", ncols=3)
caption = "Median errors on the paper's problems, beside the best that it publishes."
show_figure(figure, caption, name="overview")

table = {}
for title, row in summary.iterrows():
    seed_errors = scores.query("method == 'defaults' and problem == @title").relative_l2
    failure_count = sum(not has_converged(run) for run in runs["defaults", title])
    table[title] = {
        "Paper's best": "none" if np.isnan(row.published) else format_scientific(row.published),
        "Its methods, here": format_scientific(row.baseline) if baselines else "not run",
        "Ansatz alone": format_scientific(row.ansatz_alone),
        "Gauss–Newton": format_median_range(seed_errors)
        + f"\n{failure_count} not converged" * (failure_count > 0),
        "Error reduction": format_factor(row.ansatz_alone / row.error),
        "Seconds": f"{row.seconds:.1f}",
    }
caption = f"""Relative L2 error on the paper's grids, with default settings: the median and range of
    {format_seed_count(budget.seed_count)}. The paper's best is its lowest published value, and
    beside it is the lowest median of our runs of its four methods. The error reduction is from the
    ansatz alone."""
show_table(pd.DataFrame(table).T, caption, name="errors")

# %% [markdown]
# Barles–Soner is the least accurate. The true $\Psi$ has an infinite slope where gamma changes
# sign, so the price is less smooth than the others. Its reference is a finite-difference solution.
# With the paper's $\Psi(x) = x$ the butterfly's equation is [ill-posed](barles_soner.ipynb), and
# this solver refuses it.

# %%
finite_difference_curves = load_benchmark("precision_differences")["tables"]  # of (seconds, error)
deepxde_benchmark = load_benchmark("precision_deepxde")["tables"]

# %% tags=["hide-input"]
figure, panels = plots.create_panels([*problems, ""])
for axes, title in zip(panels, problems, strict=False):
    for name in baselines:
        times = plots.collect_history(runs[name, title], "seconds").cumsum(axis=1)
        history = plots.collect_history(runs[name, title], "relative_l2")
        curve = np.median(times, axis=0), np.median(history, axis=0)
        axes.loglog(*curve, label=get_display_name(name), markersize=3, **get_line_style(name))
    if title == "Example 1":
        curve = np.transpose(deepxde_benchmark["DeepXDE"][0])
        axes.loglog(*curve, label="DeepXDE, one round", markersize=3, **get_line_style(5))
    curve = np.transpose(finite_difference_curves[title])
    axes.loglog(*curve, label="Finite differences", **get_line_style(6))
    style = get_line_style("gauss-newton")
    for run in runs["defaults", title]:
        history = pd.DataFrame(run.details["histories"][0], dtype=float)
        axes.loglog(history.seconds, history.relative_l2, color=style["color"], lw=0.9, alpha=0.7)
    final = scores.query("method == 'defaults' and problem == @title")
    axes.loglog(final.seconds, final.relative_l2, ls="", label="Gauss–Newton", ms=6, **style)
    axes.set(xlabel="seconds on one core", ylabel=plots.ERROR_LABEL)
    axes.grid()
panels[-1].axis("off")
panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center")
caption = """Error against time. The paper's methods are medians, round by round. Each thin line is
    one Gauss–Newton seed, from the ansatz alone to the marker at its result. Each point of finite
    differences is a separate solve, to its own tolerance."""
show_figure(figure, caption)

# %% tags=["hide-input"]
columns = ["seconds", "error"]
deepxde = pd.DataFrame([curve[-1] for curve in deepxde_benchmark["DeepXDE"]], columns=columns)
gauss_newton = pd.DataFrame(deepxde_benchmark["optionpde"], columns=columns)
display_markdown(f"""
    In one round of the paper's protocol on Example 1, DeepXDE reaches {format_range(deepxde.error)}
    over {len(deepxde)} seeds, in a median of {format_duration(deepxde.seconds.median())}.
    Asked for half of its best error, `GaussNewtonPinn` returns {format_range(gauss_newton.error)}
    in {format_duration(gauss_newton.seconds.median())}, which is
    **{format_factor(deepxde.seconds.median() / gauss_newton.seconds.median())} sooner.**
""")

# %% [markdown]
# ### Where finite differences remain faster
#
# Our finite differences extrapolate from nested meshes. They were run at ever tighter tolerances
# until a solve took some seconds, on the paper's domain and on one of their own choosing, and the
# better result counts.

# %%
summary["mesh_seconds"] = [
    min(
        (time for time, error in finite_difference_curves[title] if error <= target), default=np.nan
    )
    for title, target in summary.error.items()
]
mesh_speedups = (summary.seconds / summary.mesh_seconds).loc[lambda speedup: speedup > 1]
mesh_faster_count = format_count(len(mesh_speedups), len(summary))

# %% tags=["hide-input"]
table = {}
for title, row in summary.iterrows():
    longest_seconds, lowest_error = finite_difference_curves[title][-1]
    is_reached = np.isfinite(row.mesh_seconds)
    table[title] = {
        "Error": format_scientific(row.error),
        "Gauss–Newton": format_duration(row.seconds),
        "Finite differences": format_duration(row.mesh_seconds) if is_reached else "not reached",
        "Their best": f"{format_scientific(lowest_error)} in {format_duration(longest_seconds)}",
    }
show_table(pd.DataFrame(table).T, "Time to reach Gauss–Newton's median error.", name="timings")
if len(mesh_speedups):
    factors = format_range(mesh_speedups, format_factor)
    display_markdown(f"**Finite differences remain faster on {mesh_faster_count}, by {factors}.**")

nonlinear = next(title for title, problem in problems.items() if problem.model.equation != "linear")
linear_errors, nonlinear_error = summary.error.drop(nonlinear), summary.error[nonlinear]
text = f"""**On the paper's problems, `GaussNewtonPinn` reaches
    [relative L2 errors](#table-errors) of {format_range(linear_errors)} on the linear ones and
    {format_scientific(nonlinear_error)} on Barles–Soner, in
    {format_range(summary.seconds, format_duration)} on one core.**"""
if baselines:
    factors = format_range(summary.baseline / summary.error, format_factor)
    text += f" Our best runs of the paper's methods have {factors} that error."
with finding.fill():
    display_markdown(
        f"{text} Finite differences [are faster](#table-timings) on {mesh_faster_count}."
    )

# %% [markdown]
# With one or two state variables, then, use finite differences when the time to a price is all that
# matters. What the network gives is a few hundred weights that hold the whole price surface, smooth
# in state and time. Its real gain comes with more inputs than a mesh can have, as in the
# [next chapter](heston_family.ipynb).
#
# ## Which change matters
#
# In this ablation each column removes one component, for a fixed budget and with the same size of
# network. Adam and L-BFGS get as many steps as fill about the same time. With no ansatz, the
# network reads the raw state and has the payoff and boundary values in its loss, as in the paper.

# %%
ablations = [name for name in chapter.ABLATIONS if name in errors]
if ablations:
    table = errors[ablations].map(format_scientific) + seconds[ablations].map("\n{:.1f} s".format)
    table["No network"] = summary.ansatz_alone.map(format_scientific)
    caption = f"""Relative L2 error and seconds after {budget.ablation_iterations} iterations, as
        medians of {format_seed_count(budget.ablation_seed_count)}."""
    show_table(table.rename(columns={"No built-in form": "No ansatz"}), caption)

    ratios = errors[ablations].div(errors["All three"], axis=0)
    factors = {name: format_range(ratios[name], format_factor) for name in ablations}
    resampling_wins = format_count((ratios["Fixed points"] > 1.1).sum(), len(summary))
    ansatz_wins = format_count((summary.ansatz_alone < summary.published).sum(), len(summary))
    display_markdown(f"""
        The paper's optimisers multiply the error by {factors["Adam and L-BFGS"]}, and doing without
        the ansatz by {factors["No built-in form"]}. Fixed collocation points multiply it by
        {factors["Fixed points"]}, so **resampling gains a tenth or more on {resampling_wins}
        problems.** With no network at all, the ansatz beats the paper's best published error on
        {ansatz_wins}.
    """)
else:
    display_markdown(f"*Effort `{parameters.effort}` leaves the ablation out.*")

# %% [markdown]
# ## Greeks
#
# Delta, gamma, theta and the sensitivity to variance are the ansatz's own derivatives, carried
# through the network with no bumping.

# %%
first_seeds = {
    (title, display_name): runs[name, title][0]
    for title in ("CEV", "CEV, second convention", "Heston")
    for name, display_name in (("defaults", "Gauss–Newton"), ("am-pirn", "AM-PIRN"))
    if (name, title) in runs
}
greek_errors = {}
for label, solution in first_seeds.items():
    interior = np.meshgrid(*(np.linspace(low, high, 52)[1:-1] for low, high in solution.bounds))
    greek_errors[label] = chapter.compute_greek_errors(solution, [a.ravel() for a in interior])
caption = "Relative L2 error today, over the interior of the domain, for the first seed."
show_table(format_errors(pd.DataFrame(greek_errors).T), caption)

# %% [markdown]
# ## Static arbitrage
#
# A call or a put must be worth at least its discounted payoff at the forward. Its delta must lie
# between those of nothing and of a forward contract, or a spread is mispriced. Its gamma must not
# be negative, or a butterfly is. And at a fixed forward, its undiscounted price must rise with
# maturity. Equation (1) guarantees the first of these. The others hold only as far as the network
# is accurate.

# %%
violations = pd.DataFrame({k: chapter.measure_arbitrage(run) for k, run in first_seeds.items()}).T
caption = """The worst violation of each condition, over state and time, for the first seed. Prices
    are in units of the strike, to fifteen decimals."""
show_table(format_errors(violations.round(15)).rename(columns=str.capitalize), caption)

# %% [markdown]
# ## Problems that it was not tuned on
#
# The defaults were tuned on other problems than these. The strike and the maturity are
# log-uniform, and Heston's Feller condition often fails. Each is solved once, for spots within two
# standard deviations of the strike and for today's variance, and is scored there.


# %%
def compute_feller_ratio(problem: op.Problem) -> float:
    return 2 * problem.model.kappa * problem.model.theta / problem.model.xi**2


vanillas = chapter.score_cases(runs, "vanillas")
feller_ratios = vanillas.query("model == 'Heston'").problem.map(compute_feller_ratio)
estimate_count = (vanillas.estimate / vanillas.price).between(0.5, 2).sum()

by_model = vanillas.groupby("model")[["ansatz_alone", *GREEK_NAMES, "seconds"]]
statistics = by_model.agg(["median", "max"]).stack().rename(index={"max": "worst"})

# %% tags=["hide-input"]
strikes = [problem.contract.strike for problem in vanillas.problem]
maturities = [problem.maturity for problem in vanillas.problem]
display_markdown(f"""
    The strikes run from {min(strikes):g} to {max(strikes):,g}, and the maturities from
    {min(maturities):g} to {max(maturities):g} years. The condition fails in
    {(feller_ratios < 1).sum()} of the {len(feller_ratios)} Heston markets.
""")
table = format_errors(statistics.drop(columns="seconds"))
table = table.rename(columns={"ansatz_alone": "Ansatz alone"}).rename_axis([None, None])
table["Seconds"] = statistics.seconds.map("{:.1f}".format)
caption = f"Relative L2 errors today on {len(vanillas)} random problems. The CSV has each one."
show_table(table, caption, numbers=vanillas.assign(problem=vanillas.problem.map(repr)))
display_markdown(f"""
    The price error is at most 1e-6 on {(vanillas.price <= 1e-6).sum()} of the {len(vanillas)}, and
    the solver's estimate is within a factor of two of it on {estimate_count}. The median time is
    {format_duration(vanillas.seconds.median())}. Training restarted on
    {(vanillas.restarts > 0).sum()}, and did not converge on {(~vanillas.converged).sum()}.
""")

# %% [markdown]
# ## Digitals and knock-outs
#
# A Heston knock-out has no formula, so its reference is extrapolated from fine meshes. The hard
# cases have a payoff that jumps at the barrier, as an up-and-out call's does, together with a low
# Feller ratio $2\kappa\theta/\xi^2$.


# %% tags=["hide-input"]
def format_exotics(cases: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for number, case in enumerate(cases.itertuples(), start=1):
        contract = case.problem.contract
        rows[number] = {"Contract": "digital"}
        if isinstance(contract, op.Barrier):
            rows[number]["Contract"] = f"{contract.kind} {type(contract.option).__name__.lower()}"
        if case.model == "Heston":
            has_formula = np.isnan(case.reference_error)
            rows[number] |= {
                "Feller ratio": f"{compute_feller_ratio(case.problem):.2f}",
                "Reference's error": "" if has_formula else format_scientific(case.reference_error),
            }
        rows[number] |= {
            "Ansatz alone": format_scientific(case.ansatz_alone),
            "Error": format_scientific(case.price),
            "Estimate": format_scientific(case.estimate) + "\nnot converged" * (not case.converged),
            "Seconds": f"{case.seconds:.1f}",
        }
    return pd.DataFrame(rows).T


def show_exotics(cases: pd.DataFrame, caption: str) -> None:
    show_table(
        format_exotics(cases), caption, numbers=cases.assign(problem=cases.problem.map(repr))
    )


# %%
exotics = chapter.score_cases(runs, "exotics")
caption = """Random Heston digitals and knock-outs: relative L2 errors today. The reference's error
    is estimated by its distance from the same extrapolation on coarser meshes."""
show_exotics(exotics, caption)
display_markdown(f"""
    The median error is {format_scientific(exotics.price.median())}, and the worst is
    {format_scientific(exotics.price.max())}.
""")

# %% [markdown]
# Under Black–Scholes, the ansatz for a call, a put or a digital is already the answer. To make the
# network work there, we give the ansatz a wrong volatility.

# %%
misspecified = chapter.score_cases(runs, "wrong volatility")
caption = f"""Under Black–Scholes, with {misspecified_method.volatility_factor:g} times the true
    volatility in the ansatz: relative L2 errors today, against the closed forms."""
show_exotics(misspecified, caption)

# %% [markdown]
# ## Can the estimate be trusted?

# %%
groups = {
    **{f"{name} calls and puts": cases for name, cases in vanillas.groupby("model")},
    "Heston digitals and knock-outs": exotics,
    "Black–Scholes, wrong volatility": misspecified,
}

# %% tags=["hide-input"]
figure = create_figure(4.2, 5.6)
axes = figure.subplots()
for index, (label, cases) in enumerate(groups.items()):
    axes.loglog(cases.price, cases.estimate, linestyle="", label=label, **get_line_style(index))
limits = np.array([min(axes.get_xlim()[0], axes.get_ylim()[0]), axes.get_xlim()[1]])
axes.fill_between(limits, limits / 2, limits * 2, color="grey", alpha=0.2, label="within 2×", lw=0)
axes.set(xlabel=f"true {plots.ERROR_LABEL}", ylabel="the solver's own estimate")
axes.grid()
axes.legend()
caption = """The estimate against the error, for every problem of the last two sections. For a
    Heston knock-out the horizontal axis includes the reference's own error. A point near 1e-15 is a
    problem that the ansatz alone solves exactly."""
show_figure(figure, caption)

# %% [markdown]
# It is an estimate and not a bound. It speaks of prices today, at the states planned for, and not
# of the Greeks, which lose digits with each derivative. For any other state or time, ask
# `estimated_error`.
#
# ## Your own problem
#
# The chapter's parameters set this Heston option.

# %%
(network,), reference = runs["own", 0], scoring.solve_reference(own_problem)
own_score = chapter.score_cases(runs, "own").iloc[0]
greeks = pd.DataFrame(
    {name: getattr(solution, name)(**parameters.state) for name in GREEK_NAMES}
    for solution in (reference, network)
).set_axis(["reference", "gauss-newton"])

query_spots, query_variance = scoring.build_query_states(network.details["focus"])
true_errors = network.price(query_spots, query_variance) - reference.price(
    query_spots, query_variance
)
estimate_spots = query_spots[:: 50 if parameters.effort == "smoke" else 10]
estimated_errors = network.estimated_error(estimate_spots, query_variance)

# %% tags=["hide-input"]
state = format_list([f"a {name} of {value:g}" for name, value in parameters.state.items()])
table = greeks.map("{:.8g}".format).rename(index=get_display_name, columns=GREEK_NAMES)
show_table(table, f"Price and Greeks today at {state}.")
display_markdown(f"""
    Training took {format_duration(own_score.seconds)}. The relative error is
    {format_scientific(own_score.price)}, and the solver put it at
    {format_scientific(own_score.estimate)}.
    {"" if own_score.converged else "**That is too much: `op.solve` would raise an error.**"}
""")

figure = create_figure(3.0, 7.0)
axes = figure.subplots()
color = get_line_style(6)["color"]
axes.plot(query_spots, true_errors, color=color, label="price less the Fourier price")
style = get_line_style("gauss-newton") | {"linestyle": "", "markersize": 6}
axes.plot(estimate_spots, estimated_errors, label="estimated, with no reference", **style)
axes.set(xlabel="spot", ylabel="error of the price today")
axes.grid()
plots.add_shared_legend(figure, axes)
show_figure(figure, "The error across spots, and its estimate at some of them.")

display_markdown(describe_benchmark("precision_deepxde"))
display_markdown(describe_benchmark("precision_differences"))

# %% [markdown]
# ## Try it
#
# `optionpde run precision --set xi=1 --set maturity=4` violates the Feller condition. The
# [library page](../book/library.md#gaussnewtonpinn) lists the solver's settings and what it covers.
#
# **Exercise 1.** Equation (3) holds for the ansatz alone too. Use it to correct Black's formula
# towards Heston's price, with no training.
#
# <details><summary>Solution</summary>
#
# ```python
# import optionpde as op
#
# problem = op.Problem(op.Heston(0.03, kappa=2, theta=0.06, xi=0.7, rho=-0.7), op.Call(100, 1))
# ansatz = op.solve(problem, op.GaussNewtonPinn(iterations=0, tolerance=0.5))
# price, error = ansatz.price(100, 0.06), ansatz.estimated_error(100, 0.06)
# print(price, price - error, op.solve(problem).price(100, 0.06))
# ```
#
# What remains is the noise and the bias of a coarse simulation.
#
# </details>
#
# **Exercise 2.** A price that is just the discount factor has no residual at all. Why can a
# digital's network not settle on it, and report a tiny error?
#
# <details><summary>Solution</summary>
#
# Equation (3) assumes that the payoff is met, and a constant does not meet it. The ansatz is
# $N(\sinh(\operatorname{asinh} d_2 + n))$, where $n$ is bounded. Towards expiry $d_2$ grows without
# limit, so the price must turn into the payoff. A network that is flat before then leaves a large
# residual on the way, and the paths find it.
#
# </details>

# %% tags=["remove-cell"]
text = f"""**[Our Gauss–Newton network](../notebooks/precision.ipynb)** has errors of
    {format_range(linear_errors)} on AM-PIRN's linear problems and
    {format_scientific(nonlinear_error)} on Barles–Soner, in up to
    {format_duration(summary.seconds.max())} on one core. Finite differences reach the same error
    sooner on {mesh_faster_count} problems."""
glue_markdown(text, "precision")

results = {
    "headline": {
        "best_error": summary.error.min(),
        "worst_linear_error": linear_errors.max(),
        "barles_soner_error": nonlinear_error,
    },
    "prices": greeks.to_dict("index"),
    "relative_l2": {
        f"{name}, {title}": errors[name][title]
        for title in problems
        for name in ("defaults", *ablations)
    },
    "form_alone": summary.ansatz_alone.to_dict(),
    "own": {0: own_score.price},
    "vanillas": vanillas.price.to_dict(),
    "exotics": exotics.price.to_dict(),
    "wrong volatility": misspecified.price.to_dict(),
}
publish_results("precision", parameters, results, parameters.state)
