"""Times ordinary NumPy programs and their gradients under pyopt.jit, beside each installed peer.

Prints Markdown. Each contender runs in a process of its own, on one core.
"""

import argparse
import copy
import json
import os
import statistics
import subprocess
import sys
import time

import numpy as np
from suite.jitted.programs import PROGRAMS

SIZE = 300
SECONDS = 0.1  # of calls, of which the best counts
PEERS = ("NumPy", "Numba", "JAX")


def with_pyopt(program, arguments):
    import pyopt

    function = pyopt.jit(program, fast_math=True)
    return arguments, function, function.vjp()


def with_numpy(program, arguments):
    return arguments, program, None


def with_numba(program, arguments):
    from suite.jitted.with_numba import compiled

    return arguments, compiled(program.__name__), None


def with_jax(program, arguments):
    import jax
    from suite.jitted import with_jax as forms

    if (form := getattr(forms, name := program.__name__, None)) is None:
        return arguments, None, None

    def value_and_gradient(x, *rest):
        value, pull_back = jax.vjp(lambda x: form(x, *rest[:-1]), x)
        return value, pull_back(rest[-1])[0]

    def awaited(function):
        jitted = jax.jit(function, static_argnums=forms.STATIC.get(name, ()))
        return lambda *given: jax.block_until_ready(jitted(*given))

    held = [jax.device_put(value) if np.ndim(value) else value for value in arguments]
    return held, awaited(form), None if name in forms.IRREVERSIBLE else awaited(value_and_gradient)


CONTENDERS = {"pyopt": with_pyopt, "NumPy": with_numpy, "Numba": with_numba, "JAX": with_jax}


def timed(function, arguments):
    """The least milliseconds of a call, and the first result."""
    result = function(*copy.deepcopy(arguments))
    times, end = [], time.perf_counter() + SECONDS
    while len(times) < 3 or time.perf_counter() < end:
        own = copy.deepcopy(arguments)
        start = time.perf_counter()
        function(*own)
        times.append(time.perf_counter() - start)
    return min(times) * 1e3, result


def measure(contender, program):
    """Its times, and sums by which the contenders' results are compared."""
    arguments = PROGRAMS[program](np.random.default_rng(0), SIZE)
    arguments, function, reverse = CONTENDERS[contender](program, arguments)
    figures = {}
    if function:
        figures["function"], value = timed(function, arguments)
        figures["value"] = float(np.abs(value).sum())
    if reverse:
        figures["gradient"], (_, gradient) = timed(reverse, [*arguments, 0 * value + 1])
        figures["slope"] = float(np.abs(gradient).sum())
    return figures


def run(python, contender, names):
    if subprocess.run(
        [python, "-c", f"import {contender.lower()}"], capture_output=True
    ).returncode:
        return None
    command = [python, __file__, *names, "--worker", contender]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def ratio(figures, kind, base):
    return figures[kind] / base if kind in figures else None


def table(results, names):
    ours = results.pop("pyopt")
    columns = {
        peer: [ratio(theirs[name], "function", ours[name]["function"]) for name in names]
        for peer, theirs in results.items()
    }
    columns["Gradient / function"] = [ours[n]["gradient"] / ours[n]["function"] for n in names]
    if "JAX" in results:
        columns["JAX's gradient"] = [
            ratio(results["JAX"][name], "gradient", ours[name]["gradient"]) for name in names
        ]
    rows = [["Program", "pyopt, ms", *columns], ["---", *["--:"] * (1 + len(columns))]]
    for name, *ratios in zip(names, *columns.values(), strict=True):
        cells = (f"{ratio:.2f}x" if ratio else "-" for ratio in ratios)
        rows.append([name, f"{ours[name]['function']:.3f}", *cells])
    known = [list(filter(None, column)) for column in columns.values()]
    means = (f"{statistics.geometric_mean(column):.2f}x" if column else "-" for column in known)
    rows.append(["geometric mean", "", *means])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def disagreements(results):
    return [
        f"the {kind} of {name} is {ours[kind]} under pyopt, but {theirs[name][kind]} under {peer}"
        for name, ours in results["pyopt"].items()
        for peer, theirs in results.items()
        for kind in ("value", "slope")
        if kind in theirs[name] and not np.isclose(ours[kind], theirs[name][kind], rtol=1e-8)
    ]


def main():
    programs = {program.__name__: program for program in PROGRAMS}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="only the programs whose name contains one of these")
    add("--only", nargs="*", choices=PEERS, default=list(PEERS), help="the peers")
    add("--peers", default=sys.executable, metavar="PYTHON", help="one with numba and jax")
    add("--worker", choices=CONTENDERS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    names = [name for name in programs if any(part in name for part in args.names or [""])]
    if not names:
        parser.error("no program matches")
    if args.worker:
        return print(json.dumps({name: measure(args.worker, programs[name]) for name in names}))
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    results = {"pyopt": run(sys.executable, "pyopt", names)}
    results |= {peer: found for peer in args.only if (found := run(args.peers, peer, names))}
    wrong = disagreements(results)
    print(table(results, names))
    return "\n".join(wrong) or None


if __name__ == "__main__":
    sys.exit(main())
