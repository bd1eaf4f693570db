"""The commands. Each imports the compiler only if it needs it, so that help appears at once."""

import os
import shlex
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from opgen.cli import output
from opgen.cli.errors import CommandError, UsageError
from opgen.cli.progress import progress
from opgen.cli.project import Project, find_project
from opgen.cli.staleness import edited_ops
from opgen.cli.starter import write_starter
from opgen.cli.suite import run_tests
from opgen.cli.words import count

if TYPE_CHECKING:
    from opgen.ir.op import Op

app = typer.Typer(
    help="Turn .opspec files into Python packages of fast tensor ops for the CPU and CUDA.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Specs = Annotated[
    list[Path] | None,
    typer.Argument(help="Spec files, or folders to search. Default: tool.opgen.specs, or specs."),
]
Out = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", help="The package's folder. Default: tool.opgen.out, or generated."
    ),
]
Shapes = Annotated[
    list[str] | None,
    typer.Option("--shape", metavar="INPUT=SIZES", help="An input's shape, such as x=64,128."),
]
DTypes = Annotated[
    list[str] | None,
    typer.Option("--dtype", metavar="DTYPE", help="Such as f16 or, for one input, ids=i32."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Another parameter, such as axis=0."),
]


class Device(StrEnum):
    CPU = "cpu"
    CUDA = "cuda"


class Section(StrEnum):
    IR = "ir"
    KERNELS = "kernels"
    TILING = "tiling"


def main() -> None:
    """Runs the command in `sys.argv`. Whatever goes wrong is a message and an exit status."""
    try:
        app(prog_name="opgen")
    except CommandError as error:
        _fail(error, error.status)
    except MemoryError as error:
        _fail(CommandError(f"out of memory. {error}".strip()))
    except Exception as error:
        if os.environ.get("OPGEN_TRACEBACK"):
            raise
        if isinstance(error, OSError):
            path = error.filename2 or error.filename
            _fail(CommandError(f"{path}: {error.strerror}" if path else str(error)))
        hint = "this is a bug in opgen; set OPGEN_TRACEBACK=1 to see where it happened"
        _fail(CommandError(f"internal {type(error).__name__}: {error}", hint))


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put it.")]) -> None:
    """Start a project with one spec, its built package and a script that calls the op."""
    write_starter(folder)
    _build([folder / path for path in Project().specs], folder / Project().out)
    typer.echo(f"Try it:\n  cd {shlex.quote(str(folder))}\n  python main.py\n  opgen test")


@app.command()
def build(
    specs: Specs = None,
    out: Out = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if the package is stale.")
    ] = False,
) -> None:
    """Generate the package of ops from the specs."""
    fix = shlex.join(["opgen", "build", *map(str, specs or ()), *(["-o", str(out)] if out else [])])
    specs, out = specs or list(find_project().specs), out or find_project().out
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is not a folder")
    if check:
        _check_built(specs, out, fix)
    else:
        _build(specs, out)


@app.command()
def check(specs: Specs = None) -> None:
    """Report the errors in the specs, and write nothing."""
    ops = _load(specs or find_project().specs)
    typer.secho(f"No errors in {count(len(ops), 'op')}.", fg="green")


@app.command()
def test(
    ops: Annotated[list[str] | None, typer.Argument(help="Default: all the ops.")] = None,
    out: Out = None,
) -> None:
    """Run the generated tests."""
    if not run_tests(_built_folder(out, ops or ()), ops or ()):
        raise typer.Exit(1)


@app.command()
def explain(
    op: Annotated[str, typer.Argument(help="One of the project's ops, or a standard one.")],
    shape: Shapes = None,
    dtype: DTypes = None,
    settings: Settings = None,
    device: Annotated[Device | None, typer.Option(help="Default: both.")] = None,
    only: Annotated[list[Section] | None, typer.Option(help="Show just this part.")] = None,
    out: Out = None,
) -> None:
    """Show the IR after each pass, the kernels, and how and why a call is tiled."""
    from opgen.cli.catalog import Catalog
    from opgen.cli.choices import Choices
    from opgen.cli.explain import explain

    built = Catalog(_built_folder(out, [op]), required=bool(out)).find(op)
    call = Choices(shape or (), dtype or (), settings or ()).call(built)
    explain(built, call, [device] if device else list(Device), only or list(Section))


@app.command()
def bench(
    ops: Annotated[list[str] | None, typer.Argument(help="Default: all the project's.")] = None,
    shape: Shapes = None,
    dtype: DTypes = None,
    settings: Settings = None,
    seconds: Annotated[float, typer.Option(min=0, max=60, help="For each figure.")] = 0.25,
    out: Out = None,
) -> None:
    """Time ops on the CPU, beside their references and a memory copy."""
    from opgen.cli.bench import bench
    from opgen.cli.catalog import Catalog
    from opgen.cli.choices import Choices

    catalog = Catalog(_built_folder(out, ops or ()), required=bool(out))
    chosen = [catalog.find(name) for name in ops] if ops else catalog.everything()
    choices = Choices(shape or (), dtype or (), settings or ())
    bench([(built, choices.call(built)) for built in chosen], seconds)


def _built_folder(out: Path | None, ops: Sequence[str]) -> Path:
    """Warns if the project's specs have changed since these ops were built."""
    if out:
        return out
    project = find_project()
    if changed := edited_ops(project, ops):
        message = f"warning: the spec of {', '.join(changed)} has changed: run `opgen build`"
        typer.secho(message, fg="yellow", err=True)
    return project.out


def _load(specs: Sequence[Path]) -> list["Op"]:
    hint = "name a folder of .opspec files, or start a project with `opgen init DIR`"
    for path in specs:
        if not path.exists():
            raise UsageError(f"{path} does not exist", hint)

    from opgen.check import load
    from opgen.syntax import SpecError

    try:
        ops = load(specs)
    except SpecError as error:
        _fail(error)
    if not ops:
        # More likely a wrong path than a wish to remove every op from the output.
        raise UsageError(f"there is no op in {', '.join(map(str, specs))}", hint)
    return ops


def _render(ops: Sequence["Op"]) -> tuple[dict[str, str], str]:
    """The package's files, and the mark that each bears."""
    from opgen.emit.package import MARK, render

    with progress("Generating", len(ops)) as begin:
        return render(ops, begin), MARK


def _build(specs: Sequence[Path], out: Path) -> None:
    ops = _load(specs)
    changes = output.update(out, *_render(ops))
    for path in changes.leftover:
        typer.echo(f"Removed {path}")
    written = count(len(changes.missing) + len(changes.outdated), "file")
    typer.secho(f"Built {count(len(ops), 'op')} in {out}: {written} written.", fg="green")


def _check_built(specs: Sequence[Path], out: Path, fix: str) -> None:
    if changes := output.compare(out, *_render(_load(specs))):
        kinds = {
            "missing": changes.missing,
            "outdated": changes.outdated,
            "left over": changes.leftover,
        }
        listing = "".join(f"\n  {kind}: {path}" for kind, paths in kinds.items() for path in paths)
        raise CommandError(f"{out} does not match the specs:{listing}", f"run `{fix}`")
    if output.unfinished(out):
        raise CommandError(f"the last build of {out} did not finish", f"run `{fix}`")
    typer.secho(f"{out} is up to date.", fg="green")


def _fail(error: Exception, status: int = 1) -> NoReturn:
    typer.echo(str(error), err=True)
    sys.exit(status)
