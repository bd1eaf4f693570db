"""Evaluates the values that depend on no parameter, by lowering and interpreting them."""

from collections.abc import Mapping
from graphlib import TopologicalSorter

from opgen.core.arithmetic import Array
from opgen.graph.lower import lower
from opgen.graph.statements import Statement
from opgen.graph.values import Value
from opgen.ir.interpreter import Interpreter
from opgen.ir.op import Define

LARGEST = 64
"""Elements in a constant that is written out. A kernel spends a selection on each."""


def evaluate(value: Value, makers: Mapping[Value, Statement]) -> Array:
    """`makers` has the statement that gives each constant value."""
    needs: dict[Statement, list[Statement]] = {}
    pending = [makers[value]]
    while pending:
        if (statement := pending.pop()) not in needs:
            needs[statement] = [makers[x] for x in statement.operands if isinstance(x, Value)]
            pending += needs[statement]
    op = lower("constant", (), list(TopologicalSorter(needs).static_order()), [value])
    assert op.signature.work is not None
    sizes: dict[str, int] = {}
    interpreter = Interpreter(sizes, {}, {}, {}, op.signature.work)
    for step in op.steps:
        if isinstance(step, Define):
            sizes[step.dim] = int(interpreter.value(step.size).array)
    (output,) = op.signature.outputs
    return interpreter.stored(op.outputs[output.name], output)
