"""Run families of the differential test: `python -m tests.differential 'fd-*' --count 20`."""

import argparse
import sys
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))  # for its QuantLib adapters

from .families import FAMILIES
from .runner import format_result, run_family


def parse_arguments(arguments):
    parser = argparse.ArgumentParser("python -m tests.differential", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="family names or glob patterns")
    counts = parser.add_mutually_exclusive_group()
    counts.add_argument("--count", type=int, help="cases per family (default: as in `make test`)")
    counts.add_argument("--full", action="store_true", help="as many as in `make check-full`")
    counts.add_argument("--index", type=int, nargs="+", help="only the cases with these indices")
    counts.add_argument("--list", action="store_true", help="list the families and their counts")
    parser.add_argument("--seed", type=int, default=0, help="default: 0, as in the tests")
    parser.add_argument("--slow", type=float, metavar="SECONDS", help="also print slower cases")
    options = parser.parse_args(arguments)
    for pattern in options.patterns:
        if not any(fnmatch(family.name, pattern) for family in FAMILIES):
            parser.error(f"no family matches {pattern!r}; --list shows their names")
    return options


def print_result(name, min_slow_seconds, index, result, seconds):
    if result.status != "right" or (min_slow_seconds is not None and seconds > min_slow_seconds):
        print(f"{format_result(name, index, result)}  # {seconds:.2f} s", flush=True)


def main(arguments=None):
    """The exit status is 1 if any case is wrong or a simulation is biased."""
    options, reports = parse_arguments(arguments), []
    for family in FAMILIES:
        if not any(fnmatch(family.name, pattern) for pattern in options.patterns):
            continue
        count = family.full_count if options.full else options.count or family.quick_count
        if options.list:
            print(f"{family.name}: {family.quick_count} quick, {family.full_count} full")
        elif indices := options.index or range(count):
            callback = partial(print_result, family.name, options.slow)
            reports.append(run_family(family, options.seed, indices, callback))
            print(reports[-1].format_summary(), flush=True)
    if reports:
        counts = (
            f"{sum(report.count_status(status) for report in reports)} {status}"
            for status in ("right", "wrong", "refused")
        )
        print(f"total: {', '.join(counts)}")
    return int(any(report.count_status("wrong") or report.is_biased for report in reports))


if __name__ == "__main__":
    sys.exit(main())
