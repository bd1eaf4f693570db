"""An op as JSON, a node to a line, so that it loads without the parser and diffs like source.

JSON's own values stand for themselves, and its arrays for tuples. Anything else is an object with
one key, which names its type: `{"node": 3}`, `{"dtype": "f32"}`, `{"Apply": [...]}`.
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

from opgen.core import signature, terms
from opgen.core.dtypes import DType
from opgen.core.primitives import PRIMITIVES, Primitive
from opgen.ir.marks import MARKS
from opgen.ir.nodes import Fold, Node
from opgen.ir.op import Default, Define, Example, Op, Require, nodes_of
from opgen.ir.walk import postorder

FORMAT = 1

_RECORDS: tuple[type, ...] = (
    *Node.__subclasses__(),
    *MARKS,
    *(Default, Define, Require, Example),
    *(signature.Tensor, signature.Numeric, signature.Switch),
    *(signature.Axis, signature.Shape, signature.DTypeChoice),
    *(terms.Mapped, terms.Promoted),
)


def dumps(op: Op, note: str = "") -> str:
    """The same text for the same op. `note` goes on the second line, and `loads` ignores it."""
    steps = [node for step in op.steps for node in nodes_of(step)]
    roots = [*steps, *op.outputs.values(), *op.gradients.values(), *op.names, *op.marked.values()]
    nodes = postorder(roots)
    writer = _Writer({node: number for number, node in enumerate(nodes)})
    body = {
        "parameters": [writer.value(each) for each in op.signature.parameters],
        "outputs": [writer.value(each) for each in op.signature.outputs],
        "nodes": [writer.record(node) for node in writer.numbers],
        "steps": [writer.value(step) for step in op.steps],
        "results": [writer.value(pair) for pair in op.outputs.items()],
        "gradients": [writer.value(pair) for pair in op.gradients.items()],
        "names": [writer.value(pair) for pair in op.names.items()],
        "examples": [writer.value(example) for example in op.examples],
        "source": op.source.split("\n"),
    }
    if op.marked:
        body["marked"] = [writer.value(pair) for pair in op.marked.items()]
    declared = writer.value(op.signature.variables)
    head = {"note": note, "format": FORMAT, "name": op.signature.name, "file": op.file}
    head |= {"doc": op.doc, "reference": op.reference, "declared": declared}
    if op.signature.work:
        head["work"] = writer.value(op.signature.work)
    variables = [[each.name, [dtype.name for dtype in each.choices]] for each in writer.variables]
    entries = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in head.items()]
    entries += [_section(key, rows) for key, rows in {"variables": variables, **body}.items()]
    return "{\n" + ",\n".join(entries) + "\n}\n"


def loads(text: str) -> Op:
    data = json.loads(text)
    if data.get("format") != FORMAT:
        raise ValueError("this op was saved by another version of opgen; run `opgen build` again")
    nodes: list[Node] = []
    variables = [
        terms.Variable(name, tuple(DType[d] for d in of)) for name, of in data["variables"]
    ]
    makers: dict[str, Callable[[Any], Any]] = {
        "node": nodes.__getitem__,
        "variable": variables.__getitem__,
        "dtype": lambda name: DType[name],
        "primitive": PRIMITIVES.__getitem__,
        "fold": Fold,
        "float": float,
        "complex": lambda parts: complex(*parts),
        "list": list,
        "dict": dict,
    }
    records = {cls.__name__: cls for cls in _RECORDS}

    def read(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(read, value))
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        return records[tag](*read(content)) if tag in records else makers[tag](read(content))

    for row in data["nodes"]:
        nodes.append(read(row))
    return Op(
        signature.Signature(
            data["name"],
            *(read(data.get(key)) for key in ("declared", "parameters", "outputs", "work")),
        ),
        steps=read(data["steps"]),
        outputs=dict(read(data["results"])),
        names=dict(read(data["names"])),
        gradients=dict(read(data["gradients"])),
        doc=data["doc"],
        reference=data["reference"],
        examples=read(data["examples"]),
        source="\n".join(data["source"]),
        file=data["file"],
        marked=dict(read(data.get("marked", []))),
    )


class _Writer:
    def __init__(self, numbers: Mapping[Node, int]) -> None:
        self.numbers = numbers
        self.variables: dict[terms.Variable, int] = {}

    def value(self, value: object) -> Any:
        match value:
            case Node():
                return {"node": self.numbers[value]}
            case terms.Variable():
                return {"variable": self.variables.setdefault(value, len(self.variables))}
            case DType():
                return {"dtype": value.name}
            case Fold():
                return {"fold": value.value}
            case Primitive():
                return {"primitive": value.name}
            case float() if not math.isfinite(value):
                return {"float": repr(value)}
            case complex():
                return {"complex": self.value((value.real, value.imag))}
            case tuple():
                return [self.value(each) for each in value]
            case list():
                return {"list": self.value(tuple(value))}
            case Mapping():
                return {"dict": self.value(tuple(value.items()))}
        return self.record(value) if is_dataclass(value) else value

    def record(self, value: Any) -> Any:
        held = tuple(getattr(value, each.name) for each in fields(value) if each.init)
        return {type(value).__name__: self.value(held)}


def _section(key: str, rows: Sequence[object]) -> str:
    lines = ",".join(f"\n  {json.dumps(row, allow_nan=False)}" for row in rows)
    return f"{json.dumps(key)}: [{lines}\n]" if rows else f"{json.dumps(key)}: []"
