"""The cases that a command line asks for."""

import argparse
from collections.abc import Callable, Collection, Sequence

from benchmarks.case import DIRECTIONS, INPUTS, SIZES, Case
from benchmarks.command import matching, positive
from benchmarks.data import DTYPES, LAYOUTS
from benchmarks.draw import draw
from benchmarks.workloads import GROUPS, WORKLOADS

_FILTERS = {
    "size": SIZES,
    "direction": DIRECTIONS,
    "dtype": tuple(DTYPES),
    "inputs": INPUTS,
    "layout": LAYOUTS,
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("cases").add_argument
    add("names", nargs="*", help="patterns such as 'examples.*', or labels of cases to rerun")
    add("--seed", type=int, default=0)
    add("--draws", type=positive, default=1, help="multiplies the number of cases")
    add("--group", nargs="+", choices=GROUPS)
    for name, choices in _FILTERS.items():
        add(f"--{name}", nargs="+", choices=choices)
    add("--limit", type=positive, help="take only so many cases, at random")


def cases(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[Case]:
    found = labelled(parser, options.names)
    if len(found) < len(options.names) or not found:
        drawn = draw(WORKLOADS.values(), options.seed, options.draws)
        found += filter(test(parser, options), drawn)
    if not found:
        parser.error("no case passes the filters; try more --draws")
    return found[: options.limit]


def test(parser: argparse.ArgumentParser, options: argparse.Namespace) -> Callable[[Case], bool]:
    """Whether a case passes the filters."""
    names = named(parser, options.names, WORKLOADS)
    allowed = {field: getattr(options, field) or known for field, known in _FILTERS.items()}
    return lambda case: (
        case.name in names
        and case.workload.group in (options.group or GROUPS)
        and all(getattr(case, field) in values for field, values in allowed.items())
    )


def named(
    parser: argparse.ArgumentParser, words: Sequence[str], names: Collection[str]
) -> list[str]:
    """The names that match those of the words that are no labels."""
    return matching(parser, [word for word in words if ":" not in word], names)


def labelled(parser: argparse.ArgumentParser, words: Sequence[str]) -> list[Case]:
    found = []
    for label in (word for word in words if ":" in word):
        try:
            found.append(Case.parse(label))
            found[-1].arguments  # noqa: B018 - it raises if a setting is missing
        except AttributeError as error:
            parser.error(f"{label} lacks the setting {error.name}")
        except ValueError as error:
            parser.error(f"{label} is not a case's label: {error}")
    return found
