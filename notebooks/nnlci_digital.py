# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # NNLCI: digitals
#
# NNLCI, by [Cobb et al. (2026)](../book/references.md#cobb2026),
# solves a pricing equation on a coarse mesh and on one twice as fine.
# A tiny network then takes the two prices at a node and returns a better one. This chapter
# reproduces its three Black–Scholes cases, and then lets the network see a little more.

# %% tags=["parameters", "hide-input"]
# Parameters: edit them here, or set them with papermill or `optionpde run`.
rate = (0.01, 0.05)  # low, high of the risk-free rate
sigma = (0.15, 0.4)  # low, high of each volatility
correlation = (0.1, 0.7)  # low, high of each correlation
strike = 100.0  # the option's strike
cash = 100.0  # what the digital pays
maturity = 1.0  # years to maturity
spot = None  # spot at which prices are shown; by default the strike
seed = 0  # the first seed
device = "auto"  # auto, cpu or cuda
effort = "quick"  # smoke, quick or paper; the book itself is made at paper

# %% tags=["hide-input"]
import numpy as np

import optionpde as op
from optionpde.book import plots
from optionpde.book.benchmarks import describe_benchmark
from optionpde.book.chapters import nnlci_digital as chapter
from optionpde.book.chapters.nnlci import comparisons, costs, formatting, results, scores
from optionpde.book.chapters.nnlci.formatting import pivot_texts
from optionpde.book.display import display_markdown, glue_markdown, show_figure, show_table
from optionpde.book.notebook import load_runs, publish_results, read_parameters
from optionpde.book.placeholder import Placeholder
from optionpde.book.style import (
    create_figure,
    format_duration,
    format_factor,
    format_list,
    format_scientific,
    get_line_style,
)
from optionpde.book.tables import format_greeks, format_median_range

parameters = read_parameters(chapter.Parameters, globals())
finding = Placeholder()

# %% [markdown]
# ## The problem
#
# The option pays a fixed sum if each of $N$ assets ends at or above the strike. Its price obeys
#
# $$
# \frac{\partial U}{\partial t}
# + \frac12 \sum_{i,j} \rho_{ij} \sigma_i \sigma_j S_i S_j
# \frac{\partial^2 U}{\partial S_i \partial S_j}
# + r \sum_i S_i \frac{\partial U}{\partial S_i} - r U = 0, \tag{1}
# $$
#
# and has a closed form in the $N$-variate normal distribution, which is the target here. Each spot
# runs from zero to three times the strike, on 21 evenly spaced nodes and then on 41, with 20 and 40
# steps of a first-order alternating direction implicit (ADI) scheme.
#
# A *parameter set* is one choice of the model's parameters, and a *test problem* is such a set that
# is held out for scoring. For one and two assets the parameter sets form a grid, and a training
# *gap* of $g$ keeps every $g$th value along each of its axes. For three they are random. We know
# the paper only through a review, which does not give the ranges. So compare the error
# reduction factors, not the errors. [Departures](../book/departures.md#nnlci) lists our choices.

# %%
ranges = {name: getattr(parameters, name) for name in ("rate", "sigma", "correlation")}
terms = {name: getattr(parameters, name) for name in ("strike", "cash", "maturity")}
families = [op.Digitals(assets=count, **ranges, **terms) for count in (1, 2, 3)]

cases = [chapter.build_case(family, parameters) for family in families]
_, two_assets, three_assets = cases
state = chapter.get_state(two_assets)
show_table(
    formatting.format_splits(cases),
    "How the parameter sets are split. No gap trains on a test problem.",
)

# %% [markdown]
# Each case has three experiments: the paper's own (*published*), a better scheme (*averaged*), and
# prices between the nodes (*probe*). Two assets are also tested *outside* the training ranges. For
# one and two, a *factorial* design isolates the effect of a patch.

# %%
plan = {}
for case in cases:
    plan |= case.plan_published() | chapter.plan_averaged(case) | case.plan_probe()
plan |= cases[0].plan_factorial() | two_assets.plan_factorial()
plan |= two_assets.plan_outside(two_assets.build_data_set())
show_table(
    formatting.format_plan(plan),
    "The runs of each experiment. Each network is fitted once for each seed.",
)

# %% [markdown]
# The runs are loaded if the store has them, and are otherwise trained. They hold a mean squared
# error for each test problem. `errors` reduces those to one row for each method and training set:
# the RMSE of each seed, their median, and the *error reduction factor*, which is the refined mesh's
# RMSE over that median.

# %%
runs = load_runs(plan, parameters.effort)
mean_squares = results.tabulate_mean_squares(runs)
errors = results.summarize_errors(mean_squares)
errors["text"] = formatting.format_errors(errors)
all_nodes = errors.query("region == 'all nodes'")

# %% tags=["hide-input"]
seed_count = three_assets.budget.seed_count
seed_text = f"the median of {seed_count} seeds, their range," if seed_count > 1 else "for one seed,"
cell_legend = f"Cells give the test RMSE, {seed_text} and the error reduction factor."
family, verified_count = three_assets.family, scores.verify_scores(plan, runs)
display_markdown(f"""
    The strike is {family.strike:g} and the maturity {family.maturity:g}. The parameter sets have
    {formatting.format_ranges(three_assets)}. Errors are stored for each test problem. To make this
    page, {verified_count} of them were scored again from the stored weights, and agreed.
""")

# %% [markdown]
# ## The published method
#
# The network has two hidden layers of ReLU units, and trains with Adam at a rate of 0.001. It sees
# the coarse and the refined price at a node, and no coordinates or parameters. The **literal**
# network takes those prices as they are and returns a price. But how they are scaled matters a
# great deal, and the review is silent on it. So the **conditioned** network tries three scalings of
# the same information, and keeps the one that does best on the validation data:
#
# | Scaling | Inputs | Output |
# |---|---|---|
# | *scaled* | Both prices, each over its RMS | The price |
# | *difference* | The refined price, and its difference from the coarse one | The correction |
# | *compressed* | The asinh of those | The correction, in units that grow with that difference |
#
# In the tables below, the last column is our corrector, which the next section describes. The last
# row has our own training set, so each method is seen on the other's.

# %%
for case in cases:
    rows = all_nodes.query("case == @case.name and experiment == 'published'")
    baselines = rows.query("training == ''").set_index("method")
    caption = f"""{case.name}, by training set. {cell_legend} The refined mesh has
        {format_scientific(baselines.rmse["refined"])}, and Richardson's best weight cuts that
        {format_factor(baselines.factor["richardson"])}."""
    show_table(
        formatting.format_by_training(rows, case), caption, name=case.name.lower().replace(" ", "-")
    )

# %% tags=["hide-input"]
scalings = results.count_scalings(runs)
choices = format_list([f"*{scaling}* in {count}" for scaling, count in scalings.items()])
display_markdown(f"Of the {scalings.sum()} conditioned fits, validation chose {choices}.")

# %% [markdown]
# Read down a column to see whether a larger training set helps. Richardson extrapolation does
# little here. The strike is not a node, so the payoff jumps half a cell from where it should: on
# the coarse mesh in effect at 97.5% of the strike, and on the refined one at 101.25%. The two
# errors have opposite signs, and undoing that is much of what a network learns.
#
# ### How far two prices determine the answer
#
# The authors concede that different problems can show a network the same two prices. To measure
# that, we look for such pairs of nodes. Where the two need different corrections, no network that
# reads its inputs to this precision can serve both.

# %%
tolerance = 0.01
caption = f"""Pairs of nodes, from different test problems, whose inputs all agree to
    {tolerance:.0%}. The disagreement is the RMS difference of their corrections, over √2."""
show_table(formatting.format_collisions(results.tabulate_collisions(cases, tolerance)), caption)

# %% [markdown]
# ### NNLCI in one cell
#
# Here is the whole published method, for one asset. The library only supplies the data: both solves
# and the exact price at each coarse node, for 24 parameter sets to train on, 8 to validate on and
# 32 to test on. This section has ranges of its own, whatever the parameters above.

# %%
from optionpde.nnlci.data import DataSet

meshes = op.Meshes(
    cells=(20,), steps=20, tops=(3,), scheme="splitting", damping=0, average_payoff=False
)
data = DataSet(family=op.Digitals(assets=1), meshes=meshes)
solved = [data.solved(values) for values in data.family.random(64, seed=0)]
coarse, refined, exact = np.array([(s.coarse, s.refined, target) for s, target in solved]).swapaxes(
    0, 1
)
train, validate, test = slice(0, 24), slice(24, 32), slice(32, 64)  # rows of those three arrays

# %% [markdown]
# The next cell takes the *difference* scaling. Edit it, and run it and the plot again: compress the
# inputs with `np.arcsinh`, say, or give the network the refined price alone.

# %%
width, epoch_count, batch_size, rng = 15, 500, 64, np.random.default_rng(0)
inputs = np.stack([refined, refined - coarse], axis=-1)
inputs /= np.sqrt(np.mean(inputs[train] ** 2, axis=(0, 1)))
scale = np.sqrt(np.mean((exact - refined)[train] ** 2))
order = rng.permutation(exact[train].size)
x, y = np.concatenate(inputs[train])[order], ((exact - refined) / scale)[train].ravel()[order]

weights = []  # each layer's matrix (Xavier normal) and biases
for m, n in (width, inputs.shape[-1]), (width, width), (1, width):
    weights += [rng.normal(0, np.sqrt(2 / (m + n)), (m, n)), np.zeros(m)]


def run_network(x: np.ndarray) -> tuple[np.ndarray, ...]:
    h1 = np.maximum(x @ weights[0].T + weights[1], 0)
    h2 = np.maximum(h1 @ weights[2].T + weights[3], 0)
    return h1, h2, (h2 @ weights[4].T + weights[5])[..., 0]


moments, step, checkpoints = [np.zeros((2, *w.shape)) for w in weights], 0, []
for epoch in range(1, epoch_count + 1):
    for start in rng.permutation(range(0, len(y), batch_size)):
        batch, step = slice(start, start + batch_size), step + 1
        h1, h2, output = run_network(x[batch])
        d3 = 2 * (output - y[batch])[:, None] / batch_size  # backpropagate the mean squared error
        d2 = d3 @ weights[4] * (h2 > 0)
        d1 = d2 @ weights[2] * (h1 > 0)
        gradients = d1.T @ x[batch], d1.sum(0), d2.T @ h1, d2.sum(0), d3.T @ h2, d3.sum(0)
        for w, g, (mean, square) in zip(weights, gradients, moments, strict=True):  # Adam
            mean += 0.1 * (g - mean)
            square += 0.001 * (g * g - square)
            w -= 1e-3 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    if epoch % max(epoch_count // 50, 1) == 0:
        checkpoints.append(refined + scale * run_network(inputs)[2])
corrected = min(checkpoints, key=lambda prices: np.mean((prices - exact)[validate] ** 2))

# %% tags=["hide-input"]
figure = create_figure(3.3, 7.0)
axes = figure.subplots()
prices = {"Coarse mesh": coarse, "Refined mesh": refined, "Corrected": corrected}
squares = {name: (values - exact)[test] ** 2 for name, values in prices.items()}
for index, (name, values) in enumerate(squares.items()):
    node_rmse = values.mean(axis=0) ** 0.5
    axes.semilogy(
        solved[0].solves.coarse_mesh[0][1:], node_rmse[1:], label=name, **get_line_style(index)
    )
axes.set(xlabel="spot", ylabel="RMSE over the test problems")
axes.grid()
cell_factor = (squares["Refined mesh"].mean() / squares["Corrected"].mean()) ** 0.5
caption = f"""The error at each coarse node above zero. The cell's network cuts the refined
    mesh's RMSE {format_factor(cell_factor)}."""
show_figure(plots.add_shared_legend(figure, axes), caption)

# %% [markdown]
# The library's conditioned network chooses the same scaling here. From the same seed and budget,
# it gives the same prices, up to the single precision in which it applies a correction. Turn this
# check off once you have changed the method above.

# %%
from optionpde.nnlci.learners import Published

CHECK_AGREEMENT = True
if CHECK_AGREEMENT:
    learner = Published(conditioned=True, width=width, epochs=epoch_count, dtype="float64")
    corrector = learner.fit(data, solved[train], solved[validate])
    expected = [solves.refined + corrector.correction(solves) for solves, _ in solved]
    difference = np.abs(corrected - expected).max()
    assert difference < 1e-5 * scale, f"prices differ from the library's by {difference:.2g}"

# %% [markdown]
# ## Our corrector
#
# A scheme's error follows the solution's higher derivatives, and one node shows none of them. Our
# network reads differences over a patch: of the refined less the coarse solve on the 3 × 3 coarse
# nodes around, and of the refined solve's curvature along each axis. It also knows where the node
# is on the mesh, since the boundaries behave differently. It sees no parameter and no price level.
#
# The patch is divided by its own size $s$, and the output multiplied by it:
#
# $$
# U \approx U_{\text{refined}} + s \, N(\text{patch} / s,\ \text{position}). \tag{2}
# $$
#
# By equation (2), doubling the prices doubles the correction, and a node far from the strike
# teaches the network about one near it. $N$ has two layers of 32 tanh units and trains with L-BFGS.
# Its own training set consists of Sobol points concentrated towards the ends of the ranges.

# %%
node_errors = results.tabulate_node_errors(plan, runs, two_assets, "published")
nodes, titled = node_errors.index, node_errors.rename(columns=formatting.METHOD_TITLES)
caption = """The error at each coarse node, in the middle of every range, on one scale. Both
    networks are the first seed's, trained on the same parameter sets."""
show_figure(plots.plot_error_maps(nodes.levels, nodes.names, titled.to_dict("list")), caption)

# %%
set_errors = results.tabulate_set_errors(mean_squares, two_assets, "published")
curves = set_errors.rename(columns=formatting.METHOD_TITLES).to_dict("list")
figure = plots.plot_percentiles(
    curves, "percentile of the test problems", "RMSE of a parameter set"
)
show_figure(figure, "Each test problem's RMSE, in order, for the first seed.")

# %%
worst = formatting.format_worst_sets(
    set_errors.nlargest(5, "patch"), two_assets, plan[two_assets.name, "published"]
)
show_table(worst, "The parameter sets on which our corrector's RMSE is largest.")
set_factors = set_errors.refined / set_errors.patch
display_markdown(f"""
    On the median parameter set it cuts the RMSE {format_factor(set_factors.median())}, and on the
    one that it helps least {format_factor(set_factors.min())}.
""")

# %% [markdown]
# ### The effect of the patch
#
# Our corrector changes the inputs, the activation and the optimiser at once. A 2 × 2 factorial
# design separates them. One factor is the inputs: the two prices at the node, or at the 3 × 3
# coarse nodes around it (three nodes for one asset), which the paper names as future work. The
# other is the training: ReLU with Adam, or tanh with L-BFGS. All four have the *compressed*
# scaling, two layers of 32 units, an unweighted loss and our training set. The last column adds the
# rest of our corrector: the refined solve's curvature, the position, equation (2) and a weighted
# loss.

# %% tags=["hide-input"]
patch_effects = comparisons.tabulate_patch_effects(errors)
if len(patch_effects):
    titles = {"one_node": "One node", "stencil": "Patch", "ratio": "Effect of the patch"}
    caption = """Error reduction factors, as medians over seeds. The effect is the geometric mean of
        the one-node RMSE over the patch's, paired by seed, with its 95% interval."""
    table = comparisons.format_factors(patch_effects, titles | {"patch": "Our corrector"})
    show_table(table, caption, name="patch-effect")
    display_markdown(f"""
        **With the activation and the optimiser held fixed, the patch divides the error by
        {patch_effects.ratio.min():.1f} to {patch_effects.ratio.max():.1f}.** With one node, tanh
        and L-BFGS in place of ReLU and Adam divide it by
        {comparisons.format_training_effects(patch_effects)}.
    """)
else:
    display_markdown(f"*Effort `{parameters.effort}` leaves this experiment out.*")

# %% [markdown]
# ### Where our corrector loses
#
# A patch gives the network more inputs, and so more to overfit. The paper's sparsest grids hold
# only the corners of the ranges.

# %% tags=["hide-input"]
training_sets = comparisons.tabulate_training_sets(errors, cases)
caption = """Error reduction factors by training set, as medians over seeds. The ratio is the
    conditioned network's RMSE over our corrector's: its geometric mean, paired by seed, with a 95%
    interval. Below one, our corrector loses."""
show_table(comparisons.format_training_sets(training_sets, cases), caption, name="training-sets")
display_markdown(comparisons.describe_losses(training_sets))

# %% [markdown]
# ### A better scheme
#
# Much of the paper's error needs no network. Averaging the payoff over the cell that holds the
# strike puts the jump at the strike, and the modified Craig–Sneyd scheme is of second order. What
# then remains is harder to learn: at a high volatility the boundary at three times the strike is
# too near, and the two meshes share that error. So this corrector trains on 128 parameter sets.

# %%
variants = {
    ("published", "refined", ""): "The paper's scheme",
    ("published", "patch", "own"): "That, with our patch",
    ("averaged", "refined", ""): "Averaged payoff, second order",
    ("averaged", "richardson", ""): "That, with Richardson",
    ("averaged", "patch", "sobol 128"): "That, with our patch on 128 parameter sets",
}
rows = all_nodes.set_index(["experiment", "method", "training"]).loc[list(variants)]
rows["variant"] = rows.index.map(variants)
rows["factor"] = rows.groupby("case").rmse.transform("first") / rows.rmse  # over the paper's scheme
rows["text"] = rows.seed_rmses.map(format_median_range) + "\n" + rows.factor.map(format_factor)
show_table(
    pivot_texts(rows, "variant", "case"),
    f"All on the same two meshes. {cell_legend}",
    name="schemes",
)

# %% tags=["hide-input"]
by_case = {
    "conditioned": [training_sets.conditioned[c.name, c.protocol.default_training] for c in cases],
    "own": [training_sets.patch[case.name, "own"] for case in cases],
    "sparsest": [training_sets.patch[case.name, case.training_names[-1]] for case in cases],
    "conditioned_sparsest": [
        training_sets.conditioned[c.name, c.training_names[-1]] for c in cases
    ],
    "no_network": rows.factor["averaged"].loc[["richardson"]].tolist(),
    "better_scheme": rows.factor["averaged"].loc[["patch"]].tolist(),
}
texts = {name: format_list([*map(format_factor, values)]) for name, values in by_case.items()}
with finding.fill():
    display_markdown(f"""
        **On one, two and three assets, the published method at its best cuts the refined mesh's
        RMSE {texts["conditioned"]}. From the same two solves our corrector cuts it
        [{texts["own"]}](#table-training-sets) on our training set,** but {texts["sparsest"]} on the
        paper's smallest, where the published method gets {texts["conditioned_sparsest"]}. With no
        network, [a better scheme](#a-better-scheme) and extrapolation get {texts["no_network"]}.
    """)

# %% [markdown]
# ## Between the nodes
#
# Nobody asks for a price at a node. Interpolating the corrected prices from the coarse nodes adds
# an error of its own, so `Nnlci` interpolates the refined mesh, and only the correction from the
# coarse one. The correctors in the package have as many nodes as the paper's, but concentrated at
# the strike and reaching twice as far. `FiniteDifference` has as many nodes and steps as the
# refined mesh, and places them for the one state that it is asked for. Delta and gamma are in the
# first asset.

# %%
probes = results.tabulate_probes(runs)
probe_factors = probes.rdiv(probes.xs("FiniteDifference", level=1), level=0)
caption = f"""RMS errors at {two_assets.budget.probe_state_count} random states near the money,
    for each of {two_assets.budget.probe_count} random parameter sets, and in brackets the error
    reduction from FiniteDifference."""
show_table(formatting.format_with_factors(probes, probe_factors), caption)

# %%
greeks = results.compute_greeks(runs, two_assets, state)
state_text = format_list([f"a {name} of {value:g}" for name, value in state.items()])
caption = (
    f"{two_assets.name}: price and Greeks today at {state_text}, in the middle of every range."
)
show_table(format_greeks(greeks), caption)

# %% [markdown]
# ## Outside the training ranges
#
# `Nnlci` refuses these problems. Here we apply the networks regardless, on the paper's meshes.

# %%
outside = results.summarize_outside(mean_squares, two_assets)
caption = f"""{two_assets.name}: the refined mesh's RMSE, and the factor by which each network cuts
    it, when one parameter of {two_assets.budget.outside_count} random parameter sets leaves its
    range."""
show_table(formatting.format_outside(outside), caption)

# %% [markdown]
# ## Timings
#
# The reviewer asks what else the same time would buy. These timings are stored: they are for three
# assets and the book's own ranges, whatever the parameters above. Nodes *near the money* have every
# spot between 70% and 150% of the strike. The DeepONet learns the whole grid from the parameters,
# on our training set, and solves nothing. The PINN trains for each parameter set anew, for three
# rounds on 6,000 points.

# %%
timings = costs.load_timings("digital")
methods = costs.tabulate_methods(timings)
caption = f"""Time on one core for one parameter set's whole grid, and the error on
    {timings["tuples"]} random sets (two for the PINN). Training includes its data. A network's best
    baseline is the fastest method with no network that reaches its error near the money. One that
    is less accurate than the refined mesh is given none."""
show_table(
    formatting.format_timings(methods),
    caption,
    numbers=methods.reset_index(names="method"),
    name="timings",
)

# %% [markdown]
# Simulation suits this contract. One set of paths prices every node, because a path that pays at
# one node pays at all those above it.

# %%
simulations = costs.tabulate_simulations(timings, "Our corrector")
simulations["text"] = formatting.format_simulations(simulations)
caption = f"""Monte Carlo's time to our corrector's RMSE near the money,
    {format_scientific(methods.traded["Our corrector"])}, and as a multiple of the corrector's time
    for the grid. An extrapolated time is on the low side, as fixed costs flatten the measured
    slope."""
show_table(pivot_texts(simulations, "sampling", "output").rename(columns=str.capitalize), caption)

# %%
caption = "Work–precision diagram. Filled markers use a network; lower left is better."
show_figure(costs.plot_work_precision(timings), caption)

# %% tags=["hide-input"]
two_solves, with_correction, whole_call = timings["overhead"].values()
display_markdown(f"""
    The shipped corrector's two solves take {format_duration(two_solves)}. Applying it adds
    {with_correction / two_solves - 1:.0%}, and with its checks all of `op.solve` adds
    {whole_call / two_solves - 1:.0%}.
""")
display_markdown(describe_benchmark("nnlci"))

# %% [markdown]
# **For these digitals, use no network.** The closed form is exact, and `op.price` takes it by
# default. A corrector is of interest only for a contract that has none.
#
# ## Try it
#
# `optionpde run nnlci_digital --set sigma=0.3,0.6 --set strike=5000` trains on other ranges.
#
# **Exercise 1.** Price a two-asset digital with unequal strikes by `Nnlci`, and find its error.
#
# <details><summary>Solution</summary>
#
# ```python
# import optionpde as op
#
# model = op.BlackScholes(rate=0.03, sigma=(0.2, 0.3), correlation=0.5)
# digital = op.Digital(strike=(50, 80), maturity=1, cash=10)
# corrected = op.price(model, digital, spot=(52, 79), method=op.Nnlci())
# print(corrected - op.price(model, digital, spot=(52, 79)))
# ```
#
# </details>
#
# **Exercise 2.** Richardson's extrapolation adds a fixed multiple of the refined price less the
# coarse one. When does that make the price worse?
#
# <details><summary>Solution</summary>
#
# When the two meshes' errors have opposite signs. Let them be $e_c$ and $e_r$. Extrapolation with a
# weight $w > 0$ leaves $(1 + w) e_r - w e_c$, and with opposite signs both terms have the sign of
# $e_r$. A payoff that jumps causes this whenever the meshes put the jump on opposite sides of the
# strike. Averaging the payoff over each cell removes the cause.
#
# </details>

# %% tags=["remove-cell"]
own, sparsest = by_case["own"], np.argmin(by_case["sparsest"])
text = f"""**[Our NNLCI corrector](../notebooks/nnlci_digital.ipynb)** cuts the mesh's error on
    digitals {format_factor(min(own))} to {format_factor(max(own))}, where a better scheme with no
    network gets {format_factor(min(by_case["no_network"]))} to
    {format_factor(max(by_case["no_network"]))}. On the paper's smallest training sets it falls to
    {format_factor(by_case["sparsest"][sparsest])}, against
    {format_factor(by_case["conditioned_sparsest"][sparsest])} for the published network."""
glue_markdown(text, "headline")

summary = results.collect_results(errors, probes, greeks)
names = [case.name for case in cases]
summary["headline"] = {
    key: dict(zip(names, values, strict=True)) for key, values in by_case.items()
}
summary["patch_effect"] = {", ".join(label): ratio for label, ratio in patch_effects.ratio.items()}
publish_results("nnlci_digital", parameters, summary, state)
