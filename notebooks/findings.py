# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Findings
#
# Whether the AM-PIRN paper reproduces is judged on the *literal* protocol, which trains as the
# paper prints. Its claims are judged on that and on our *tuned* one: see
# [the two protocols](../book/method.md#two-protocols). [Our own questions](#our-own-questions) are
# kept apart, and [NNLCI](#claims-about-nnlci) comes last. Every verdict is computed from the runs.

# %% tags=["parameters", "hide-input"]
# Parameters: edit them here, or set them with papermill or `optionpde run`.
seed = 0  # the first seed
device = "auto"  # auto, cpu or cuda
effort = "quick"  # smoke, quick or paper; the book itself is made at paper

# %% tags=["hide-input"]
from itertools import combinations

import numpy as np
import pandas as pd

import optionpde as op
from optionpde.book import plots, published
from optionpde.book.chapters import findings as chapter
from optionpde.book.chapters.am_pirn import plans, tables
from optionpde.book.chapters.am_pirn import scores as run_scores
from optionpde.book.chapters.am_pirn.scores import count_matches, describe_seeds, join_published
from optionpde.book.chapters.am_pirn.tables import (
    format_estimate,
    format_matches,
    format_rate,
    pivot_errors,
)
from optionpde.book.chapters.nnlci import costs, results
from optionpde.book.chapters.nnlci.cases import Case
from optionpde.book.display import display_markdown, glue_markdown, show_figure, show_table
from optionpde.book.notebook import load_runs, publish_results, read_parameters
from optionpde.book.placeholder import Placeholder
from optionpde.book.statistics import (
    Estimate,
    compute_median,
    estimate_geometric_mean,
    estimate_pseudomedian,
    estimate_quotient,
    estimate_rate,
)
from optionpde.book.style import format_factor, format_list, format_scientific, get_display_name
from optionpde.runs import scoring

parameters = read_parameters(chapter.Parameters, globals())
PROTOCOLS, NOT_RUN = plans.PROTOCOLS, tables.NOT_RUN
has_verdicts = parameters.effort == "paper"
headline, summary = Placeholder(), Placeholder()

# %% [markdown]
# The verdicts are on the methods as we [read them](../book/departures.md). We do not have the
# authors' code, and another reading could rank the methods otherwise.
#
# ## The runs
#
# The problems are the paper's four examples, at the budgets of their chapters. Each has the runs of
# the paper's tables, and the variations that the sections below describe. `scores` has a row for
# each run.

# %%
problems = {
    "black_scholes": op.examples.black_scholes(),
    "barles_soner": op.examples.barles_soner(),
    "cev": op.examples.cev(),
    "heston": op.examples.heston(),
}
if parameters.effort == "quick":
    del problems["barles_soner"], problems["heston"]  # the slow ones

plan = chapter.plan_examples(problems, parameters)

# %%
runs = load_runs(plan, parameters.effort)
scores = chapter.score_runs(runs)
central = scores.query("group in ['central', 'variation']")
METHODS = ["pinn", "ram-pinn", "wam-pinn", "am-pirn"]
paper_methods = central[central.method.isin(METHODS)]


# %% tags=["hide-input"]
def show_grid(rows: dict, caption: str, name: str) -> None:
    """`rows` maps each row's label to its cells, by column."""
    table = pd.DataFrame(rows).T.rename(index=get_display_name, columns=get_display_name)
    show_table(table, caption, name=name)


caption = """Relative L2 error at the central point counts: the median and range over n seeds. The
    examples' chapters have the published values beside these."""
table = pivot_errors(
    paper_methods.sort_values("protocol", kind="stable"), ["protocol", "method"], "example"
)
show_table(table[[*map(get_display_name, problems)]], caption, name="errors")

# %% [markdown]
# ## Does the paper reproduce?
#
# A cell of Tables 2 to 8 *matches* if our median is within a factor of three of it, either way. The
# paper prints each central setting in two tables, and we count it twice as well. An example is
# *reproduced* if two thirds of its cells that were run match, and *reproduced in part* if a third
# do. Residuals are those on the test grid, a choice made before the literal runs:
# [other definitions](#which-residual-was-published) are counted below.


# %%
def collect_cells(residual: str = "residual") -> pd.DataFrame:
    """A row for each cell of the paper's tables."""
    by_example = scores.groupby("example", sort=False)
    return pd.concat(join_published(rows, e, has_verdicts, residual) for e, rows in by_example)


def judge_reproduction(counts: dict[str, int]) -> str:
    if not counts["run"]:
        return NOT_RUN
    thirds = 3 * counts["matched"] // counts["run"]
    return ["not reproduced", "reproduced in part", "reproduced"][min(thirds, 2)]


cells = collect_cells()
cells_by_example = dict(list(cells.groupby("example", sort=False))) | {"All": cells}

# %% tags=["hide-input"]
rows = {}
for example, subset in cells_by_example.items():
    name = get_display_name(example)
    link = f"[{name}]({example}.ipynb#published-literal-and-tuned)" if example in problems else name
    rows[link] = {("Published", "cells"): str(subset.published.count())}
    for protocol in PROTOCOLS:
        for metric, title in {"relative_l2": "errors", "residual": "residuals"}.items():
            counts = count_matches(subset[subset.metric == metric], protocol)
            rows[link][protocol.title(), title] = format_matches(counts)
    rows[link]["Verdict", "literal"] = judge_reproduction(count_matches(subset))
if has_verdicts:
    caption = "The cells that match, of those that were run. Each example links to all its cells."
    show_grid(rows, caption, "matches")
else:
    display_markdown("*Published values need the paper's budget.*")

# %% [markdown]
# ## How a claim is judged
#
# A seed fixes the initial points, so we compare two methods in pairs of runs with the same example
# and seed, at the central point counts. The effect size is a ratio, and below one it favours the
# claim. On one example it is the geometric mean of the pairs' ratios, with a 95% interval by
# Student's *t* on their logarithms. Across examples the ratios span orders of magnitude, so there
# it is their Hodges–Lehmann estimate, with the 95% interval of Wilcoxon's signed-rank test. That
# needs six pairs.
#
# A comparison **holds** if its interval lies below one, and **does not hold** if it lies above. It
# shows **no difference** only if the whole interval is within a factor of 1.25 of one. Otherwise it
# is **undecided**. The verdict pools the examples, which can hide those that disagree, so each has
# its own column. We make no correction for the number of comparisons.
#
# One run that diverges would swamp a mean, so scores are capped: an error at 1, which is that of
# pricing everything at zero, and a residual at 1e4, which is above any in the paper.

# %%
EQUIVALENCE_FACTOR = 1.25
MAX_SCORES = {"relative_l2": 1.0, "residual": 1e4, "training_residual": 1e4, "unsteadiness": 10.0}


def judge_ratio(estimate: Estimate | None) -> str:
    if estimate is None:
        return NOT_RUN
    low, high = estimate.interval
    if high < 1 or low > 1:
        return "holds" if high < 1 else "does not hold"
    is_narrow = low > 1 / EQUIVALENCE_FACTOR and high < EQUIVALENCE_FACTOR
    return "no difference" if is_narrow else "undecided"


def judge_threshold(estimate: Estimate | None, threshold: float) -> str:
    """The claim is that the estimated value is above `threshold`."""
    if estimate is None:
        return NOT_RUN
    low, high = estimate.interval
    return "holds" if low > threshold else "does not hold" if high < threshold else "undecided"


def combine_verdicts(verdicts: list[str]) -> str:
    """Of a claim that needs all of its comparisons."""
    outcomes = set(verdicts) - {NOT_RUN}
    if len(outcomes) <= 1:
        return outcomes.pop() if outcomes else NOT_RUN
    if "does not hold" in outcomes:
        return "does not hold"
    return "holds in part" if "holds" in outcomes else "undecided"


# %%
def pivot_scores(protocol: str, metric: str) -> pd.DataFrame:
    """Capped scores, with a row for each (example, seed) and a column for each method."""
    rows = central[central.protocol == protocol]
    table = rows.pivot(index=["example", "seed"], columns="method", values=metric)
    return table.reindex(columns=central.method.unique()).clip(upper=MAX_SCORES[metric])


def estimate_ratio(ratios: pd.Series) -> Estimate | None:
    """`ratios` is indexed by seed, or by example and seed."""
    ratios = ratios.dropna()
    is_pooled = ratios.index.nlevels > 1 and len(ratios.index.unique("example")) > 1
    estimate = estimate_pseudomedian if is_pooled else estimate_geometric_mean
    return estimate(ratios) if len(ratios) else None


# %% [markdown]
# The folded cell lays out the tables. Its `show_comparisons` applies `estimate_ratio` to the pairs
# of each example and of all, and records a claim's verdict under each protocol.

# %% tags=["hide-input"]
CLAIMS = {
    "residual": "Adaptive sampling lowers the PDE residual",
    "error": "Adaptive sampling lowers the price error",
    "best-residual": "AM-PIRN has a lower residual than RAM-PINN and WAM-PINN",
    "best-error": "AM-PIRN has a lower error than RAM-PINN and WAM-PINN",
    "skip-connections": "Skip connections lower the price error",
    "steadiness": "AM-PIRN converges more steadily than RAM-PINN and WAM-PINN",
    "dimension": "AM-PIRN's advantage grows with the dimension",
    "reversals": "A smaller residual need not mean a smaller error",
    "cev": "The plain PINN fails on CEV",
}
verdicts = {protocol: {} for protocol in PROTOCOLS}  # by claim: the verdict, and its effect size


def select_example(values: pd.Series, example: str) -> pd.Series:
    return values if example == "All" else values[values.index.get_level_values(0) == example]


def format_with_count(estimate: Estimate | None) -> str:
    return format_estimate(estimate) + (f"\nn = {estimate.sample_count}" if estimate else "")


def display_verdict(claim: str) -> None:
    if has_verdicts:
        texts = [f"{protocol} protocol: {verdicts[protocol][claim][0]}" for protocol in PROTOCOLS]
        display_markdown(f"**Verdict, {'; '.join(texts)}.**")


def show_comparisons(
    name: str, *method_pairs: tuple[str, str], metric: str = "relative_l2"
) -> None:
    """If `name` is in `CLAIMS`, also judge that claim. Its effect size is the least favourable."""
    rows = {}
    for protocol in PROTOCOLS:
        table, pooled = pivot_scores(protocol, metric), []
        for first, second in method_pairs:
            ratios = table[first] / table[second]
            if not ratios.count() and {first, second} - {*METHODS}:
                continue  # a variation has only the tuned protocol
            estimates = {e: estimate_ratio(select_example(ratios, e)) for e in (*problems, "All")}
            row = {example: format_with_count(estimate) for example, estimate in estimates.items()}
            pooled.append(estimates["All"])
            if has_verdicts:
                outcome = judge_ratio(estimates["All"])
                row["The first is"] = {"holds": "lower", "does not hold": "higher"}.get(
                    outcome, outcome
                )
            rows[protocol, f"{get_display_name(first)} ÷ {get_display_name(second)}"] = row
        weakest = max(filter(None, pooled), default=None)
        verdicts[protocol][name] = combine_verdicts([*map(judge_ratio, pooled)]), weakest
    subject = {
        "relative_l2": "relative L2 error",
        "residual": "mean squared residual on the test grid",
        "training_residual": "mean squared residual on its training points",
    }.get(metric, metric)
    caption = f"The first method's {subject} over the second's, with a 95% interval from n pairs."
    show_grid(rows, caption, name)
    if name in CLAIMS:
        display_verdict(name)


# %% [markdown]
# ## Claims about AM-PIRN
#
# ### Adaptive sampling lowers the PDE residual
#
# This is the paper's central claim. Under the literal protocol the plain PINN has one round and
# the others ten, so the ratio includes longer training. Under the tuned one, all have ten.

# %%
adaptive_pairs = [(method, "pinn") for method in METHODS[1:]]
show_comparisons("residual", *adaptive_pairs, metric="residual")

# %% [markdown]
# On the training points the comparison is less fair, since a sampler moves its points to where the
# residual is large. We give it because
# [it may be what was published](#which-residual-was-published).

# %%
show_comparisons("training-residual", *adaptive_pairs, metric="training_residual")

# %% [markdown]
# ### Adaptive sampling lowers the price error

# %%
show_comparisons("error", *adaptive_pairs)

# %% [markdown]
# ### AM-PIRN outperforms RAM-PINN and WAM-PINN
#
# The abstract claims this both for the residual and for the price.

# %%
rival_pairs = [("am-pirn", "ram-pinn"), ("am-pirn", "wam-pinn")]
show_comparisons("best-residual", *rival_pairs, metric="residual")

# %%
show_comparisons("best-error", *rival_pairs)

# %% [markdown]
# ### Skip connections lower the price error
#
# AM-PIRN differs from RAM-PINN in its network alone. On the one-asset examples we add the residual
# network on collocation points that never move, which completes a 2 × 2 factorial design.

# %%
show_comparisons("skip-connections", ("am-pirn", "ram-pinn"), ("skips alone", "pinn"))

# %% [markdown]
# ### AM-PIRN converges more steadily
#
# The paper contrasts its "monotonic decrease" with the oscillations of RAM-PINN and WAM-PINN. A
# run's *unsteadiness* is the product of the factors by which its error rose from one round to the
# next: one if it never rose. It is capped at 10, which is also the score of a failed run.

# %%
central = central.assign(unsteadiness=central.unsteadiness.mask(central.has_failed, np.inf))
show_comparisons("steadiness", *rival_pairs, metric="unsteadiness")

# %% [markdown]
# ### The advantage grows with the dimension
#
# Take AM-PIRN's error over the geometric mean of the other three methods'. If the claim is true,
# that ratio is smaller on Heston than on the one-asset examples. The interval of the quotient is
# Welch's. Heston is the only such example, so its dimension cannot be told from its other traits.
# [The basket chapter](basket.ipynb#table-dimension) tests the claim directly, on 1 to 100 assets.

# %%
rows = {}
for protocol in PROTOCOLS:
    errors = pivot_scores(protocol, "relative_l2")[METHODS].dropna()
    ratios = errors["am-pirn"] / errors[METHODS[:-1]].prod(axis=1) ** (1 / 3)
    heston = select_example(ratios, "heston")
    others = ratios.drop(heston.index)
    quotient = estimate_quotient(heston, others) if len(heston) and len(others) else None
    estimates = [estimate_geometric_mean(r) if len(r) else None for r in (others, heston)]
    estimates.append(quotient)
    rows[protocol] = dict(
        zip(["One asset", "Heston", "Quotient"], map(format_with_count, estimates), strict=True)
    )
    verdicts[protocol]["dimension"] = judge_ratio(quotient), quotient
show_grid(rows, "AM-PIRN's error over the other methods', with 95% intervals.", "dimension")
display_verdict("dimension")

# %% [markdown]
# ### A smaller residual need not mean a smaller error
#
# A seed has a *reversal* on an example if one method has a residual at least 1.5 times smaller than
# another's, and an error at least 1.5 times larger. Failed runs do not count. One reversal is
# enough for this claim, and none leaves it undecided.


# %%
def has_reversal(methods: pd.DataFrame) -> bool:
    logs = np.log(methods.query("not has_failed")[["residual", "relative_l2"]].to_numpy())
    differences = (first - second for first, second in combinations(logs, 2))
    return any(change.prod() < 0 and np.abs(change).min() > np.log(1.5) for change in differences)


def tabulate_rates(flags: pd.Series) -> dict[str, Estimate | None]:
    """For each example and for all. `flags` is indexed by example first."""
    subsets = {example: select_example(flags, example) for example in (*problems, "All")}
    return {e: estimate_rate(subset) if len(subset) else None for e, subset in subsets.items()}


# %%
rows = {}
for protocol in PROTOCOLS:
    seeds = paper_methods[paper_methods.protocol == protocol].groupby(["example", "seed"])
    rates = tabulate_rates(pd.Series({k: has_reversal(g) for k, g in seeds if len(g) > 1}))
    rows[protocol] = {example: format_rate(rate) for example, rate in rates.items()}
    outcome = NOT_RUN if not rates["All"] else "holds" if rates["All"].value else "undecided"
    verdicts[protocol]["reversals"] = outcome, rates["All"]
show_grid(rows, "Seeds with a reversal, and Wilson's 95% interval of their rate.", "reversals")
display_verdict("reversals")

# %%
table_runs = scores[scores.residual.notna() & ~(has_verdicts & scores.has_failed)]
points = table_runs.set_index(["example", "method"])[["residual", "relative_l2"]].sort_index()
panels = {
    example: {method: rows.to_numpy() for method, rows in points.loc[example].groupby("method")}
    for example in problems
}
caption = """Each run of the tables, under either protocol, by its two measures. At paper effort,
    failed runs are left out."""
show_figure(plots.plot_error_against_residual(panels), caption)

# %% [markdown]
# ### The plain PINN fails on CEV
#
# In the paper it [fails](#failed-runs) at all five point counts. The claim holds if the interval of
# its failure rate lies above a half, and does not if it lies below.

# %%
rows = {}
for protocol in PROTOCOLS:
    seeds = paper_methods.query("protocol == @protocol and example == 'cev' and method == 'pinn'")
    rate = estimate_rate(seeds.has_failed) if len(seeds) else None
    errors = ", ".join(map(format_scientific, seeds.relative_l2)) or NOT_RUN
    rows[protocol] = {"Failed": format_rate(rate), "Relative L2 error by seed": errors}
    verdicts[protocol]["cev"] = judge_threshold(rate, 0.5), rate
show_grid(rows, "The plain PINN on CEV, with Wilson's 95% interval of its failure rate.", "cev")
display_verdict("cev")

# %% [markdown]
# ## Our own questions
#
# The paper claims nothing about these.
#
# ### What separates the protocols?
#
# The tuned protocol adds a line search, scaling, and all the rounds for the plain PINN. A full
# factorial experiment on Example 1 and CEV takes them apart. A run records its first round, so the
# third factor needs no runs of its own.

# %%
FACTORS = {"line_search": "Line search", "scaling": "Scaling", "has_all_rounds": "All rounds"}
rows = scores.query(
    "example in @chapter.FACTORIAL_EXAMPLES and method in ['pinn', 'am-pirn']"
    " and (group == 'central' or group in @chapter.FACTORIAL_CELLS)"
)
first_rounds = rows.query("method == 'pinn'").eval("relative_l2 = first_round_relative_l2")
factorial = pd.concat(
    [
        first_rounds.assign(has_all_rounds=False),
        rows.query("rounds > 1").assign(has_all_rounds=True),
    ]
).drop_duplicates(["example", "method", "seed", *FACTORS])

# %% tags=["hide-input"]
rows = factorial.sort_values([*FACTORS], kind="stable")
labels = {
    "search": rows.line_search.map({False: "Fixed step", True: "Line search"}),
    "scale": rows.scaling.map({False: "unscaled", True: "scaled"}),
    "budget": rows.has_all_rounds.map({False: "one round", True: "all rounds"}),
}
rows = rows.assign(
    cell=labels["search"] + ", " + labels["scale"] + ", " + labels["budget"],
    column=rows.example.map(get_display_name) + ", " + rows.method.map(get_display_name),
)
caption = "Relative L2 error in each cell that has runs: the median and range over n seeds."
show_table(pivot_errors(rows, "cell", "column").sort_index(axis=1), caption, name="factorial")

# %% [markdown]
# A factor's *main effect* is the error with it over the error without it, as a geometric mean over
# the other factors' levels. It needs seeds that have every cell. The last two rows compare two
# cells each. The factors can interact, which the table above would show.


# %%
def estimate_effects(rows: pd.DataFrame) -> dict[str, Estimate | None]:
    """From one method's rows on one example."""
    has_budget_factor = not rows.has_all_rounds.all()
    levels = [[False, True], [False, True], [False, True] if has_budget_factor else [True]]
    design = pd.MultiIndex.from_product(levels, names=[*FACTORS])
    errors = rows.pivot(index="seed", columns=[*FACTORS], values="relative_l2")
    logs = np.log(errors.reindex(columns=design).clip(upper=MAX_SCORES["relative_l2"]))
    effects = {}
    for factor, title in [*FACTORS.items()][: 2 + has_budget_factor]:
        signs = np.where(design.get_level_values(factor), 2, -2) / len(design)
        effects[title] = logs.dropna() @ signs
    tuned, literal = logs[design[-1]], logs[design[0]]
    if has_budget_factor:
        effects["All rounds, given the other two"] = tuned - logs[True, True, False]
    effects["Tuned ÷ literal"] = tuned - literal
    return {title: estimate_ratio(np.exp(changes)) for title, changes in effects.items()}


effects = {key: estimate_effects(rows) for key, rows in factorial.groupby(["example", "method"])}

# %% tags=["hide-input"]
titles = max(effects.values(), key=len)
rows = {
    title: {key: format_with_count(e[title]) if title in e else "" for key, e in effects.items()}
    for title in titles
}
show_grid(rows, "Each factor's effect on the error, with a 95% interval from n seeds.", "effects")
texts = []
for (example, method), estimates in effects.items():
    if has_verdicts and estimates["Line search"] and estimates["Line search"].sample_count > 1:
        outcomes = {
            t.lower(): judge_ratio(estimates[t]) for t in FACTORS.values() if t in estimates
        }
        helpful = [title for title, outcome in outcomes.items() if outcome == "holds"]
        subject = f"{get_display_name(method)} on {get_display_name(example)}"
        texts.append(f"{subject}: {format_list(helpful) or 'none'}")
if texts:
    display_markdown(
        f"**The factors whose interval lies below one** are, for {'; for '.join(texts)}."
    )

# %% [markdown]
# ### Failed runs
#
# A run has *failed* if its loss is not finite, or its final relative L2 error is above 0.1. For one
# seed, the three dense networks share their first round, so they tend to fail together.

# %%
failure_rates = {
    (protocol, method): tabulate_rates(
        paper_methods.query("protocol == @protocol and method == @method")
        .set_index(["example", "seed"])
        .has_failed
    )
    for protocol in PROTOCOLS
    for method in METHODS
}
rows = {key: {e: format_rate(r) for e, r in rates.items()} for key, rates in failure_rates.items()}
caption = "Failed runs at the central point counts, with Wilson's 95% interval of their rate."
show_grid(rows, caption, "failures")

# %% tags=["hide-input"]
failure_counts = {
    get_display_name(method): sum(
        published.get_value("cev", "relative_l2", method, column) > run_scores.FAILURE_ERROR
        for column in published.COLUMNS
    )
    for method in METHODS
}
texts = [f"{name} fails at {count}" for name, count in failure_counts.items()]
display_markdown(f"By this rule, of the paper's five point counts on CEV, {format_list(texts)}.")

# %% [markdown]
# ### Which residual was published?
#
# The paper does not say where it measures the "PDE residual" of its tables. We count the published
# residuals that each reading matches. The second leaves out the kinks' layers near expiry, and the
# last adds the terminal and boundary terms to the third.

# %%
residual_counts = {}
for definition, title in run_scores.RESIDUAL_DEFINITIONS.items() if has_verdicts else ():
    residuals = collect_cells(definition).query("metric == 'residual'")
    for protocol in PROTOCOLS:
        for example in (*problems, "All"):
            subset = residuals if example == "All" else residuals[residuals.example == example]
            counts = count_matches(subset, protocol)
            residual_counts.setdefault((protocol, example), {})[title] = counts


# %% tags=["hide-input"]
def describe_best_definition(counts: dict[str, dict[str, int]]) -> str:
    best = max(counts.values(), key=lambda count: count["matched"])
    titles = [f"“{title}”" for title, count in counts.items() if count == best]
    subject = "all alike" if len(titles) == len(counts) else " or ".join(titles)
    return f"{subject} ({format_matches(best)})" if best["matched"] else "none"


if has_verdicts:
    rows = {k: {t: format_matches(c) for t, c in row.items()} for k, row in residual_counts.items()}
    show_grid(rows, "Published residuals within a factor of three, by definition.", "definitions")
    texts = [
        f"{get_display_name(example)}, {describe_best_definition(counts)}"
        for (protocol, example), counts in residual_counts.items()
        if protocol == "literal" and example != "All" and counts["Test grid"]["run"]
    ]
    if texts:
        overall = describe_best_definition(residual_counts["literal", "All"])
        display_markdown(f"""
            **The closest reading under the literal protocol: {overall}.** By example:
            {"; ".join(texts)}. A match is evidence of a definition, not proof.
        """)
else:
    display_markdown("*Published values need the paper's budget.*")

# %% [markdown]
# ### Do the published errors belong to the methods?
#
# On CEV and Heston, three different methods stop near 4e-2 in the paper, whatever the number of
# points. If that were the methods' limit, ours would stop there too.

# %%
rows = {}
for protocol in PROTOCOLS if has_verdicts else ():
    errors = pivot_scores(protocol, "relative_l2")
    for method in METHODS[1:]:
        rows[protocol, method] = {
            example: format_with_count(
                estimate_ratio(
                    published.get_value(example, "relative_l2", method)
                    / select_example(errors[method], example)
                )
            )
            for example in ("cev", "heston")
        }
if has_verdicts:
    caption = """The published error over ours, with a 95% interval from n seeds. An interval well
        above one shows that the published error is not the method's limit."""
    show_grid(rows, caption, "published-over-ours")

# %% [markdown]
# What else could put a floor under every method? One candidate is the fixed step of L-BFGS.

# %%
groups = {"central": "Line search", "fixed step": "Fixed step"}
rows = scores.query("method == 'am-pirn' and seed == @parameters.seed and group in @groups")
table = rows.query("scaling").pivot(index="example", columns="group", values="relative_l2")
if has_verdicts:
    table["Paper"] = [published.get_value(name, "relative_l2", "am-pirn") for name in table.index]
table = table.rename(index=get_display_name, columns=groups).rename_axis(index=None, columns=None)
caption = "AM-PIRN's relative L2 error with scaling, under two readings of L-BFGS, for one seed."
show_table(table, caption, formats=format_scientific)

# %% [markdown]
# Another is a mismatch between the problem that is solved and the one that is scored. We solve
# other readings of the paper by formula or by finite differences, and measure how far each lies
# from the reference.

# %%
put, call = op.examples.cev(), op.examples.heston()


def compute_printed_values(spot: np.ndarray, time: np.ndarray) -> np.ndarray:
    return np.where(spot > 0, put.contract.strike * np.exp(-put.model.rate * time), 0.0)


def discount_payoff(spot: np.ndarray, variance: np.ndarray, time: np.ndarray) -> np.ndarray:
    discount = np.exp(-call.model.rate * (call.maturity - time))
    return np.maximum(spot - call.contract.strike * discount, 0.0)


def impose_spot_at_top(spot: np.ndarray, variance: np.ndarray, time: np.ndarray) -> np.ndarray:
    return np.where(variance < 1, discount_payoff(spot, variance, time), spot)


# %%
def measure_mismatch(problem: op.Problem, boundary: object, nodes: int | tuple[int, int]) -> float:
    solution = op.solve(problem.replace(boundary=boundary), op.FiniteDifference(nodes=nodes))
    return scoring.compute_distance(solution, scoring.solve_reference(problem))


rescaled = op.examples.cev(sigma=put.model.sigma * put.contract.strike**0.5)
distances = {
    "CEV: σ as the volatility at the strike in the formula only": scoring.compute_distance(
        op.solve(put), scoring.solve_reference(rescaled)
    ),
    "CEV: the boundary values as printed": measure_mismatch(put, compute_printed_values, 801),
}
for reading, boundary in {
    "the discounted payoff on every boundary": discount_payoff,
    "U = S at v = 1, the limit for infinite variance": impose_spot_at_top,
    "no prices imposed at v = 1": "limits",
}.items():
    distances[f"Heston: {reading}"] = measure_mismatch(call, boundary, (201, 101))
caption = "The error that a perfect solver would be charged under each other reading."
show_table(pd.DataFrame({"Relative L2 distance": distances}), caption, formats=format_scientific)

# %% [markdown]
# A distance of the same order as the published errors shows that such a mismatch *could* account
# for them. It does not show that one did: the paper says too little about its set-up to tell.
#
# ### Other networks and samplers
#
# These variations have the tuned protocol. The paper does not say how many residual blocks it uses,
# so we try one as well as our usual two.

# %%
show_comparisons("networks", ("am-pirn", "skips alone"), ("one block", "am-pirn"))

# %% [markdown]
# The paper sets its sampler against three earlier ones without running them. RAR, by
# [Lu et al. (2021)](../book/references.md#lu2021),
# adds the points of largest residual. RAD and RAR-D, by
# [Wu et al. (2023)](../book/references.md#wu2023), redraw all the points, or add
# some, from a density that grows with the residual. We run them on the dense network, on the
# one-asset examples, with the same rounds and steps. RAD has the same number of points throughout.
# The two that grow start with the fixed points, and reach the same total in the last round.

# %%
show_comparisons("samplers", ("rar", "ram-pinn"), ("rad", "ram-pinn"), ("rar-d", "ram-pinn"))

# %%
caption = "Relative L2 error of the variations: the median and range over n seeds."
show_table(pivot_errors(scores.query("group == 'variation'"), "method", "example"), caption)

# %% [markdown]
# ### Error against seconds
#
# Equal steps are not equal time. The residual network has one layer of tanh fewer, and resampling
# takes time of its own. Finite differences solve these problems in a small fraction of these times:
# see [speed](speed.ipynb).

# %%
panels = {e: {m: runs[e, published.CENTRAL, m] for m in METHODS} for e in problems}
caption = """Error after each round against CPU time, under the tuned protocol: medians over seeds,
    and the errors' range. The time is the training thread's, on a machine with other work."""
show_figure(plots.plot_convergence(panels, against_time=True), caption)

# %% [markdown]
# ## Claims about NNLCI
#
# The evidence is in the [digital](nnlci_digital.ipynb) and [barrier](nnlci_barrier.ipynb) chapters.
# We know the paper only through a review, and **the factors depend on the parameter ranges, which
# we chose**. So we compare error reduction factors, not errors. Each claim is judged on the
# conditioned network, the better of our two readings, against a threshold of our choosing. It holds
# if the 95% interval over the training seeds lies above the threshold, and does not hold if it lies
# below. A timing is one measurement, with no interval.

# %%
corrector_claims = pd.DataFrame(
    [
        ("It cuts the error by the reported factors", "our factor ÷ the reported", 0.9),
        ("Very few parameter sets suffice", "factor from the fewest ÷ from the most", 0.5),
        ("A patch of one node improves the result", "its factor", 1.0),
        ("It costs less than the reference mesh", "that mesh's seconds ÷ its own", 1.0),
        ("Does it beat Richardson extrapolation?", "its factor ÷ Richardson's", 1.0),
        ("Does it come within half of our corrector?", "its factor ÷ our corrector's", 0.5),
        ("Is it the fastest route to its accuracy?", "the best baseline's seconds ÷ its own", 1.0),
    ],
    index=["factors", "few", "local", "time", "richardson", "corrector", "fastest"],
    columns=["claim", "measure", "threshold"],
)


def compute_factors(case: Case) -> pd.Series:
    """Each seed's error reduction factor, by method and training set."""
    records = load_runs(case.plan_published(), parameters.effort)
    mean_squares = results.tabulate_mean_squares(records).query("region == 'all nodes'")
    errors = results.summarize_errors(mean_squares).set_index(["method", "training"])
    return errors.refined_rmse / errors.seed_rmses.map(np.array)


def measure_case(case: Case, factors: pd.Series) -> dict[str, Estimate]:
    conditioned, (largest, *_, smallest) = factors["conditioned"], case.training_names
    default = conditioned[case.protocol.default_training]
    quotients = [conditioned[name] / factor for name, factor in case.reported_factors.items()]
    ratios = {
        "factors": np.exp(np.log(quotients).mean(axis=0)),
        "few": conditioned[smallest] / conditioned[largest],
        "local": default,
        "richardson": default / factors["richardson", ""].mean(),
        "corrector": conditioned[largest] / factors["patch", largest],
    }
    measures = {name: estimate_geometric_mean(values) for name, values in ratios.items()}
    if benchmark := {"Three assets": "digital", "Barrier": "barrier"}.get(case.name):
        timings = costs.tabulate_methods(costs.load_timings(benchmark))
        own = timings.loc["NNLCI, conditioned"]
        seconds = {"time": timings.seconds["Reference mesh"], "fastest": own.baseline_seconds}
        for name, value in seconds.items():
            measures[name] = Estimate(value / own.seconds, (value / own.seconds,) * 2, 1)
    return measures


# %%
cases = chapter.build_corrector_cases(parameters) if has_verdicts else []
factors = {case.name: compute_factors(case) for case in cases}
measures = {case.name: measure_case(case, factors[case.name]) for case in cases}
corrector_verdicts = {
    name: {
        case_name: judge_threshold(estimates[name], threshold)
        for case_name, estimates in measures.items()
        if name in estimates
    }
    for name, threshold in corrector_claims.threshold.items()
}


# %% tags=["hide-input"]
def show_corrector_claims(names: list[str], words: dict[str, str], caption: str, name: str) -> None:
    """`words` replaces the wording of verdicts."""
    rows = {}
    for key, claim in corrector_claims.loc[names].iterrows():
        row = {"Measure": f"{claim.measure}, above {claim.threshold:g}"}
        for case_name, estimates in measures.items():
            page = "nnlci_barrier" if case_name == "Barrier" else "nnlci_digital"
            section = "timings" if key in ("time", "fastest") else "the-published-method"
            if (estimate := estimates.get(key)) is None:
                row[case_name] = "not timed"
                continue
            text = (
                format_estimate(estimate) if estimate.sample_count > 1 else f"{estimate.value:.2f}"
            )
            verdict = corrector_verdicts[key][case_name]
            row[case_name] = f"{text}\n[{words.get(verdict, verdict)}]({page}.ipynb#{section})"
        rows[claim.claim] = row
    seed_count = cases[0].budget.seed_count
    show_grid(rows, f"{caption}, with 95% intervals from {seed_count} seeds.", name)


if has_verdicts:
    show_corrector_claims([*corrector_claims.index[:4]], {}, "The NNLCI paper's claims", "nnlci")
else:
    display_markdown("*These verdicts need the paper's budget.*")

# %% [markdown]
# The barrier's verdict is for our ranges: its chapter gives the factor against
# [their width](nnlci_barrier.ipynb#the-width-of-the-ranges). The paper's claim about time is
# against the reference mesh alone. The next questions are the reviewer's and ours. Our corrector
# changes more than the patch, so see also
# [the patch's own effect](nnlci_digital.ipynb#the-effect-of-the-patch)
# and [where ours loses](nnlci_digital.ipynb#where-our-corrector-loses).

# %% tags=["hide-input"]
if has_verdicts:
    words = {"holds": "yes", "does not hold": "no"}
    questions = [*corrector_claims.index[4:]]
    show_corrector_claims(questions, words, "Further questions on NNLCI", "nnlci-questions")

# %% [markdown]
# The folded cells collect the verdicts, for the top of this page and for the book's front page.

# %% tags=["hide-input"]
total = count_matches(cells)
if not has_verdicts:
    reproduction = "**Verdicts need the paper's budget,** so this page shows the evidence alone."
elif total["run"]:
    missing_count = total["published"] - total["run"]
    reproduction = f"""**Trained as printed, AM-PIRN's experiments match
        [{format_matches(total)} published values](../notebooks/findings.ipynb#table-matches)
        within a factor of three**"""
    reproduction += f", and the other {missing_count} were not run." if missing_count else "."
else:
    reproduction = (
        f"**None of AM-PIRN's {total['published']} published values was run as printed.**"
    )
reproduction = " ".join(reproduction.split())
with headline.fill():
    display_markdown(reproduction)

rows = {}
for name, claim in CLAIMS.items():
    row = rows[f"[{claim}](#table-{name})"] = {}
    for protocol in PROTOCOLS:
        verdict, estimate = verdicts[protocol][name]
        format_effect = format_rate if name in ("reversals", "cev") else format_estimate
        row[protocol.title(), "verdict"] = verdict
        row[protocol.title(), "effect"] = format_effect(estimate) if estimate else ""
seed_texts = [
    f"{protocol.title()}: "
    + "; ".join(
        f"{get_display_name(example)}, {describe_seeds(seeds[seeds.protocol == protocol])}"
        for example, seeds in paper_methods.groupby("example", sort=False)
    )
    for protocol in PROTOCOLS
]
caption = f"""The AM-PIRN paper's claims, each linked to its evidence. An effect is a ratio that
    favours the claim below one, for its least favourable comparison, or else a count. Brackets are
    95% intervals. {". ".join(seed_texts)}."""
if has_verdicts:
    with summary.fill():
        show_grid(rows, caption, "verdicts")


# %% tags=["hide-input"]
def summarize_example(example: str) -> dict:
    """The lowest and highest of the four methods' central values, and the verdict."""
    subset = cells_by_example[example].dropna(subset="published")
    metric = "relative_l2" if "relative_l2" in set(subset.metric) else "residual"
    values = subset[(subset.metric == metric) & (subset.varied == "fixed")][4:8]
    ranges = {
        source: [values[source].min(), values[source].max()] if values[source].count() else None
        for source in ("published", *PROTOCOLS)
    }
    counts = count_matches(subset)
    return {"measure": metric, **ranges, "cells": counts, "verdict": judge_reproduction(counts)}


def summarize_cases(selected: list[Case]) -> dict:
    """The same for NNLCI's factors, over the reported training sets."""
    keys = [(case, name) for case in selected for name in case.reported_factors]
    values = {"published": [case.reported_factors[name] for case, name in keys]}
    for source, method in {"literal": "literal", "tuned": "conditioned"}.items():
        values[source] = [np.median(factors[case.name][method, name]) for case, name in keys]
    outcomes = {corrector_verdicts["factors"][case.name] for case in selected}
    words = {"holds": "reproduced", "does not hold": "not reproduced"}
    verdict = "reproduced in part" if "holds" in outcomes else "undecided"
    if len(outcomes) == 1:
        verdict = words.get(*outcomes, "undecided")
    ranges = {source: [min(numbers), max(numbers)] for source, numbers in values.items()}
    return {"measure": "factor", **ranges, "verdict": verdict}


examples = {}
if has_verdicts:
    examples = {example: summarize_example(example) for example in problems}
    examples |= {
        "nnlci_digital": summarize_cases(cases[:-1]),
        "nnlci_barrier": summarize_cases(cases[-1:]),
    }

# %% tags=["remove-cell"]
TITLES = {"nnlci_digital": "Digitals", "nnlci_barrier": "Barrier"}
MEASURES = {"relative_l2": "error", "residual": "residual", "factor": "error reduction"}
SOURCES = {"published": "Published", "literal": "As printed", "tuned": "Tuned"}
PAGE = "../notebooks/findings.ipynb"


def describe_verdicts(claim: str) -> str:
    literal, tuned = (verdicts[protocol][claim][0] for protocol in PROTOCOLS)
    return literal if literal == tuned else f"{literal} (as printed), {tuned} (tuned)"


def format_score(score: float) -> str:
    return format_scientific(score) if score < MAX_SCORES["residual"] else "diverged"


rows = {}
for example, values in examples.items():
    format_value = format_factor if example in TITLES else format_score
    title = TITLES.get(example, get_display_name(example))
    row = rows[
        f'<a href="../notebooks/{example}.ipynb">{title}</a>, {MEASURES[values["measure"]]}'
    ] = {
        name: " to ".join(map(format_value, values[source] or ())) or NOT_RUN
        for source, name in SOURCES.items()
    }
    verdict, anchor = values["verdict"], "nnlci" if example in TITLES else "matches"
    if example in TITLES:
        verdict += " on our ranges"
    elif values["cells"]["run"]:
        verdict += f" ({format_matches(values['cells'])})"
    row["Verdict"] = f'<a href="{PAGE}#table-{anchor}">{verdict}</a>'
if has_verdicts:
    subjects = {
        "residual": "Adaptive sampling lowers the residual",
        "error": "It lowers the price error",
        "best-error": "AM-PIRN beats its two rivals",
        "cev": "The plain PINN fails on CEV",
    }
    claims = [
        f"[{text}]({PAGE}#table-{name}): {describe_verdicts(name)}."
        for name, text in subjects.items()
    ]
    table = pd.DataFrame(rows).T.to_html(escape=False, border=0, classes="results")
    block = f'<div class="scrollable" style="overflow-x: auto">{table}</div>'
    glue_markdown(f"{reproduction} {' '.join(claims)}\n\n{block}", "verdicts")

rows = scores[~scores.group.str.startswith("fixed ×")]
is_literal = (rows.group == "central") & (rows.protocol == "literal")
labels = rows.method + (", " + rows.group.mask(is_literal, "literal"))
labels = labels.str.replace(", (central|variation)$", "", regex=True)
by_label = rows.groupby(["example", labels], sort=False).relative_l2.agg(compute_median)
numbers = {"relative_l2": {example: by_label[example].to_dict() for example in problems}}
if has_verdicts:
    numbers["literal_cells"], numbers["examples"] = total, examples
    numbers["claims"] = {
        name: {
            protocol: dict(zip(Estimate._fields, verdicts[protocol][name][1] or (), strict=False))
            | {"verdict": verdicts[protocol][name][0]}
            for protocol in PROTOCOLS
        }
        for name in CLAIMS
    }
    numbers["nnlci_claims"] = corrector_verdicts
publish_results("findings", parameters, numbers, {})
