"""Writes an op's test file, which hands the op and its reference to the battery."""

import ast

from opgen.core.signature import builder_name
from opgen.emit.layout import LINE_LENGTH, fill, import_order
from opgen.ir.op import Op
from opgen.runtime.kernels import GRADIENT_PACKAGE

_LIBRARIES = ("np", "scipy", "torch")


def render_test(op: Op, function: str, builder: str, header: str) -> str:
    """The op's own names are imported under fixed ones, since it may be called `sum` or `np`."""
    parameters = [parameter.name for parameter in op.signature.parameters]
    tree = None if op.reference is None else ast.parse(f"({op.reference}\n)", mode="eval")
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} if tree else set()
    gradient, differentiable = f"{function}_grad", op.signature.has_gradient
    return fill(
        "test",
        header=header,
        function=function,
        imports=_imports(function, builder),
        gradient_package=GRADIENT_PACKAGE,
        gradient_imports=_imports(gradient, builder_name(gradient), "gradient_") * differentiable,
        libraries=[name for name in _LIBRARIES if name in used and name not in parameters],
        definition=_definition(parameters),
        body=_body(tree) if tree else None,
        examples=op.examples,
    )


def _imports(function: str, builder: str, prefix: str = "") -> list[tuple[str, str]]:
    pairs = [(builder, f"{prefix}builder"), (function, f"{prefix}function")]
    return sorted(pairs, key=lambda pair: import_order(pair[0]))


def _definition(parameters: list[str]) -> str:
    def waiver(*names: str) -> str:
        return "  # noqa: E741" if {"l", "I", "O"}.intersection(names) else ""

    line = f"def reference({', '.join(parameters)}):"
    if len(line) <= LINE_LENGTH:
        return line + waiver(*parameters)
    return "\n".join(["def reference(", *(f"    {n},{waiver(n)}" for n in parameters), "):"])


def _body(tree: ast.Expression) -> str:
    """Printed from its syntax tree, the user's text can only be one expression on one line."""
    line = f"    return {ast.unparse(tree)}"
    # A formatter would respell quotes, powers, slices and exponents, and break a long line.
    if len(line) > LINE_LENGTH or any(mark in line for mark in ("'", '"', "**", ":", "e+")):
        line += "  # fmt: skip"
    return line + "  # noqa: E501" * (len(line) > LINE_LENGTH)
