"""Writes an op's module of kernels for one target."""

from opgen.emit.data import Speller
from opgen.emit.layout import INDENT, LINE_LENGTH, fill
from opgen.emit.statements import Printer
from opgen.schedule.code import IfStored, Name, Statement, Subscript, expressions
from opgen.schedule.names import Namer
from opgen.schedule.program import Program, body_for

_LIBRARY = "opgen.runtime.kernel.language"


def render_kernels(program: Program, target: str, header: str) -> str:
    speller, kernels = Speller(), []
    for kernel in program.kernels:
        body = body_for(kernel, cuda=target == "cuda")
        text = Printer(speller, _LIBRARY, Namer(kernel.taken)).function_body(body)
        kernels.append({"name": kernel.nest.kernel, "prologue": _prologue(body), "body": text})
    name = program.op.signature.name
    return fill(target, header=header, name=name, imports=speller.imports(), kernels=kernels)


def _prologue(body: list[Statement]) -> list[str]:
    """Takes from the frame all that the body uses, views first."""
    used = list(expressions(body))
    views = [each.view for each in used if isinstance(each, Subscript | IfStored)]
    others = [each.text for each in used if isinstance(each, Name) and each.text != "frame"]

    def line(names: list[str]) -> str:
        return f"{INDENT}{', '.join(names)} = {', '.join(f'frame.{name}' for name in names)}"

    rows: list[list[str]] = []
    for names in (views, others):
        rows.append([])
        for name in dict.fromkeys(names):
            if rows[-1] and len(line([*rows[-1], name])) > LINE_LENGTH:
                rows.append([])
            rows[-1].append(name)
    return [line(row) for row in rows if row]
