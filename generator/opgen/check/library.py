"""Reads spec files into one namespace, and checks each definition after those that it calls."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from importlib.resources import files
from itertools import pairwise
from pathlib import Path

from opgen.check import names
from opgen.check.body import check_op
from opgen.check.bounds import prove_bounds
from opgen.check.builtins import RESERVED
from opgen.check.expressions import check_fn
from opgen.check.files import read, spec_files
from opgen.check.scope import Callees
from opgen.ir.op import Op
from opgen.syntax import Note, Source, Span, SpecError, outline, parse, parse_definition, tree
from opgen.syntax.diagnostics import Faults, fault


def load(paths: Sequence[Path]) -> list[Op]:
    """The ops in these files and below these folders, by name. A missing path is an OSError."""
    faults, sources = Faults(), []
    for path, file in spec_files(paths):
        with faults.gathering():
            sources.append(read(path, file))
    return _check_sources(sources, faults)


def check_text(text: str, file: str = "spec.opspec") -> list[Op]:
    """The ops in one spec's text, by name."""
    return _check_sources([Source.of(file, file, text)], Faults())


def _check_sources(sources: Sequence[Source], faults: Faults) -> list[Op]:
    callees = Callees({}, _STANDARD, complete=not faults.failed)
    parsed = [definition for source in sources for definition in parse(source, faults)]
    ops = _check(parsed, callees, faults, proved=True)
    return [ops[name] for name in sorted(ops)]


class _StandardOps(Mapping[str, Op]):
    """Each is parsed and checked when a spec first calls it."""

    def __init__(self) -> None:
        self._checked: dict[str, Op] = {}

    @cached_property
    def _texts(self) -> dict[str, tuple[str, Span]]:
        sources = (read(*each) for each in spec_files([Path(str(files("opgen.specs")))]))
        return {name: (kind, text) for each in sources for kind, name, text in outline(each)}

    def __iter__(self) -> Iterator[str]:
        return (name for name, (kind, _) in self._texts.items() if kind == "op")

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> Op:
        if name not in self._checked and self._texts[name][0] == "op":
            wanted, parsed = [name], []
            for each in wanted:
                (definition,) = parse_definition(self._texts[each][1])
                parsed.append(definition)
                wanted += [c for c in _calls(definition, self._texts) if c not in wanted]
            # They are wanted only for inlining, and each caller makes its own proofs.
            self._checked |= _check(parsed, Callees({}, {}), Faults(), proved=False)
        return self._checked[name]


_STANDARD = _StandardOps()


def _check(
    parsed: Sequence[tree.Definition], callees: Callees, faults: Faults, proved: bool
) -> dict[str, Op]:
    definitions = _by_name(parsed, faults)
    callees.own.update(dict.fromkeys(definitions))
    repeats = [each for each in parsed if definitions[each.name.text] is not each]
    ops: dict[str, Op] = {}
    for definition in (*_callees_first(definitions, faults), *repeats):
        with faults.gathering():
            if isinstance(definition, tree.FnDefinition):
                check_fn(definition, callees)
                callees.own[definition.name.text] = definition
            elif isinstance(definition, tree.OpDefinition):
                op, sites = check_op(definition, callees)
                ops[definition.name.text] = prove_bounds(op, sites) if proved else op
                callees.own[definition.name.text] = op
    faults.raise_any()
    return ops


def _by_name(parsed: Iterable[tree.Definition], faults: Faults) -> dict[str, tree.Definition]:
    definitions: dict[str, tree.Definition] = {}
    package = names.Package()
    for definition in parsed:
        name = definition.name
        with faults.gathering():
            first = definitions.setdefault(name.text, definition)
            if isinstance(definition, tree.BrokenDefinition):
                continue  # Its name is a guess.
            if isinstance(first, tree.BrokenDefinition):
                definitions[name.text] = definition
            elif first is not definition:
                raise names.redefined(name, first.name.span)
            if isinstance(definition, tree.OpDefinition):
                package.add(name)
            elif name.text in RESERVED:
                message = f"`{name.text}` is a built-in, so this fn could never be called"
                raise fault(name.span, message, "choose another name")
    return definitions


def _calls(definition: tree.Definition, defined: Container[str]) -> dict[str, Span]:
    called = (node.callee for node in definition.walk() if isinstance(node, tree.Call))
    own = (name for name in called if name.text not in RESERVED and name.text != "wide")
    return {name.text: name.span for name in own if name.text in defined}


def _callees_first(
    definitions: Mapping[str, tree.Definition], faults: Faults
) -> Iterator[tree.Definition]:
    """Leaves out the definitions that are recursive, as faults."""
    calls = {name: _calls(definition, definitions) for name, definition in definitions.items()}
    while True:
        try:
            order = list(TopologicalSorter(calls).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            faults.add(_recursion(cycle, calls))
            for name in cycle[1:]:
                del calls[name]
        else:
            return (definitions[name] for name in order if name in calls)


def _recursion(cycle: Sequence[str], calls: Mapping[str, Mapping[str, Span]]) -> SpecError:
    links = pairwise(cycle)
    first, *rest = (Note(calls[a][b], f"`{a}` calls `{b}` here") for a, b in links)
    hint = "calls are inlined, so there is no recursion; cumsum(e, N, decay = a) is a recurrence"
    return fault(first.span, f"`{cycle[0]}` calls itself", hint, *rest)
