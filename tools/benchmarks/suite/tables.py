"""The results of a run as Markdown."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from statistics import geometric_mean
from typing import Any

from .contest import CONTENDERS, Result

PEERS = [name for name in CONTENDERS if name != "pyopt"]
ENZYMES = ["enzyme", "mlir", "polly"]

Row = dict[str, Result]  # by contender
Run = dict[str, Any]  # its settings, and under "gradient" and "forward" a row for each kernel


def speedup(row: Row, peers: Collection[str]) -> float | None:
    """The time of the fastest of `peers` that is right, over pyopt's."""
    times = [row[name]["ms"] for name in peers if "ms" in row.get(name, {})]
    return min(times) / row["pyopt"]["ms"] if times and "ms" in row.get("pyopt", {}) else None


def mean_speedup(rows: Iterable[Row], peers: Collection[str]) -> float | None:
    ratios = [ratio for row in rows if (ratio := speedup(row, peers))]
    return geometric_mean(ratios) if ratios else None


def markdown(run: Run) -> str:
    versions = "".join(f", {name} {version}" for name, version in run["versions"].items())
    parts = [f"### On {_cores(run)}", f"{run['cpu']}{versions}."]
    parts += (_table(kind, run[kind]) for kind in ("gradient", "forward") if run[kind])
    return "\n\n".join(parts)


def headline(run: Run) -> str:
    """The figures over all kernels, with every loss by name."""
    gradients, forward = run["gradient"], run["forward"]
    over_jax, over_enzyme, over_best, forward_over_best = (
        _cell(mean_speedup(rows.values(), peers), "{:.2f}x")
        for rows, peers in (
            (gradients, ["jax"]),
            (gradients, ENZYMES),
            (gradients, PEERS),
            (forward, PEERS),
        )
    )
    return (
        f"On {_cores(run)}, the gradients of {len(gradients)} kernels written as plain loops run at"
        f" **{over_jax} the speed of JAX's** and **{over_enzyme} that of Enzyme's**, and at"
        f" {over_best} the best peer on each (geometric means). {_losses(gradients)}"
        f" {len(forward)} forward kernels run at {forward_over_best} the best of JAX, OpenBLAS and"
        f" clang. {_losses(forward)}"
    )


def _losses(rows: dict[str, Row]) -> str:
    ratios = sorted((speedup(row, PEERS) or 0, name) for name, row in rows.items())
    lost = [f"`{name}` ({_cell(x or None, '{:.2f}x')})" for x, name in ratios if x < 1]
    return f"pyopt loses on {', '.join(lost)}." if lost else "pyopt loses on none."


def _cores(run: Run) -> str:
    return "one core" if run["threads"] == 1 else f"{run['threads']} cores"


def _table(kind: str, rows: dict[str, Row]) -> str:
    peers = [name for name in PEERS if any(name in row for row in rows.values())]
    header = [f"{kind.capitalize()} kernel", "pyopt, ms", *(CONTENDERS[name] for name in peers)]
    header += ["Best peer", "MB, pyopt / leanest peer", "Compile, s"]
    lines = [header, ["---", *["--:"] * (len(header) - 1)]]
    for name, row in rows.items():
        ours = row.get("pyopt", {})
        leanest = min(
            (row[peer]["mb"] for peer in peers if "mb" in row.get(peer, {})), default=None
        )
        cells = [name, _cell(ours.get("ms"), "{:.2f}", ours)]
        cells += (_cell(speedup(row, [peer]), "{:.2f}x", row.get(peer)) for peer in peers)
        cells.append(_cell(speedup(row, peers), "**{:.2f}x**"))
        cells.append(f"{_cell(ours.get('mb'), '{:.0f}')} / {_cell(leanest, '{:.0f}')}")
        lines.append([*cells, _cell(ours.get("compile_s"), "{:.1f}")])
    means = [_cell(mean_speedup(rows.values(), [peer]), "{:.2f}x") for peer in peers]
    best = _cell(mean_speedup(rows.values(), peers), "**{:.2f}x**")
    lines.append(["geometric mean", "", *means, best, "", ""])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cell(figure: float | None, form: str, result: Result | None = None) -> str:
    return (result or {}).get("status", "-") if figure is None else form.format(figure)
