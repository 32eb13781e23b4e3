# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Speed
#
# This page times the library's training, meshes, array functions and calibration beside the usual
# tools, and ends with [what is still slower](#still-slower-than-a-peer).

# %% tags=["parameters", "hide-input"]
# Parameters: edit them here, or set them with papermill or `optionpde run`.
effort = "quick"  # smoke, quick or paper; the book itself is made at paper

# %% tags=["hide-input"]
import pandas as pd

from optionpde.book.benchmarks import describe_benchmark, load_benchmark
from optionpde.book.display import display_markdown, glue_markdown, show_table
from optionpde.book.notebook import publish_results, read_parameters
from optionpde.book.placeholder import Placeholder
from optionpde.book.style import format_duration, format_factor, format_list, format_scientific

parameters = read_parameters(None, globals())
finding = Placeholder()

# %% [markdown]
# The timings are stored, and nothing is timed when the book is built. In each table the solvers
# ran in turn in one process, on one thread, with the machine otherwise idle. Each time is the best
# of several, after a first call that is not counted. Brackets give a peer's time as a multiple of
# ours.


# %%
def load_timings(benchmark: str, table: str) -> pd.DataFrame:
    """Seconds, with a row for each case and a column for each solver. The first is ours."""
    return pd.DataFrame.from_dict(load_benchmark(benchmark)["tables"][table], orient="index")


def compute_speedups(timings: pd.DataFrame) -> pd.DataFrame:
    """Each peer's time as a multiple of ours."""
    return timings.iloc[:, 1:].div(timings.iloc[:, 0], axis=0)


slower_rows = []


def show_frame(timings: pd.DataFrame, caption: str, name: str | None = None) -> None:
    """With a `name`, the other columns are peers, and a case in which one is faster is recorded."""
    texts, speedups = timings.map(format_duration, na_action="ignore"), compute_speedups(timings)
    for peer in speedups:
        texts[peer] += "\n(" + speedups[peer].map(format_factor, na_action="ignore") + ")"
    show_table(
        texts.fillna("not run"), caption, numbers=timings.reset_index(names="case"), name=name
    )
    for case, row in speedups[speedups.min(axis=1) < 1].iterrows() if name else ():
        slower_rows.append((f"[{case}](#table-{name})", row.idxmin(), 1 / row.min()))


def show_timings(benchmark: str, table: str, caption: str, has_peers: bool = True) -> None:
    name = f"{benchmark}-{table}".replace(" ", "-").replace("_", "-")
    show_frame(load_timings(benchmark, table), caption, name if has_peers else None)


# %% [markdown]
# ## Training
#
# A network of five layers of twenty units is so small that PyTorch spends its time on dispatch and
# memory traffic, and second derivatives need three nested passes. Our kernel carries the price and
# its derivatives forward together, through tiles of points that stay in the processor's cache. The
# [method page](../book/method.md#the-kernel) says how.
#
# Ours is timed through the public call, so drawing and packing the points is included. The peers'
# set-up is left out. All have the same dense network, points and float32. JAX has forward-mode
# derivatives, and its whole loop is under `jit`.

# %%
show_timings("training-narrow", "adam", "Time for one Adam step, without AVX-512.")
show_timings("training-narrow", "lbfgs", "Time for one L-BFGS iteration, with a history of 50.")
display_markdown(describe_benchmark("training-narrow"))

# %% [markdown]
# Our kernel's time goes on arithmetic, and that of PyTorch and DeepXDE does not. So with AVX-512,
# where a vector register holds twice as much, the speed-up over them is larger. JAX was not run on
# that processor.

# %%
show_timings("training", "adam", "Time for one Adam step, with AVX-512.")
show_timings("training", "lbfgs", "Time for one L-BFGS iteration, with AVX-512.")
display_markdown(describe_benchmark("training"))

# %% [markdown]
# ## Finite differences and formulas
#
# Each time is that of the public call for one random contract, set-up included. On the same mesh,
# both sides use the same scheme, nodes and steps.

# %%
show_timings("finite_differences", "same mesh", "Time for one price on the same mesh.")

# %% [markdown]
# For the same error, each side runs a range of settings, and we interpolate the time at which its
# RMS error falls to 3e-4 on a strike of 100. These work–precision curves are
# [plotted](reference_solvers.ipynb#beside-quantlib) with the reference solvers. Ours extrapolates
# by itself when given a tolerance. QuantLib's engines do not, so we also time them with
# Richardson's extrapolation added from outside. "With no mesh" is QuantLib's
# Andersen–Lake–Offengenden engine, which is timed [below](#arrays-of-options) against our default
# for that option.

# %%
show_timings("finite_differences", "same error", "Time for one price with an RMS error of 3e-4.")
show_timings("finite_differences", "others", "A three-asset digital, and a grid of Fourier prices.")

# %% [markdown]
# Heston is hardest at market parameters, where the variance reaches zero. Here ξ is 1 to 1.6 and ρ
# is −0.8 to −0.6. Ours is the default call, which refines until its error estimate is under 1e-5 of
# the strike. QuantLib makes one solve on 201 × 101 nodes with 100 steps, and estimates no error.

# %%
show_timings("finite_differences", "market", "Time for one Heston price at market parameters.")
display_markdown(describe_benchmark("finite_differences"))

# %% [markdown]
# ## Arrays of options
#
# Each side is timed through its public call, with the peer at its quickest setting for the stated
# accuracy. Americans are within 5e-6 of the strike, and each has its own exercise boundary. Heston
# prices are within 1e-9 of the strike.

# %% tags=["hide-input"]
chains = load_benchmark("chains")["tables"]
array_timings = pd.DataFrame(
    {
        f"{work}, {row['count']:,} at once": {
            "optionpde": row["microseconds"] * 1e-6,
            "Peer": row["peer_microseconds"] * 1e-6,
        }
        for work, row in chains["arrays"].items()
    }
).T
peers = format_list([row["peer"] for row in chains["arrays"].values()])
show_frame(array_timings, f"Time for each option. The peers, in order, are {peers}.", "arrays")
single_calls = pd.Series(chains["single_call_microseconds"], name="optionpde") * 1e-6
show_frame(single_calls.to_frame(), "Time for one call with plain numbers.")
display_markdown(describe_benchmark("chains"))

rows = load_benchmark("fourier")["tables"]["chains"]
heston_timings = pd.DataFrame({f"Heston, {case}": row["seconds"] for case, row in rows.items()}).T
show_frame(heston_timings, "Time for each option of a chain with 50 strikes an expiry.", "fourier")
display_markdown(describe_benchmark("fourier"))

# %% [markdown]
# ## Asians
#
# The peer runs at its quickest setting within 1e-3 of the price, or else at the first that takes
# over half a second. Its difference from our price is in the row's name.

# %% tags=["hide-input"]
asian_timings = pd.DataFrame(
    {
        f"{row['model']}, {row['average']} Asian of {row['fixings']} fixings; {row['peer']}, "
        f"{format_scientific(row['difference from peer'])} apart": {
            "optionpde": row["seconds"],
            "QuantLib": row["peer seconds"],
        }
        for row in load_benchmark("asians")["tables"]["asians"]
    }
).T
show_frame(asian_timings, "Time for one price.", "asians")
display_markdown(describe_benchmark("asians"))

# %% [markdown]
# [Calibration](calibration.ipynb#table-timings), [basket networks](basket.ipynb) and
# [the Heston family](heston_family.ipynb) are timed in their chapters.
#
# ## Two cores
#
# A sweep gives each core a run, and its time includes starting the processes. A single run shares
# its points between threads, and gives the same result on any number of them.

# %%
show_timings("cores", "sweep", "Time on two cores and on one, for runs of one round.", False)
display_markdown(describe_benchmark("cores"))

# %% [markdown]
# A Dask scheduler and its workers are separate processes on one machine with two cores. Each sweep
# is timed once, from the client, after a short one that loads the kernels.

# %%
show_timings("cluster", "sweep", "Time for a sweep of eight runs.", False)
display_markdown(describe_benchmark("cluster"))

# %% [markdown]
# ## Commands
#
# Wall-clock times on two cores, with compiled kernels already cached and the stored runs present.

# %%
show_timings("commands", "commands", "Time for each command, from its start to its exit.", False)
display_markdown(describe_benchmark("commands"))

# %% [markdown]
# ## Still slower than a peer

# %% tags=["hide-input"]
slower = pd.DataFrame(slower_rows, columns=["Case", "Faster peer", "Our time over the peer's"])
show_table(
    slower.set_index("Case").rename_axis(index=None),
    "Every case on this page in which a peer is faster.",
    formats=format_factor,
)
step_speedups = compute_speedups(load_timings("training-narrow", "adam"))
step_speedups = step_speedups.loc["Example 1, 2,000 points"]
same_error = compute_speedups(load_timings("finite_differences", "same error"))
barrier_speedups = same_error.loc["Heston down-and-out call"]
array_speedups = compute_speedups(pd.concat([array_timings, heston_timings])).min(axis=1)
text = f"""
    At the paper's size and without AVX-512, an Adam step is
    {format_factor(step_speedups["PyTorch"])} faster than in PyTorch, and
    {format_factor(step_speedups.min())} faster than in the quickest peer, {step_speedups.idxmin()}.
    A Heston barrier reaches a given error {format_factor(barrier_speedups["QuantLib"])} sooner than
    with QuantLib, or {format_factor(barrier_speedups.min())} if you extrapolate its prices. Arrays
    of options are {format_factor(array_speedups.min())} to {format_factor(array_speedups.max())}
    faster than in NumPy or QuantLib. In {len(slower)} cases a peer is faster.
"""
glue_markdown(text, "speed")
with finding.fill():
    display_markdown(text)

# %% tags=["remove-cell"]
publish_results("speed", parameters, {})  # published results hold no timings
