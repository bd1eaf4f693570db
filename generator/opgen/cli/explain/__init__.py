"""`opgen explain`: what becomes of one call, from the spec to the launches."""

import ast
import textwrap
from collections.abc import Collection, Iterable, Sequence

from rich.console import Console
from rich.syntax import Syntax
from rich.text import Text

from opgen.cli.catalog import Built
from opgen.cli.choices import positional
from opgen.cli.explain.ir import listing
from opgen.cli.explain.launches import describe
from opgen.cli.progress import progress
from opgen.cli.words import count, size_in_bytes
from opgen.core.errors import DeviceError
from opgen.passes import each_pass, graph_of
from opgen.runtime.cuda.assembler import Assembly, assemble
from opgen.runtime.cuda.launcher import ptx_of
from opgen.runtime.cuda.requirements import COMPUTE_CAPABILITY
from opgen.runtime.targets import this_cpu
from opgen.runtime.tiling.device import Cpu, Cuda, Device
from opgen.runtime.tiling.record import Launch, Tiling
from opgen.schedule.program import schedule
from opgen.testing.cases import Call

_LABEL_WIDTH = 11


def explain(built: Built, call: Call, devices: Sequence[str], sections: Collection[str]) -> None:
    report = _Report(built)
    machines: dict[str, Device] = {
        name: this_cpu() if name == "cpu" else Cuda() for name in devices
    }
    arguments = positional(built, call)
    tilings = {name: built.operator.tiling(*arguments, each) for name, each in machines.items()}
    report.console.print(f"{built.name}{call}", style="bold")
    if "ir" in sections:
        report.passes()
    if "kernels" in sections:
        report.kernels(devices[0], tilings[devices[0]])
    for name in devices if "tiling" in sections else ():
        report.tiling(tilings[name], machines[name])


class _Report:
    def __init__(self, built: Built) -> None:
        self._built = built
        self.console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

    def passes(self) -> None:
        op = self._built.op
        self._heading("IR")
        shown = listing(graph_of(op))
        self._block("as derived" if op.signature.cotangents else "as checked", shown)
        idle: list[str] = []
        for name, graph in each_pass(op):
            lines = listing(graph)
            if lines == shown:
                idle.append(name)
                continue
            self._unchanged(idle)
            self._block(f"after {name}", lines, before=shown)
            shown, idle = lines, []
        self._unchanged(idle)

    def kernels(self, device: str, tiling: Tiling) -> None:
        self._heading("Kernels")
        program = schedule(self._built.op)
        self.console.print(textwrap.indent(program.explanation, "  "))
        launched = {launch.kernel for launch in tiling.launches}
        if idle := [k.nest.kernel for k in program.kernels if k.nest.kernel not in launched]:
            self._note(f"this call does not run {', '.join(idle)} on {device}")
        text = self._built.operator.package.text(f"{device}.py")
        for function in ast.parse(text).body:
            if isinstance(function, ast.FunctionDef) and function.name in launched:
                code = textwrap.indent(str(ast.get_source_segment(text, function)), "    ")
                coloured = Syntax(code, "python", theme="ansi_dark").highlight(code)
                coloured.rstrip()
                self.console.print()
                self.console.print(coloured)

    def tiling(self, tiling: Tiling, device: Device) -> None:
        if isinstance(device, Cpu):
            threads = count(device.cores, "thread")
            self._heading(f"Tiling on this CPU: {threads}, vectors of {device.vector_bytes} bytes")
        else:
            self._heading("Tiling on CUDA: sm_{}{}".format(*COMPUTE_CAPABILITY))
        workspace = size_in_bytes(tiling.workspace_bytes) if tiling.workspace_bytes else "no"
        self.console.print(f"  {count(len(tiling.launches), 'launch')}, {workspace} workspace")
        alike: dict[tuple[str, str], list[Launch]] = {}
        for launch in tiling.launches:
            alike.setdefault((launch.kernel, repr(launch.key)), []).append(launch)
        firsts = [launches[0] for launches in alike.values()]
        assemblies = self._assemble(firsts) if isinstance(device, Cuda) else {}
        for at, (launch, *others) in enumerate(alike.values()):
            title = launch.kernel
            title += "" if launch.key.phase is None else f", phase {launch.key.phase + 1}"
            title += f": the first of {len(others) + 1:,} strips" * bool(others)
            self.console.print(Text.assemble("\n  ", (title, "bold")))
            for label, line in describe(launch, device, assemblies.get(at)):
                self.console.print(Text.assemble("    ", (label.ljust(_LABEL_WIDTH), "cyan"), line))

    def _assemble(self, launches: Sequence[Launch]) -> dict[int, Assembly]:
        assemblies = {}
        try:
            with progress("Compiling", len(launches)) as begin:
                for at, launch in enumerate(launches):
                    begin(launch.kernel)
                    assemblies[at] = assemble(ptx_of(self._built.operator.package, launch))
        except DeviceError as error:
            self._note(f"registers are not shown. {error}")
        return assemblies

    def _heading(self, title: str) -> None:
        self.console.print(f"\n{title}\n{'=' * len(title)}", style="bold blue")

    def _block(self, title: str, lines: Iterable[str], before: Collection[str] = ()) -> None:
        """A line that is new since `before` is marked."""
        self.console.print(Text.assemble("  ", (f"{title}:", "cyan")))
        for line in lines:
            is_new = bool(before) and line not in before
            self.console.print(f"    {'*' if is_new else ' '} {line}", style="green" * is_new)

    def _unchanged(self, passes: Sequence[str]) -> None:
        if passes:
            self._note(f"unchanged by {', '.join(dict.fromkeys(passes))}")

    def _note(self, text: str) -> None:
        self.console.print(f"  ({text})", style="dim")
