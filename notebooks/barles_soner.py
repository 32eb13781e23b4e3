# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Barles–Soner
#
# Transaction costs make the pricing equation nonlinear: volatility rises where gamma is positive
# and falls where it is negative. The paper simplifies that feedback and, having no reference
# solution, reports residuals only. We add the reference, the price errors, and the cost of the
# simplification.

# %% tags=["parameters", "hide-input"]
# Parameters: edit them here, or set them with papermill or `optionpde run`.
rate = 0.1  # risk-free rate, per year
sigma = 0.2  # volatility, per year
cost = 0.02  # the transaction-cost parameter a
psi = "identity"  # identity (the paper's) or exact
strikes = [30.0, 40.0, 50.0]  # the butterfly's strikes
maturity = 1.0  # years to maturity
spot = None  # spot at which prices are shown; by default the strike
spot_range = None  # low, high of the domain; by default it follows the strike
rounds = None  # training rounds; by default set by the effort
k = 2.0  # power of the resampling density
fixed_points = None  # points that stay; by default set by the effort
movable_points = None  # points that move; likewise
protocol = None  # literal or tuned; by default both, and at effort quick only tuned
seed = 0  # the first seed
device = "auto"  # auto, cpu or cuda
effort = "quick"  # smoke, quick or paper; the book itself is made at paper

# %% tags=["hide-input"]
import numpy as np
import pandas as pd

import optionpde as op
from optionpde.book import plots
from optionpde.book.chapters import barles_soner as chapter
from optionpde.book.chapters.am_pirn import plans
from optionpde.book.chapters.am_pirn.report import Report
from optionpde.book.chapters.am_pirn.scores import select_group
from optionpde.book.chapters.am_pirn.tables import format_estimate, pivot_errors
from optionpde.book.display import display_markdown, show_figure, show_table
from optionpde.book.notebook import load_runs, publish_results, read_parameters
from optionpde.book.placeholder import Placeholder
from optionpde.book.statistics import estimate_geometric_mean
from optionpde.book.style import format_list, format_scientific
from optionpde.book.tables import apply_display_names
from optionpde.runs import scoring

parameters = read_parameters(chapter.Parameters, globals())
finding, prices = Placeholder(), Placeholder()  # filled in once the runs are loaded

# %% [markdown]
# ## The experiment
#
# The problem is a butterfly, with its asymptotic values as the boundary condition. The parameter
# `psi` selects the paper's simplification or the true model, both [defined below](#the-equation).

# %%
model = op.BarlesSoner(
    rate=parameters.rate, sigma=parameters.sigma, cost=parameters.cost, psi=parameters.psi
)
contract = op.Butterfly(parameters.strikes, parameters.maturity)
domain = op.Domain(spot=parameters.spot_range or (0, 8 * contract.strikes[2] / 5))
problem = op.Problem(model, contract, domain, boundary="limits")
problems = {name: problem.replace(model=model.replace(psi=name)) for name in ("identity", "exact")}
state = plans.choose_state(parameters, problem)  # where the price and Greeks are shown

# %% [markdown]
# The plan has the paper's tables under [both protocols](../book/method.md#two-protocols), one seed
# with the other $\Psi$, [other samplings](#why-the-error-stalls), and Gauss–Newton. `load_runs`
# reads each run from the store, or trains it if it is not there.

# %%
budget = plans.build_budget(parameters, problem, chapter.QUICK_OVERRIDES)  # an op.Pinn
plan = chapter.plan_problem(problem, budget, parameters)  # lists of jobs, by label

# %%
runs = load_runs(plan, parameters.effort)
report = Report("barles_soner", problem, budget, runs, state)
report.fill_opening(finding, prices)
scores = report.scores  # a DataFrame, with one row for each run

# %%
references = {
    "free": scoring.solve_reference(problem.replace(model=model.replace(cost=0))),
    "identity": scoring.solve_reference(problems["identity"]),
    "exact": scoring.solve_reference(problems["exact"]),
}
reference_prices = {name: solution.price(**state) for name, solution in references.items()}
distance = scoring.compute_distance(references["identity"], references["exact"])
display_markdown(f"""
    The simplification moves the price by {format_scientific(distance)} in relative L2. At a spot
    of {state["spot"]:g} it gives {reference_prices["identity"]:.4f}, where the true model gives
    {reference_prices["exact"]:.4f} and a market without costs {reference_prices["free"]:.4f}.
""")

# %% [markdown]
# ## The equation
#
# In the model of [Barles and Soner (1998)](../book/references.md#barles1998), the price solves
#
# $$
# \frac{\partial U}{\partial t}
# + \frac12 \sigma^2 \bigl(1 + \Psi(x)\bigr) S^2 \frac{\partial^2 U}{\partial S^2}
# + r S \frac{\partial U}{\partial S} - r U = 0, \tag{1}
# $$
#
# where $x = e^{r(T - t)} a^2 S^2 \, \partial^2 U / \partial S^2$. The number $a$, which is the
# parameter `cost`, combines the cost of trading with the writer's aversion to risk.
# The function $\Psi$ is defined by
#
# $$
# \Psi'(x) = \frac{\Psi(x) + 1}{2\sqrt{x \Psi(x)} - x}, \qquad \Psi(0) = 0. \tag{2}
# $$
#
# The paper takes $\Psi(x) = x$, which is `psi="identity"`. That is the right growth for large $x$.
# Near zero, however, $\Psi(x) \approx (9x/4)^{1/3}$, which is far larger than $x$.
#
# The contract is a butterfly: long a call at each outer strike and short two at the middle one. Its
# gamma takes both signs, so both branches of $\Psi$ matter.
#
# ## The set-up

# %%
report.show_settings()

# %% [markdown]
# The tables of errors below are aggregations of `scores`, which starts like this:

# %%
scores[["group", "protocol", "method", "seed", "relative_l2", "residual", "seconds"]].head()

# %% [markdown]
# ## Solutions
#
# The reference is our own finite-difference solution of the same equation on the same domain. Its
# accuracy is examined [below](#how-good-is-the-reference).

# %%
report.show_surfaces("Figure 5")

# %% [markdown]
# The paper's figure has the first and last of these rows. The middle one needs a reference. Look at
# the three strikes near expiry, at the top of each panel: a smooth network cannot have a kink, and
# the residual there grows with the square of gamma.

# %%
report.show_diagnostics("Figure 6")

# %%
report.show_convergence()

# %%
report.show_option_errors()

# %% [markdown]
# ## Published, literal and tuned
#
# Both halves of the paper's table follow, with the price errors that it lacks. A mean squared
# residual on a fixed grid is set by the few grid points closest to the kinks. So it varies between
# seeds much more than the price error does, and it depends greatly on where it is measured, which
# the paper does not say.

# %%
report.show_published_tables()

# %%
report.show_residuals()

# %%
report.show_training()

# %% [markdown]
# ## Why the error stalls
#
# There are two candidate causes. One is the sampling: each kink spreads into a thin layer near
# expiry, which few uniform points reach. The other is the equation: with the identity it is
# [ill-posed](#how-good-is-the-reference) in the middle strike's layer. First, what the networks
# see of those layers, taken as the last 5% of the maturity, within one standard deviation of a
# strike.


# %%
def is_in_layers(points: np.ndarray) -> np.ndarray:
    strikes, duration = np.array(contract.strikes)[:, None], 0.05 * problem.maturity
    is_near = np.abs(points[0] - strikes) < model.sigma * strikes * duration**0.5
    return is_near.any(axis=0) & (points[1] > problem.maturity - duration)


def measure_layers(run: op.Solution) -> dict[str, float]:
    grid, spots = scoring.build_grid(run), np.linspace(*domain.spot, 1601)
    squares = scoring.compute_residuals(run) ** 2 * (grid[1] < problem.maturity)
    payoff_errors = run.price(spots, time=problem.maturity) - contract.payoff([spots])
    return {
        "Collocation points in the layers": is_in_layers(
            scoring.build_training_points(run)[0]
        ).sum(),
        "Their % of the grid's squared residual": 100
        * squares
        @ is_in_layers(grid)
        / squares.sum(),
        "Largest error in the payoff": np.abs(payoff_errors).max(),
    }


# %%
central_runs = select_group(runs, plans.get_group(report.price_protocol))
layers = {
    method: pd.DataFrame(map(measure_layers, filter(plots.is_drawable, seeds))).median()
    for method, seeds in central_runs.items()
}
coverage = is_in_layers(scoring.build_grid(central_runs["pinn"][0])).mean()
caption = f"""The kinks' layers, which cover {coverage:.1%} of the test grid: medians under the
    {report.price_protocol} protocol, with {report.describe_seeds(report.price_protocol)}."""
show_table(apply_display_names(pd.DataFrame(layers).T), caption, formats="{:.3g}".format)

# %% [markdown]
# To separate the causes, we cross two samplings with three equations, and train AM-PIRN on each.
#
# - *Graded* points (`op.Pinn(grading="both")`) are importance sampled: 60% lie about the kinks, and
#   each is weighted by the inverse of its density, so the loss estimates the same mean. The
#   interior keeps the paper's count. There are 400 terminal points.
# - The *regularised* identity is the equation that the reference solves. It is degenerate at the
#   middle strike, where an error persists instead of diffusing, so with the identity the graded
#   points include the strikes themselves. The true $\Psi$ is well-posed.
#
# Every cell has a terminal weight of 100 and an L-BFGS history of 200, so the first row shows what
# those do alone. We chose these settings on a butterfly with other strikes, with another seed.
# One earlier run here, with narrower grading and points on the strikes, missed the target for the
# true $\Psi$ and is not shown.

# %%
sampling = scores[scores.group.isin(chapter.SAMPLINGS)].rename(columns={"method": "equation"})
if sampling.empty:
    display_markdown("*This effort and protocol leave these runs out.*")
else:
    method = runs[sampling.group.iloc[0], sampling.equation.iloc[0]][0].method
    caption = f"""Relative L2 error by sampling and equation, after {method.rounds} rounds of
        {method.adam_steps:,} Adam steps and up to {method.lbfgs_steps:,} L-BFGS iterations: the
        median and range over n seeds."""
    show_table(pivot_errors(sampling, "group", "equation"), caption, name="sampling")

# %% tags=["hide-input"]
TARGET_ERROR = 2e-3
if not sampling.empty:
    errors = sampling.pivot(index="seed", columns=["group", "equation"], values="relative_l2")
    errors = errors.reindex(
        columns=pd.MultiIndex.from_product([chapter.SAMPLINGS, chapter.EQUATIONS])
    )
    (uniform, graded), (printed, regularized, exact) = chapter.SAMPLINGS, chapter.EQUATIONS

    def describe_ratio(first: tuple[str, str], second: tuple[str, str]) -> str:
        ratios = (errors[first] / errors[second]).dropna()
        return format_estimate(estimate_geometric_mean(ratios) if len(ratios) else None, " ")

    counts = [
        f"{(seeds < TARGET_ERROR).sum()} of {len(seeds)} for “{equation}”"
        for equation in chapter.EQUATIONS
        if len(seeds := errors[graded, equation].dropna())
    ]
    display_markdown(f"""
        **With graded points, the seeds that end below {format_scientific(TARGET_ERROR)} are
        {format_list(counts)}.**
    """)
    comparisons = {
        "Graded ÷ the paper's points, true Ψ": describe_ratio((graded, exact), (uniform, exact)),
        "The same, identity as printed": describe_ratio((graded, printed), (uniform, printed)),
        "Identity as printed ÷ true Ψ, graded": describe_ratio((graded, printed), (graded, exact)),
        "The same ÷ regularised": describe_ratio((graded, printed), (graded, regularized)),
    }
    caption = """Ratios of errors, with 95% intervals. The first two are the sampling's effect, and
        the others the equation's."""
    show_table(pd.DataFrame({"Ratio": comparisons}), caption, name="causes")

# %% [markdown]
# ## What the identity costs
#
# No network is involved here. These are finite-difference prices without costs, with the paper's
# identity, and with the true $\Psi$.

# %%
labels = {"free": "no costs", "identity": "Ψ(x) = x", "exact": "true Ψ"}
curves = {labels[name]: solution for name, solution in references.items()}
figure = plots.plot_prices(curves, np.linspace(*domain.spot, 321))
show_figure(figure, "The butterfly today, under each treatment of costs.")
charges = pd.Series(reference_prices) - reference_prices["free"]
if charges.exact:
    display_markdown(f"""
        At a spot of {state["spot"]:g}, costs add {charges.exact:.4f} to the price. The identity
        captures {charges.identity / charges.exact:.0%} of that.
    """)

# %% [markdown]
# The networks can be trained on either $\Psi$, since they read the equation from the model. Here is
# the one that the paper's tables above do not use.

# %%
report.show_group("other psi", f'Both measures with psi="{chapter.OTHER_PSI[model.psi]}".')

# %% [markdown]
# ## How good is the reference?
#
# The finite-difference solver takes implicit steps with Newton's method, and halves its mesh until
# an estimate of the error meets a tolerance at every point of the test grid. To check it, we solve
# again to a tighter tolerance.

# %%
tolerance = format_scientific(references[model.psi].method.tolerance)
if (difference := chapter.measure_self_convergence(problem)) is None:
    outcome = "is past the size limit"
else:
    outcome = f"differs by {format_scientific(difference)} in relative L2"
display_markdown(
    f"The reference has a tolerance of {tolerance}. A solve to a fifth of it {outcome}."
)

# %% [markdown]
# With the identity there is a further question. The diffusion term is proportional to $x(1 + x)$,
# whose derivative is negative for $x < -\tfrac12$. There equation (1) is ill-posed, and the middle
# strike is in that state just before expiry. Our reference holds the term at its
# minimum for all $x < -\tfrac12$, the least change that keeps the equation parabolic. The setting
# `least_slope` goes further, and continues the term as a straight line from where its slope falls
# to that value.

# %%
regularized_prices = pd.Series(np.nan, index=[0, 1e-4, 1e-3, 1e-2, 1e-1], name="Price")
for slope in regularized_prices.index:
    method = references["identity"].method.replace(least_slope=slope)
    regularized_prices[slope] = op.solve(problems["identity"], method).price(**state)
table = regularized_prices.map("{:.5f}".format).rename("least_slope = {:g}".format).to_frame()
show_table(table, f"The identity's price at a spot of {state['spot']:g}, by regularisation.")
changes = (regularized_prices / regularized_prices[0.0] - 1).abs()
display_markdown(f"""
    A slope of 0.1 moves the price by {changes[0.1]:.2%}, and one of 0.0001 by {changes[1e-4]:.2%}.
    The reference is the limit of that sequence. A network is regularised in its own way, by being
    smooth, so with the identity a part of its error is a disagreement about what the equation
    means. The true Ψ needs no regularisation.
""")

# %% [markdown]
# At `paper` effort the networks train on the equation as the paper prints it. At `quick` they
# train on the same regularised equation as the reference, with more points than the paper's, graded
# towards the kinks.

# %% [markdown]
# ## Beyond the paper
#
# The [precision](precision.ipynb) chapter builds the payoff into a hard-constraint ansatz, and
# trains by Gauss–Newton. It needs a well-posed equation, so this table is for the true $\Psi$.

# %%
report.show_gauss_newton("central" if model.psi == "exact" else "other psi")

# %% [markdown]
# ## Try it
#
# `optionpde run barles_soner --set psi=exact --set cost=0.05` trains on the true model, with higher
# costs.
#
# **Exercise 1.** A butterfly is a sum of calls. Is its price the sum of theirs?
#
# <details><summary>Solution</summary>
#
# No. The equation is nonlinear, and the calls' gammas partly cancel in the portfolio, so it is
# cheaper to hedge as a whole than leg by leg. Priced separately, the two short calls cannot even be
# had by changing a sign:
#
# ```python
# import numpy as np
# import optionpde as op
#
# model = op.BarlesSoner(rate=0.1, sigma=0.2, cost=0.02)
# short = op.Payoff(lambda spot: -2 * np.maximum(spot - 40, 0), maturity=1, strikes=[40])
# legs = [op.Call(30, 1), short, op.Call(50, 1)]
# method = op.FiniteDifference(tolerance=1e-2)
# print(sum(op.price(model, leg, spot=40, method=method) for leg in legs))
# print(op.price(model, op.Butterfly((30, 40, 50), 1), spot=40, method=method))
# ```
#
# </details>
#
# **Exercise 2.** How fast does the charge for costs vanish as $a \to 0$?
#
# <details><summary>Solution</summary>
#
# With the true $\Psi$, the change in variance is of order $x^{1/3}$, and so of order $a^{2/3}$.
# With the identity it is of order $a^2$. The smaller the costs, the smaller the share of them that
# the identity captures.
#
# </details>

# %% tags=["remove-cell"]
results = report.collect_results()
results |= {"price_by_psi": reference_prices, "identity_gap": distance}
medians = sampling.groupby(["group", "equation"]).relative_l2.median()
results["sampling_relative_l2"] = {
    name: medians[name].to_dict() for name in sampling.group.unique()
}
defaults = plans.collect_defaults(parameters, problem, budget)
publish_results("barles_soner", parameters, results, defaults)
