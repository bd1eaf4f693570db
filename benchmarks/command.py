"""The options and the table that every benchmark command has."""

import argparse
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatch


def parse(parser: argparse.ArgumentParser, names: Collection[str]) -> argparse.Namespace:
    """Adds the common options. The result's `names` are those that the patterns match."""
    parser.add_argument("patterns", nargs="*", default=["*"], help=f"of: {', '.join(names)}")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.05, help="for one contender's round")
    options = parser.parse_args()
    if min(options.threads, options.rounds, options.seconds) <= 0:
        parser.error("--threads, --rounds and --seconds must be positive")
    for pattern in options.patterns:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"{pattern} matches none of {', '.join(names)}")
    options.names = [n for n in names if any(fnmatch(n, each) for each in options.patterns)]
    return options


def head(labels: Sequence[str], figures: Sequence[str]) -> None:
    """Starts a Markdown table whose columns of figures are aligned on the right."""
    row([*labels, *figures])
    row([*("---" for _ in labels), *("---:" for _ in figures)])


def row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.{0 if seconds >= 1e-4 else 1}f}"
