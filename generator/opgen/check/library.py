"""Reads spec files into one namespace, and checks each definition after those that it calls."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.resources import files
from itertools import pairwise
from pathlib import Path

from opgen.check import names
from opgen.check.body import check_op
from opgen.check.bounds import prove_bounds
from opgen.check.builtins import BUILTINS
from opgen.check.expressions import check_fn
from opgen.check.scope import Callees
from opgen.ir.op import Op
from opgen.syntax import Note, Source, Span, SpecError, parse, tree
from opgen.syntax.diagnostics import Faults, fault


def load(paths: Sequence[Path]) -> list[Op]:
    """The ops in these files and below these folders, by name. A missing path is an OSError."""
    faults, sources = Faults(), []
    for path, file in _spec_files(paths):
        with faults.gathering():
            sources.append(_read(path, file))
    return _check(sources, faults)


def check_text(text: str, file: str = "spec.opspec") -> list[Op]:
    """The ops in one spec's text, by name."""
    return _check([Source.of(file, file, text)], Faults())


@cache
def _standard_ops() -> Mapping[str, Op]:
    folder = Path(str(files("opgen.specs")))
    sources = [_read(path, file) for path, file in _spec_files([folder])]
    return {op.signature.name: op for op in _check(sources, Faults(), standard=True)}


def _spec_files(paths: Sequence[Path]) -> Iterable[tuple[Path, str]]:
    """Each file once, with its path below its folder. Editors keep their locks in hidden files."""
    found: dict[Path, tuple[Path, str]] = {}
    for given in paths:
        if not given.is_dir():
            found.setdefault(given.resolve(), (given, given.name))
            continue
        for path in sorted(given.rglob("*.opspec")):
            below = path.relative_to(given)
            if not path.is_dir() and not any(part.startswith(".") for part in below.parts):
                found.setdefault(path.resolve(), (path, below.as_posix()))
    return found.values()


def _read(path: Path, file: str) -> Source:
    data = path.read_bytes()
    try:
        return Source.of(str(path), file, data.decode())
    except UnicodeDecodeError as error:
        at = len(Source.of(str(path), file, data[: error.start].decode()).text)
        span = Span(Source.of(str(path), file, data.decode(errors="replace")), at, at + 1)
        message = f"the byte 0x{data[error.start]:02x} is not valid UTF-8"
        raise fault(span, message, "save the file as UTF-8") from None


def _check(sources: Sequence[Source], faults: Faults, standard: bool = False) -> list[Op]:
    """The `standard` ops are wanted only for inlining, so their positions are left unproved."""
    parsed: list[tree.Definition] = []
    for source in sources:
        with faults.gathering():
            parsed += parse(source)
    faults.raise_any()  # or each call into a broken file would be a fault too

    definitions = _by_name(parsed, faults)
    callees = Callees(dict.fromkeys(definitions), dict if standard else _standard_ops)
    ops: dict[str, Op] = {}
    for definition in _callees_first(definitions, faults):
        with faults.gathering():
            if isinstance(definition, tree.FnDefinition):
                check_fn(definition, callees)
                callees.own[definition.name.text] = definition
            else:
                op, sites = check_op(definition, callees)
                ops[definition.name.text] = op if standard else prove_bounds(op, sites)
                callees.own[definition.name.text] = op
    faults.raise_any()
    return [ops[name] for name in sorted(ops)]


def _by_name(parsed: Iterable[tree.Definition], faults: Faults) -> dict[str, tree.Definition]:
    definitions: dict[str, tree.Definition] = {}
    package = names.Package()
    for definition in parsed:
        name = definition.name
        with faults.gathering():
            first = definitions.setdefault(name.text, definition)
            if first is not definition:
                raise names.redefined(name, first.name.span)
            if isinstance(definition, tree.OpDefinition):
                package.add(name)
            elif name.text in BUILTINS:
                message = f"`{name.text}` is a built-in, so this fn could never be called"
                raise fault(name.span, message, "choose another name")
    return definitions


def _callees_first(
    definitions: Mapping[str, tree.Definition], faults: Faults
) -> Iterator[tree.Definition]:
    """Leaves out the definitions that are recursive, as faults."""
    calls = {
        name: {
            node.callee.text: node.callee.span
            for node in definition.walk()
            if isinstance(node, tree.Call)
            and node.callee.text in definitions
            and node.callee.text not in (*BUILTINS, "wide")
        }
        for name, definition in definitions.items()
    }
    while True:
        try:
            order = list(TopologicalSorter(calls).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            faults.add(_recursion(cycle, calls))
            calls = {name: called for name, called in calls.items() if name not in cycle}
        else:
            return (definitions[name] for name in order if name in calls)


def _recursion(cycle: Sequence[str], calls: Mapping[str, Mapping[str, Span]]) -> SpecError:
    links = pairwise(cycle)
    first, *rest = (Note(calls[a][b], f"`{a}` calls `{b}` here") for a, b in links)
    hint = "calls are inlined, so there is no recursion; cumsum(e, N, decay = a) is a recurrence"
    return fault(first.span, f"`{cycle[0]}` calls itself", hint, *rest)
