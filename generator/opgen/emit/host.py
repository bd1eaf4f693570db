"""Writes an op's host module: its signature, its checks and its tiling function."""

from opgen.emit.data import Speller
from opgen.emit.layout import Text, call, fill, lines, prefixed
from opgen.emit.statements import Printer
from opgen.schedule.names import RESERVED, Namer
from opgen.schedule.program import Program

_MODULE_NAMES = frozenset(["OPERATOR", "SIGNATURE", "derive", "tile", "tiler"])


def render_host(program: Program, header: str) -> str:
    """What the module imports is known once it is written, and the spec's names then give way."""
    namer = Namer(RESERVED | _MODULE_NAMES)
    text, imported = _render(program, header, namer)
    if imported & (namer.taken - RESERVED):
        text, _ = _render(program, header, Namer(RESERVED | _MODULE_NAMES | imported))
    return text


def _render(program: Program, header: str, namer: Namer) -> tuple[str, set[str]]:
    signature = program.op.signature
    names = {variable.name: namer.claim(variable.name) for variable in signature.variables}
    speller = Speller(names)
    speller.use("opgen.runtime.binding", "Call")
    speller.use("opgen.runtime.tiling.tiler", "Tiler")

    arguments: list[Text] = ["__package__", "SIGNATURE", "derive", "tile"]
    if program.checked:
        arguments.append(prefixed("checked=", speller.spell(program.checked)))
    if program.conditions:
        arguments.append(prefixed("conditions=", speller.spell(program.conditions)))
    if program.in_place:
        arguments.append("in_place=True")
    if program.reads:
        arguments.append(prefixed("reads=", speller.spell(program.reads)))
    operator = call(f"OPERATOR = {speller.use('opgen.runtime.op', 'Operator')}", arguments)
    text = fill(
        "host",
        header=header,
        name=signature.name,
        variables=[
            lines(prefixed(f"{names[v.name]} = ", speller.define(v))) for v in signature.variables
        ],
        signature=lines(prefixed("SIGNATURE = ", speller.spell(signature))),
        derivation=Printer(speller, "opgen.runtime.scalars", namer).function_body(
            program.derivation
        ),
        nests=[lines(call("tiler.add", [speller.spell(k.nest)]), 1) for k in program.kernels],
        operator=lines(operator),
        imports=speller.imports(),
    )
    return text, speller.imported
