"""Draws how much faster, or slower, pyopt's gradients are than JAX's and Enzyme's."""

from __future__ import annotations

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from .tables import ENZYMES, PEERS, Run, mean_speedup, speedup

# A label, a color, and the contenders of which the fastest counts.
_SERIES = [
    ("over JAX", "#2f6fba", ["jax"]),
    ("over Enzyme", "#e08a1e", ENZYMES),
]
_BAR_HEIGHT = 0.38
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "pyopt", "font.size": 10}


def draw(run: Run, path: Path) -> None:
    rows = dict(sorted(run["gradient"].items(), key=lambda item: -(speedup(item[1], PEERS) or 0)))
    places = [*range(len(rows)), len(rows) + 0.4]
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(7.5, 1.5 + 0.36 * len(places)), layout="constrained")
        axes = figure.subplots()
        for number, (label, color, peers) in enumerate(_SERIES):
            ratios = [speedup(row, peers) for row in rows.values()]
            ratios.append(mean_speedup(rows.values(), peers))
            bars = axes.barh(
                [place + (number - 0.5) * _BAR_HEIGHT for place in places],
                [(ratio or 1) - 1 for ratio in ratios],
                _BAR_HEIGHT,
                left=1,
                color=color,
                label=label,
            )
            texts = [f"{ratio:.2f}x" if ratio else "no result" for ratio in ratios]
            axes.bar_label(bars, texts, padding=3, fontsize=8)
        axes.set_xscale("log", base=2)
        axes.use_sticky_edges = False
        axes.margins(x=0.12, y=0.01)
        axes.xaxis.set_major_locator(LogLocator(2))
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.set_yticks(places, [*rows, "geometric mean"])
        axes.get_yticklabels()[-1].set_fontweight("bold")
        axes.invert_yaxis()
        axes.axvline(1, color="#333333", linewidth=1)
        axes.spines[["left", "right", "top"]].set_visible(False)
        axes.tick_params(left=False)
        axes.set_xlabel("the peer's time over pyopt's; to the left of 1x, pyopt is slower")
        cores = "one core" if run["threads"] == 1 else f"{run['threads']} cores"
        axes.set_title(f"Speedup of pyopt's gradients, on {cores}", loc="left", fontweight="bold")
        figure.legend(loc="outside upper right", ncols=2, frameon=False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
