"""Times `opgen check` and `opgen build`, from the start of the process to its end."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.building import ROOT
from opgen.syntax import Source, outline

ONE_FILE = """op smooth<T: float>(x: T[B, N], w: T[N]) -> (y: T[B, N]) {
    let rise = where(index(N) > 0, x - x[N = index(N) - 1], 0)
    y = softmax(gelu(layer_norm(rise, w, N = N)), N = N)
}"""


def copies(count: int) -> str:
    """100 of the standard ops, evenly spread, again and again under new names."""
    sources = (Source.of("", "", p.read_text("utf-8")) for p in sorted(ROOT.glob("specs/*.opspec")))
    found = [each for source in sources for each in outline(source)]
    ops = [(name, text.text) for kind, name, text in found if kind == "op"]
    chosen = (ops[at % 100 * len(ops) // 100] for at in range(count))
    renamed = (text.replace(name, f"copy{at}", 1) for at, (name, text) in enumerate(chosen))
    return "\n".join([*(text.text for kind, _, text in found if kind == "fn"), *renamed])


def seconds(*arguments: str | Path) -> float:
    """Of processor time, which a busy machine changes least."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    subprocess.run([sys.executable, "-m", "opgen", *arguments], check=True, capture_output=True)
    return spent() - before


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        spec = folder / "spec.opspec"
        spec.write_text(ONE_FILE)
        print(f"check one file: {min(seconds('check', spec) for _ in range(3)):.2f} s")
        print(f"build specs/: {seconds('build', ROOT / 'specs', '-o', folder / 'standard'):.1f} s")
        for count in (100, 1000):
            spec.write_text(copies(count), "utf-8")
            print(f"build {count} ops: {seconds('build', spec, '-o', folder / f'n{count}'):.1f} s")


if __name__ == "__main__":
    main()
