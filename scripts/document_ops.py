"""Writes docs/ops.md from the standard ops' specs."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from opgen.check import load
from opgen.ir.op import Op

ROOT = Path(__file__).parents[1]
SPECS, TARGET = ROOT / "specs", ROOT / "docs/ops.md"

_OPENING = """\
<!-- Written by scripts/document_ops.py. Edit that script or the specs, and run it. -->

# The standard ops

`opgen.ops` has these {count} ops. Each is a spec in [`specs/`](../specs), which you can copy, or
call from your own.

```python
from opgen import ops

ops.var([[1.0, 2.0], [3.0, 8.0]], axis=0, correction=1)  # array([ 2., 18.])
```

Names, parameters and edge cases are those of the Python array API standard where it has the op, and
otherwise those of `torch.nn.functional` or `torch`, with `axis` for `dim` and `keepdims` for
`keepdim`. An entry says where its op differs from that namesake. These differences hold for all:

- Dtypes are never promoted. Tensors that share a type variable must have one dtype, which a Python
  number takes too. Use `cast` for the rest.
- A parameter that a signature lacks, such as `dtype` in `sum`, is a `TypeError`.
- A result is never a view. Pass an input as `out=` to work in place.
- `float16` and `bfloat16` are computed in `float32`, and rounded once.

## Reading a signature

| In `var<T: float>(x: T[..., N], axis: axes = all) -> (y: T[...])` | Means |
| --- | --- |
| `<T: float>` | The dtypes: `f16 bf16 f32 f64`. `int` is `u8 i8 i16 i32 i64`. |
| | `complex` is `c64 c128`, and `any` is all of these and `bool`. |
| `...` | Any number of axes, which broadcast. An input with `...!` is never repeated. |
| `N` | A named dimension. A spec that calls the op binds each one: `var(scores, N = S)`. |
| `axis` | Where the named dimension stands in each tensor declared `[..., N]`. |
| `axes` | The type of an `axis` that may also be a tuple, or `None` for all. |

Every op also takes `out=`, one that reduces takes `keepdims=`, and one with no tensor input takes
`device=`. [The language](language.md#signatures) has the rest of the notation.

## Index

| Family | Ops |
| --- | --- |"""


def _title(file: str) -> str:
    return Path(file).stem.replace("_", " ").capitalize()


def _summary(file: str) -> str:
    """The comment that opens a spec file."""
    opening = (SPECS / file).read_text(encoding="utf-8").partition("\n\n")[0]
    return re.sub(r"(?m)^# ", "", opening)


def _entry(op: Op) -> Iterator[str]:
    signature = op.source.removeprefix("op ").partition("{")[0].rstrip()
    yield f"### {op.signature.name}\n"
    yield f"```text\n{signature}\n```\n"
    yield f"{op.doc}\n"


def page() -> str:
    ops = sorted(load([SPECS]), key=lambda op: op.file)
    families = {file: list(members) for file, members in groupby(ops, lambda op: op.file)}
    lines = [_OPENING.format(count=len(ops))]
    for file, members in families.items():
        links = ", ".join(f"[{op.signature.name}](#{op.signature.name})" for op in members)
        lines.append(f"| {_title(file)} | {links} |")
    lines.append("")
    for file, members in families.items():
        lines += [f"## {_title(file)}\n", f"{_summary(file)}\n"]
        lines += [line for op in members for line in _entry(op)]
    return "\n".join(lines)


if __name__ == "__main__":
    TARGET.write_text(page(), encoding="utf-8")
