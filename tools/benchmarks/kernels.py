"""Checks and times the code that pyopt generates, beside each peer that is installed.

Prints Markdown. Exits with 1 if pyopt fails on a kernel or gets it wrong.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import shutil
import sys
from pathlib import Path

from suite.contest import CONTENDERS, Contest, installed_versions
from suite.problems import Kernel, kernel_names
from suite.tables import Run, markdown


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="only the kernels whose name contains one of these")
    add("--kind", choices=["gradient", "forward"])
    add("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS), help="the contenders")
    add("--threads", type=int, default=1, help="the cores that each contender gets (default: 1)")
    add("--peers", default=sys.executable, metavar="PYTHON", help="one with jax and enzyme-ad")
    add("--seed", type=int, default=0)
    add("--check", action="store_true", help="only check results, at the small size")
    add("--json", type=Path, metavar="FILE", help="also write all results here")
    add("--publish", action="store_true", help="update docs/benchmarks.md and the README")
    add(
        "--also",
        nargs="+",
        choices=["driver", "fusion", "jitted", "models"],
        default=[],
        help="publish these too",
    )
    args = parser.parse_args()
    if not 1 <= args.threads <= len(os.sched_getaffinity(0)):
        parser.error(f"--threads must be from 1 to {len(os.sched_getaffinity(0))} here")
    if not (python := shutil.which(args.peers)):
        parser.error(f"cannot run {args.peers}")
    args.peers = os.path.abspath(python)
    is_partial = args.names or args.kind or args.check or "pyopt" not in args.only
    if (args.publish and is_partial) or (args.also and not args.publish):
        parser.error("--publish needs a whole, timed run, and --also needs --publish")
    named = (name for name in kernel_names() if any(part in name for part in args.names or [""]))
    args.kernels = [kernel for kernel in map(Kernel, named) if args.kind in (None, kernel.kind)]
    if not args.kernels:
        parser.error("no kernel matches")
    return args


def cpu_name() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return names[0] if names else platform.machine()


def measure(args: argparse.Namespace) -> Run:
    versions = installed_versions(args.peers)
    contest = Contest(args.only, args.peers, versions, args.threads, args.seed, not args.check)
    run: Run = {"cpu": cpu_name(), "versions": versions, "threads": args.threads, "seed": args.seed}
    run |= {"gradient": {}, "forward": {}}
    for kernel in args.kernels:
        run[kernel.kind][kernel.name] = row = contest.hold(kernel)
        outcomes = (
            f"{name} {result['ms']:.2f} ms"
            if "ms" in result
            else f"{name} {result.get('why', 'ok')}"
            for name, result in row.items()
        )
        print(f"{kernel.name}: {'; '.join(outcomes)}", file=sys.stderr)
    return run


def main() -> int:
    args = parse_arguments()
    if args.publish:
        from suite import page  # before the long run, in case matplotlib is missing
    run = measure(args)
    print(markdown(run))
    if args.json:
        args.json.write_text(json.dumps(run, indent=1) + "\n")
    if args.publish:
        page.publish(run)
        for script in args.also:
            page.publish_script(script, *["--peers", args.peers] * (script in ("jitted", "models")))
    rows = [*run["gradient"].values(), *run["forward"].values()]
    return int(any(row["pyopt"]["status"] != "ok" for row in rows if "pyopt" in row))


if __name__ == "__main__":
    sys.exit(main())
