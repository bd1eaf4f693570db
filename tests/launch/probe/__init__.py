"""Stands where a generated op would, with kernels that report how they were launched."""

from opgen.runtime.tiling.record import Cut, Launch, Tiling


def launch(kernel, blocks=1, words=(), size=1 << 20, units=1, threads=1, key="plain"):
    outer = Cut(("N",), (size,), {}, 1, 1, size, 0)
    return Launch(
        kernel, key, blocks, threads, blocks * units, units, 0, outer, (), 1, tuple(words)
    )


def tiling(*launches):
    return Tiling(launches, 0)


def compile_kernel(function, key):
    from opgen.runtime.cpu.routines import compile_routines

    return compile_routines({"kernel": function})


def load(*launches, **options):
    from opgen.runtime.cpu import launcher

    launcher._compile = compile_kernel
    return launcher.launcher(launcher.load(__name__, tiling(*launches)), **options)
