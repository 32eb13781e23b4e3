"""The tables, figures and captions that the four examples' chapters share."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import pandas as pd

from optionpde.book import interactive, plots, published
from optionpde.book.chapters.am_pirn import plans, scores, tables
from optionpde.book.chapters.am_pirn.option import PricedOption
from optionpde.book.display import display_markdown, show_figure, show_interactive, show_table
from optionpde.book.placeholder import Placeholder
from optionpde.book.statistics import compute_median
from optionpde.book.style import format_list, format_scientific, get_display_name
from optionpde.book.tables import apply_display_names
from optionpde.gauss_newton.method import has_converged
from optionpde.pinn.method import Pinn
from optionpde.problem import Problem
from optionpde.runs import scoring
from optionpde.runs.gauss_newton_job import zero_network_output
from optionpde.runs.plans import Runs
from optionpde.solution import Solution


class Report:
    """One example's runs. The option at `state` is priced by the group "option", if there is one.

    Prices use the tuned protocol, if it was run. Figures of the paper's own experiment use the
    literal one, if it was run, and span the paper's domain. Other figures centre on `state`.
    """

    def __init__(
        self, example: str, problem: Problem, budget: Pinn, runs: Runs, state: dict[str, float]
    ) -> None:
        self.example, self.problem, self.runs = example, problem, runs
        self.settings = plans.resolve_settings(problem, budget)
        self.is_comparable = plans.matches_paper(example, problem, budget)
        self.scores = scores.score_runs(runs, ["second", "other psi"])
        self.central = self.scores.query("group == 'central'")
        self.protocols = [p for p in plans.PROTOCOLS if (plans.get_group(p), "am-pirn") in runs]
        self.price_protocol = self.protocols[-1]
        self.figure_protocol = self.protocols[0 if self.is_comparable else -1]
        self.is_option = ("option", "pinn") not in runs
        self._option_group = plans.get_group(self.price_protocol) if self.is_option else "option"
        solutions = scores.select_median_runs(runs, self._option_group)
        solutions |= scores.select_median_runs(runs, "beyond") if self.is_option else {}
        self.option = PricedOption(solutions, state)

    @cached_property
    def cells(self) -> pd.DataFrame:
        return scores.join_published(self.scores, self.example, self.is_comparable)

    def describe_seeds(self, protocol: str) -> str:
        return scores.describe_seeds(self.central[self.central.protocol == protocol])

    def _describe_runs(self, group: Hashable, protocol: str) -> str:
        count = len(self.runs[group, "am-pirn"])
        seeds = "one seed" if count == 1 else f"each method's median seed of {count}"
        if len(self.runs[group, "pinn"]) != count:
            seeds += f" (for PINN, of {len(self.runs[group, 'pinn'])})"
        return f"{seeds} under the {protocol} protocol"

    def _describe_error_range(self, protocol: str) -> str:
        rows = self.central[self.central.protocol == protocol]
        medians = rows.groupby("method").relative_l2.agg(compute_median)
        best, worst = (
            f"{format_scientific(medians[name])} ({get_display_name(name)})"
            for name in (medians.idxmin(), medians.idxmax())
        )
        text = f"Under the {protocol} protocol, with {self.describe_seeds(protocol)}, median "
        text += f"relative L2 errors on the whole domain run from {best} to {worst}"
        count = rows.has_failed.sum()
        failures = f", and {count} of {len(rows)} runs end above {scores.FAILURE_ERROR} or diverge"
        return text + failures * bool(count) + "."

    def describe_finding(self) -> str:
        """The reader's option comes first, unless the page is the paper's own experiment."""
        errors = " ".join(map(self._describe_error_range, self.protocols))
        if not self.is_comparable:
            note = "This is not the paper's problem at its budget, so its values are not shown."
            return f"{self.option.describe_errors()}\n\n{errors} {note}"
        counts = scores.count_matches(self.cells)
        text = "**The literal protocol, on which reproduction is judged, was not run here.**"
        if counts["run"]:
            text = f"""**The literal protocol matches {tables.format_matches(counts)} [published
                values](#published-literal-and-tuned) within a factor of three.**"""
            if missing_count := counts["published"] - counts["run"]:
                text += f" Another {missing_count} were not run."
        return " ".join(f"{text} {errors}".split()) + f"\n\n{self.option.describe_errors()}"

    def fill_opening(self, finding: Placeholder, prices: Placeholder) -> None:
        with finding.fill():
            display_markdown(self.describe_finding())
        with prices.fill():
            self.option.show_prices(self._describe_runs(self._option_group, self.price_protocol))

    def show_option_errors(self) -> None:
        caption = f"""Each method's price error today about {self.option.describe_state()} (the
            vertical line), for the runs of the [opening table](#table-prices)."""
        show_figure(self.option.plot_errors(), caption, name="option-errors")

    def show_settings(self) -> None:
        settings, run = self.settings, self.runs[plans.get_group(self.price_protocol), "pinn"][0]
        bounds = zip(self.problem.model.states, run.bounds, strict=True)
        ranges = format_list([f"{name} from {low:g} to {high:g}" for name, (low, high) in bounds])
        weight = f"The terminal loss has a weight of {settings.terminal_weight:g}."
        sobol = "Under the tuned protocol, the first points are a Sobol sequence."
        display_markdown(f"""
            The domain has {ranges}. Each network has {settings.depth} layers of {settings.width}
            units, and sees {settings.fixed_points:,} fixed and {settings.movable_points:,} movable
            collocation points, with {settings.terminal_points:,} terminal and
            {settings.boundary_points:,} boundary points. It trains for {settings.rounds} rounds of
            {settings.adam_steps:,} Adam steps and up to {settings.lbfgs_steps:,} L-BFGS iterations,
            in {settings.dtype}, and resamples with the power $k = {settings.k:g}$. Under the
            [literal protocol](../book/method.md#two-protocols) L-BFGS has no line search, nothing
            is scaled, and the plain PINN has one round. {weight * (settings.terminal_weight != 1)}
            {sobol * (settings.start == "sobol")}
        """)

    def _select_figure_runs(self, needs_snapshots: bool = False) -> dict[str, Solution]:
        group = plans.get_group(self.figure_protocol)
        runs = scores.select_median_runs(self.runs, group, needs_snapshots)
        is_centered = self.is_option and not self.is_comparable
        return self.option.center_solutions(runs) if is_centered else runs

    def _get_counterpart(self, name: str | None) -> str | None:
        return name if self.is_comparable else None

    def _describe_figure(self) -> str:
        axes = "spot and time" if len(self.option.state) == 1 else "spot and variance today"
        runs = self._describe_runs(plans.get_group(self.figure_protocol), self.figure_protocol)
        return f"over {axes}, for {runs}"

    def show_surfaces(self, counterpart: str) -> None:
        runs, subject = self._select_figure_runs(), self._describe_figure()
        caption = f"The reference and the networks' prices {subject}."
        show_figure(plots.plot_price_surfaces(runs), caption, self._get_counterpart(counterpart))
        caption = f"Prices and errors {subject}. Choose one in the menu, and drag to turn it."
        show_interactive(interactive.plot_surfaces(runs), caption)

    def show_diagnostics(self, counterpart: str) -> None:
        caption = f"""The PDE residual (top) and the price error (middle) {self._describe_figure()},
            and the movable points of the last round (bottom). Each row has one colour scale."""
        figure = plots.plot_diagnostics(self._select_figure_runs())
        show_figure(figure, caption, self._get_counterpart(counterpart), name="diagnostics")
        runs = self._select_figure_runs(needs_snapshots=True)
        runs.pop("pinn", None)
        seeds = [f"{dict(run.method)['seed']} for {get_display_name(m)}" for m, run in runs.items()]
        caption = f"""Up to {interactive.MAX_POINTS} movable points in each round: drag the slider.
            The seeds nearest the median that have stored rounds are {format_list(seeds)}."""
        if runs:
            show_interactive(interactive.plot_movable_points(runs), caption)

    def show_convergence(self, counterpart: str | None = None) -> None:
        groups = {
            f"{p.title()}, {self.describe_seeds(p)}": plans.get_group(p) for p in self.protocols
        }
        if ("longer", "pinn") in self.runs:
            groups["Tuned, twice the rounds, one seed"] = "longer"
        panels = {title: scores.select_group(self.runs, group) for title, group in groups.items()}
        caption = "The error after each round: the median over seeds, and their range."
        caption += f" Errors are clipped at {plots.MAX_DRAWN_ERROR:g}."
        show_figure(plots.plot_convergence(panels), caption, self._get_counterpart(counterpart))

    def show_published_tables(self) -> None:
        """Tables 2 to 8 of the paper. With no side columns, one table of the central counts."""
        cells = self.cells[(self.cells.literal_seeds + self.cells.tuned_seeds > 0)]
        has_side_columns = cells.fixed_points.nunique() > 1
        central = [f"{protocol}, {self.describe_seeds(protocol)}" for protocol in plans.PROTOCOLS]
        for varied in published.SWEEPS if has_side_columns else ["fixed"]:
            rows = (self.cells if has_side_columns else cells).query("varied == @varied")
            caption = f"""Rows are headed by fixed + movable points. Cells are medians over seeds,
                with their range. The central counts: {"; ".join(central)}."""
            if has_side_columns:
                side = rows.iloc[0]
                counts = (scores.format_seed_count(side[f"{p}_seeds"]) for p in plans.PROTOCOLS)
                caption = f"More {varied} points. {caption}"
                caption += " The others: literal, {}; tuned, {}.".format(*counts)
            caption += " A ✓ is within a factor of three of the paper." * self.is_comparable
            counterpart = self._get_counterpart(f"Table {rows.table.iloc[0]}")
            name = f"{self.example.replace('_', '-')}-{varied}-points"
            show_table(tables.format_protocols(rows), caption, counterpart, rows, name=name)
        rows = self.central.query("seed == @self.settings.seed")
        ranges = [
            f"{format_scientific(errors.min())} to {format_scientific(errors.max())} ({protocol})"
            for protocol, errors in rows.groupby("protocol").relative_l2
        ]
        if has_side_columns:
            display_markdown(f"""
                The side columns start from seed {self.settings.seed}. At the central counts that
                seed's errors run from {format_list(ranges)}: compare with those.
            """)

    def show_residuals(self) -> None:
        definitions = scores.RESIDUAL_DEFINITIONS
        medians = self.central.groupby(["protocol", "method"], sort=False)[[*definitions]].agg(
            compute_median
        )
        table = medians.rename(columns=definitions)
        if self.is_comparable:
            table["Paper"] = [
                published.get_value(self.example, "residual", m) for _, m in table.index
            ]
        table = table.rename(index=get_display_name).rename_axis([None, None])
        caption = """The mean squared PDE residual by where it is measured, at the central point
            counts (medians over seeds). [Findings](findings.ipynb#which-residual-was-published)
            asks which is the paper's."""
        show_table(table, caption, formats=format_scientific, name="residuals")

    def show_training(self) -> None:
        groups = self.central.groupby(["protocol", "method"], sort=False)
        columns = {
            "Error after one round": groups.first_round_relative_l2.agg(tables.format_scores),
            "Final error": groups.relative_l2.agg(tables.format_scores),
            "Failed runs": groups.has_failed.agg(lambda flags: f"{flags.sum()} of {len(flags)}"),
            "L-BFGS iterations": groups.lbfgs_iterations.median().map("{:,.0f}".format),
            "Seconds": groups.seconds.median().map("{:.3g}".format),
        }
        caption = f"""What training took, as medians over seeds. A run has failed if it ends above
            {scores.FAILURE_ERROR} or diverges. The iterations are those taken in all rounds. The
            seconds are of one core, or a share of a GPU, and vary with the machine's load."""
        table = pd.DataFrame(columns).rename(index=get_display_name).rename_axis([None, None])
        show_table(table, caption, name="training")

    def show_group(self, group: str, caption: str) -> None:
        """Both measures for an experiment that has only the tuned protocol."""
        if (rows := self.scores[self.scores.group == group]).empty:
            display_markdown("*This effort and protocol leave these runs out.*")
        else:
            caption += f" Tuned protocol, {scores.describe_seeds(rows)}."
            show_table(tables.format_metrics(rows), caption)

    def show_gauss_newton(self, group: str = "central") -> None:
        """Beside the paper's methods in `group`."""
        if not (runs := self.runs.get(plans.GAUSS_NEWTON)):
            display_markdown(
                "*`GaussNewtonPinn` does not support the problem of these parameters.*"
            )
            return
        rows = self.scores.query(
            "group == 'beyond' or group == @group and protocol == @self.price_protocol"
        ).groupby("method", sort=False)
        table = rows.relative_l2.agg(tables.format_scores).to_frame()
        table["Seeds"] = rows.size().astype(str)
        table["Seconds"] = rows.seconds.median().map("{:.3g}".format)
        ansatz_error = scoring.compute_relative_l2(zero_network_output(runs[0]))
        table.loc["Its ansatz alone"] = format_scientific(ansatz_error), "", ""
        caption = f"""Gauss–Newton beside the {self.price_protocol} protocol, on the same grid:
            medians over seeds, and their range. The ansatz alone has no network."""
        if count := sum(not has_converged(run) for run in runs):
            caption += f" By its own estimate, {count} of its {len(runs)} runs did not converge."
        show_table(apply_display_names(table), caption, name="gauss-newton")

    def collect_results(self) -> dict[str, Any]:
        """For `publish_results`. `relative_l2` and `residual` are of the protocol that prices."""
        columns = [*scores.METRICS, "training_residual"]
        protocols = {
            protocol: rows.groupby("method", sort=False)[columns].agg(compute_median).to_dict()
            for protocol, rows in self.central.groupby("protocol")
        }
        results = self.option.collect_results() | {"protocols": protocols}
        results |= {metric: protocols[self.price_protocol][metric] for metric in scores.METRICS}
        if len(errors := self.scores.query("group == 'beyond'").relative_l2):
            results["gauss_newton"] = {"relative_l2": compute_median(errors)}
        if self.is_comparable:
            results["literal_cells"] = scores.count_matches(self.cells)
        return results
