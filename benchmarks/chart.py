"""Draws every case's speed-up as a dot, in a row for its group and a panel for its size."""

from pathlib import Path
from random import Random
from statistics import geometric_mean

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from benchmarks.case import SIZES
from benchmarks.results import Run
from benchmarks.workloads import GROUPS

_TITLES = {"tiny": "Tiny", "cache": "Cache-sized", "large": "Large"}
_COLORS = {"forward": "#2a6fb0", "backward": "#e08a1e"}
_TICKS = {1 / 8: "≤1/8", 1 / 4: "1/4", 1 / 2: "1/2", 1: "1", 2: "2", 4: "4", 8: "8", 16: "≥16"}


def _on_scale(speed_up: float) -> float:
    return min(max(speed_up, min(_TICKS)), max(_TICKS))


def write(run: Run, path: Path) -> None:
    timed, rng = [each for each in run.results if each.speed_up()], Random(0)
    groups = [name for name in GROUPS if any(r.case.workload.group == name for r in timed)]
    figure = Figure(figsize=(10, 1.4 + 0.32 * len(groups)), layout="constrained")
    panels = figure.subplots(1, len(SIZES), sharex=True, sharey=True)
    for panel, size in zip(panels, SIZES, strict=True):
        sized = [each for each in timed if each.case.size == size]
        panel.axvspan(min(_TICKS) / 1.3, 1, color="0.95")
        for direction, color in _COLORS.items():
            dots = [each for each in sized if each.case.direction == direction]
            across = [_on_scale(each.speed_up()) for each in dots]
            down = [groups.index(r.case.workload.group) + rng.uniform(-0.25, 0.25) for r in dots]
            panel.scatter(across, down, 12, color, alpha=0.7, linewidths=0, label=direction)
        rows = [[r.speed_up() for r in sized if r.case.workload.group == name] for name in groups]
        means = {at: _on_scale(geometric_mean(found)) for at, found in enumerate(rows) if found}
        panel.scatter(means.values(), means.keys(), 200, "black", "|", label="geometric mean")
        panel.set(title=_TITLES[size], xscale="log", xlim=(min(_TICKS) / 1.3, max(_TICKS) * 1.3))
        panel.set_xticks(list(_TICKS), _TICKS.values())
        panel.xaxis.set_minor_locator(NullLocator())
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(groups)), groups)
    panels[0].invert_yaxis()
    panels[1].set_xlabel("Speed-up over the fastest peer for each case")
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=3, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "opgen"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
