"""A progress bar for long work, on standard error if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count


@contextmanager
def progress(verb: str, total: int) -> Iterator[Callable[[str], None]]:
    """Gives a function to call with the name of each piece of work as it begins."""
    if not (total and sys.stderr.isatty()):
        yield lambda name: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    # With no thread to redraw it, the bar disturbs no timing and runs no finaliser of z3's.
    with Progress(
        TextColumn(verb),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task, done = bar.add_task("", total=total), count()
        yield lambda name: bar.update(task, completed=next(done), description=name, refresh=True)
