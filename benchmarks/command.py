"""The options and the tables that the benchmark's commands share."""

import argparse
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatch


def positive(text: str) -> int:
    if int(text) <= 0:
        raise argparse.ArgumentTypeError("must be positive")
    return int(text)


def duration(text: str) -> float:
    if not 0 < float(text) <= 60:
        raise argparse.ArgumentTypeError("must be over 0, and at most 60")
    return float(text)


def add_timing_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=positive, default=2, help="for every contender")
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--seconds", type=duration, default=0.01, help="for a contender's round")


def matching(
    parser: argparse.ArgumentParser, patterns: Sequence[str], names: Collection[str]
) -> list[str]:
    """All the names if there is no pattern."""
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"{pattern} matches none of {', '.join(names)}")
    return [name for name in names if any(fnmatch(name, each) for each in patterns or "*")]


def head(labels: Sequence[str], figures: Sequence[str]) -> None:
    """Starts a Markdown table whose columns of figures are aligned on the right."""
    row([*labels, *figures])
    row([*("---" for _ in labels), *("---:" for _ in figures)])


def row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.{0 if seconds >= 1e-4 else 1 if seconds >= 1e-5 else 2}f}"
