"""Writes `docs/simplifier.md` from the rules themselves."""

import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from opgen.passes.simplify import SECTIONS, cheaper
from opgen.passes.simplify.rules import rules_in
from opgen.schedule import tidy

TARGET = Path(__file__).parents[1] / "docs/simplifier.md"

EXAMPLE_OP = """\
op example(
    x: f32[N], y: f32[N], z: f32[N, U = 1], w: f32[C = 4], v: f32[M],
    i: i64[N], j: i64[N], u: u8[N], p: bool[N],
) -> (result: f32[N, C, M]) { result = EXPRESSION }"""
"""The op that each rule's `before` and `after` stand in, here and in their tests."""

_OPENING = f"""\
# The simplifier

<!-- Written by scripts/document_simplifier.py from the rules' own text. Edit those, and run it. -->

`opgen build` rewrites each op's graph with the rules below until none applies. Equal values are one
node and a value that no output uses is in no graph, so common and dead values need no rule.

## What no rule changes

| Kept | For example |
| --- | --- |
| Each bit of a real, infinities and the sign of zero included, and where it is NaN | \
`x * 0`, `x + 0`, `x - x` and `x / 3` stay. |
| A value's type, for each binding of the type variables | `i * 1.0` becomes a conversion of `i`. |
| Whether a real is computed in f64 on the host, or in a kernel | `where(p, 0.1, 0.1)` stays. |
| An `IndexError` | `i[N = j] * 0` stays. |
| What `max` or `min` of nothing is | \
`max(u + 0, N)` is still the least i64, and not the least u8. |

A rule may leave a value with fewer dimensions, along which it is then repeated. It may also leave a
product directly under an addition, as in `x * y * 1 + z`, where the language lets the two fuse.

## What the rules know

Each integer has a range, from its dtype, from literals, and from `dim` and `require` statements.
`index(N)` is from 0 to `N - 1`. A range that could wrap is all of i64. The one assumption is that
no dimension of an input or an output is longer than 2⁴⁸. Two integers are also ordered by
cancelling their common terms, which shows that `index(P) - A < B` when `P = A + B`.

Each example below is a test, as the expression of this op:

```
{EXAMPLE_OP}
```
"""

_LOOPS = """\
## Loops

These run on each kernel's statements, once for each target.

Sizes are not known until the call, so what depends on them is left to `opgen.runtime.tiling`. It
goes into the kernel's key, and each key is compiled on its own.

| Needless | Is removed by |
| --- | --- |
| A loop of one trip | `runs.merge`, which drops axes of size 1. \
On CUDA, `Walk.single` also makes a sweep of one step straight code. |
| Nested loops that could be one | `runs.merge`, where every view's strides allow it. |
| The mask of a tail | `Walk.even` on CUDA. The CPU masks only a run's last vector. |
| The guard of a shifted read | `Addressing._can_leave`, if the call keeps the position inside. |
| The check of a gathered read | `Access.inside`, from the solver or from `drop_settled_bounds`. |
| A nested or empty block | `drop_empty_loops`. The loop IR has no block but a loop's body. |
"""

_CLOSING = """\
## Adding a rule

Write a function in `generator/opgen/passes/simplify/`, under `@rule(before=..., after=...)`, that
returns a replacement or `None`. Pass `discards=True` if it leaves out an operand that would have
been evaluated. The driver keeps the types, and refuses a replacement that breaks the table above.
Then run `python scripts/document_simplifier.py` and `pytest tests/simplifier`, which tests the
example and compares hundreds of mutations of it with the interpreter, bit for bit.
"""


def _table(module: ModuleType) -> Iterator[str]:
    title, _, text = inspect.getdoc(module).partition("\n\n")
    yield f"## {title.removesuffix('.')}\n"
    if text:
        yield f"{text}\n"
    yield "| Rule | Before | After | Why |\n| --- | --- | --- | --- |"
    for rule in rules_in(module):
        cells = (f"`{rule.name}`", f"`{rule.before}`", f"`{rule.after}`", rule.reason)
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    yield ""


def _listings() -> Iterator[str]:
    for rule in tidy.RULES:
        yield textwrap.fill(f"`{rule.name}`: {rule.reason}", 100)
        yield f"\n```python\n# before\n{rule.before}\n# after\n{rule.after}\n```\n"


def page() -> str:
    tables = (line for module in (*SECTIONS, cheaper) for line in _table(module))
    return "\n".join([_OPENING, *tables, _LOOPS, *_listings(), _CLOSING])


if __name__ == "__main__":
    TARGET.write_text(page(), encoding="utf-8")
