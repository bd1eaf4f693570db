"""Where a spec writes its positions, and what it is told of one that can be outside."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from opgen.ir.nodes import Const, Node, Read, Scatter
from opgen.syntax import Edit, Note, Span, SpecError
from opgen.syntax.diagnostics import Diagnostic


@dataclass(frozen=True)
class Site:
    node: Read | Scatter
    whole: Span
    spans: Mapping[str, Span]
    """Of the position along each dimension."""
    callee: str | None = None
    """The op that has the position, if the spans are those of a call of it."""
    notes: tuple[Note, ...] = ()


def aims(node: Read | Scatter) -> dict[str, Node]:
    """Its position along each dimension."""
    if isinstance(node, Scatter):
        return {node.into: node.position}
    return dict(zip(node.along, node.positions, strict=True))


def stray_position(sites: Sequence[Site], node: Read | Scatter, dim: str, label: str) -> SpecError:
    # A read whose literals were narrowed is a new node, with the same positions.
    alike = [site for site in sites if aims(site.node) == aims(node) and can_raise(site.node)]
    site, *others = [site for site in alike if site.node is node] or alike
    span = site.spans[dim]
    again = dict.fromkeys(other.spans[dim] for other in others if other.spans[dim] != span)
    notes = (*site.notes, *(Note(each, "the same position is also here") for each in again))
    message = f"this position can be outside {dim}"
    require = "rule such calls out with `require`"
    position, fix = aims(node)[dim], []
    if site.callee:
        message = f"a position in this call of `{site.callee}` can be outside {dim}"
        hint = f"{require}, or guard the call with `where`"
    elif isinstance(position, Const) and position.value.real < 0:
        fix = [Edit(span, f"{dim} - {-position.value}")]
        hint = "a negative position does not count from the end"
    elif isinstance(node, Scatter):
        hint = f"drop what falls outside with `else skip`, or {require}"
    else:
        mended = f"{site.whole.one_line.removesuffix(']').rstrip(', ')}, else 0]"
        fix = [Edit(site.whole, mended)]
        hint = f"give a value for the outside: {mended}; or guard it with `where`, or {require}"
    return SpecError(Diagnostic(span, message, hint, notes, label, tuple(fix)))


def can_raise(node: Read | Scatter) -> bool:
    return node.checked and (isinstance(node, Scatter) or node.fallback is None)
