"""`opgen bench`: times ops beside their references and a copy of as many bytes."""

import math
import timeit
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np
from rich.console import Console
from rich.table import Table

from opgen.cli.catalog import Built
from opgen.cli.errors import CommandError
from opgen.cli.progress import progress
from opgen.cli.words import count
from opgen.core.arithmetic import Array
from opgen.core.dtypes import Kind
from opgen.runtime.cpu.threads import get_num_threads
from opgen.testing import data
from opgen.testing.cases import Call
from opgen.testing.convention import bind
from opgen.testing.oracle import reference_arguments
from opgen.testing.trials import Trials, arguments

_ROUNDS = 5
_STYLES = (data.SIGNED, data.POSITIVE, data.PROBABILITIES, data.NEAR_ONE)
_LIBRARIES = {"np": "numpy", "scipy": "scipy", "torch": "torch"}


@dataclass(frozen=True)
class Result:
    """Seconds for one call."""

    name: str
    call: Call
    op: float
    copy: float
    reference: float | None = None
    remark: str | None = None


def bench(calls: Sequence[tuple[Built, Call]], seconds: float) -> None:
    """Whatever stops it, it shows what it has measured so far."""
    results: list[Result] = []
    try:
        with progress("Timing", len(calls)) as begin:
            for built, call in calls:
                begin(built.name)
                results.append(_measure(built, call, seconds))
    finally:
        if results:
            _show(results)


def _measure(built: Built, call: Call, seconds: float) -> Result:
    function = getattr(built.package, built.name)
    passed = arguments(call, _inputs(built, call))
    slots = (*call.inputs.values(), *call.outputs.values())
    source = np.ones(sum(math.prod(s.shape) * s.dtype.itemsize for s in slots) // 2, np.uint8)
    own = _best(partial(function, **passed), seconds)
    copy = _best(partial(np.copyto, np.empty_like(source), source), seconds)
    result = partial(Result, built.name, call, own, copy)
    if built.op.reference is None:
        return result()
    # Last, since the threads of a library that it calls may spin on for a while.
    values = reference_arguments(built.op, passed, bind(built.op, passed), widen=False)
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return result(_best(partial(_reference(built), *values), seconds))
    except Exception as error:
        return result(remark=f"its reference raises {type(error).__name__}: {error}")


def _inputs(built: Built, call: Call) -> dict[str, Array]:
    """Positions that are in bounds and, if there are such, values that give finite results."""
    function, trials, found = getattr(built.package, built.name), Trials(built.op, None), None
    for style in _STYLES:
        for drawn in trials.attempts(call, style):
            inputs = {name: np.array(values) for name, values in drawn.items()}
            try:
                results = function(**arguments(call, inputs))
            except IndexError:
                continue
            results = results if isinstance(results, tuple) else (results,)
            pairs = zip(results, call.outputs.values(), strict=True)
            if all(slot.dtype.kind < Kind.REAL or np.isfinite(y).all() for y, slot in pairs):
                return inputs
            found = found or inputs
            break
    if found is None:
        raise CommandError(f"{built.name}{call} raises IndexError on all the data that was tried")
    return found


def _reference(built: Built) -> Callable[..., object]:
    op = built.op
    names = ", ".join(parameter.name for parameter in op.signature.parameters)
    used = (name for name in _LIBRARIES if f"{name}." in str(op.reference))
    scope = {name: import_module(_LIBRARIES[name]) for name in used}
    function: Callable[..., object] = eval(f"lambda {names}: ({op.reference}\n)", scope)
    return function


def _best(call: Callable[[], object], seconds: float) -> float:
    """The time of a call in the quickest of a few batches, which take about `seconds` in all."""
    timer, calls, share = timeit.Timer(call), 1, seconds / _ROUNDS
    call()
    while (taken := timer.timeit(calls)) < share / 4:
        calls *= 4
    calls = max(round(calls * share / taken), 1)
    return min(timer.repeat(1 if taken > seconds else _ROUNDS, calls)) / calls


def _show(results: Sequence[Result]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console = console if console.is_terminal else Console(markup=False, emoji=False, width=1000)
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("op", no_wrap=True, style="cyan")
    for title in ("opgen", "reference", "speed-up", "copy"):
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("arguments", overflow="fold", style="dim")
    for each in results:
        beside = ("-", "-")
        if each.reference is not None:
            beside = (_time(each.reference), f"{each.reference / each.op:,.1f}x")
        passed = str(each.call).rpartition(" -> ")[0][1:-1]
        table.add_row(each.name, _time(each.op), *beside, _time(each.copy), passed)
    with console.capture() as captured:
        console.print(table)
    print(*(line.rstrip() for line in captured.get().splitlines()), sep="\n")
    notes = [f"{each.name}: {each.remark}" for each in results if each.remark]
    notes.append(
        f"opgen has {count(get_num_threads(), 'thread')}, and allocates its results."
        " The copy moves as many bytes, on one."
    )
    console.print("", *notes, sep="\n", style="dim", soft_wrap=True, highlight=False)


def _time(seconds: float) -> str:
    scale, unit = next(
        (pair for pair in ((1, "s"), (1e3, "ms")) if seconds * pair[0] >= 1), (1e6, "us")
    )
    number = seconds * scale
    return f"{number:.{(number < 100) + (number < 10)}f} {unit}"
