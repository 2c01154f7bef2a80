"""The command's flags, as `--help` groups them."""

from __future__ import annotations

from typing import Any

import click

from pyopt.driver.command import HeadedOption
from pyopt.driver.job import SPLIT_MARKER
from pyopt.syntax import PrintOptions

EMIT_KINDS = ("mlir", "llvm", "asm", "obj", "shared", "header", "ptx")


def _flag(names: str, help_: str, **settings: Any) -> tuple[list[str], dict[str, Any]]:
    return names.split(), {"help": help_, "is_flag": True, **settings}


def _value(
    names: str, metavar: str, help_: str, **settings: Any
) -> tuple[list[str], dict[str, Any]]:
    return names.split(), {"help": help_, "metavar": metavar, **settings}


def _choice(names: str, choices: tuple[str, ...], help_: str) -> tuple[list[str], dict[str, Any]]:
    listed = f"{help_}: {choices[0]} (default), {', '.join(choices[1:])}."
    return _value(names, "KIND", listed, type=click.Choice(choices), default=choices[0])


# fmt: off
_SECTIONS = {
    "Passes": [
        _value("--pass --pass-pipeline passes", "PIPELINE",
               "Run a pass, or a pipeline: 'builtin.module(func.func(cse))'.", multiple=True),
        _value("-O opt_level", "LEVEL",
               "0 (default) to 3: the standard pipeline, run after the named passes.",
               type=click.IntRange(0, 3), default=0),
        _flag("--fast-math", "Allow reassociation, reciprocals, FMA and inline vector math."),
        _value("--load-plugin plugins", "FILE.py", "Add a file's or module's passes and dialects.",
               multiple=True),
        _flag("--list-passes", "List the passes and their options."),
        _flag("--show-dialects", "List the dialects."),
    ],
    "Output": [
        _value("-o output", "FILE", "Write here, and only on success (default: standard output).",
               default="-"),
        _choice("--emit", EMIT_KINDS, "What to write"),
        _flag("--mlir-print-op-generic", "Print ops in the generic form."),
        _flag("--mlir-print-debuginfo", "Print locations."),
        _flag("--mlir-print-local-scope", "Print no aliases."),
        _flag("--mlir-print-unique-ssa-ids", "Give no two values the same name."),
        _flag("--mlir-print-skip-regions", "Print regions as {...}."),
        _value("--mlir-elide-elementsattrs-if-larger elide_above", "N",
               "Leave out the data of constants with more elements.", type=click.IntRange(0)),
        _value("--mlir-print-elementsattrs-with-hex-if-larger hex_above", "N",
               "Print constants with more elements in hexadecimal (default: 100; -1 for never).",
               type=click.IntRange(-1), default=PrintOptions().hex_above),
    ],
    "Native code": [
        _flag("--run", "Compile in memory and call @main."),
        _value("--entry-point -e", "NAME", "The function that --run calls.", default="main"),
        _value("--entry-point-result", "TYPE", "Accepted; the function's own type decides.",
               hidden=True, expose_value=False),
        _value("--rename-main", "NAME", "Rename @main, after the named passes have run."),
        _value("--shared-libs", "A.so,B.so", "Libraries that --run loads.", multiple=True),
        _value("--threads", "N", "Run parallel loops on N OpenMP threads; 0 for every core.",
               type=click.IntRange(0, 4096), default=1),
        _value("--target", "TRIPLE", "Compile for another machine."),
        _value("--cpu", "NAME", "Tune for this CPU, such as x86-64-v3 (default: this one)."),
        _choice("--memref-abi", ("mlir", "compact", "bare"), "How public functions take memrefs"),
        _choice("--gpu-target", ("cuda", "host"), "Where gpu ops run"),
        _value("--gpu-arch", "CHIP", "The GPU to compile for, such as sm_90."),
        _flag("-g debug_info", "Put MLIR source lines in the object."),
    ],
    "Checking": [
        _flag("--sanitize", "Check bounds in the generated code."),
        _flag("--check-gradients", "Compare each derivative with finite differences."),
        _flag("--check-passes", "Run each function before and after every pass."),
        _value("--input inputs", "NAME=FILE.npy", "An argument for the checks; also NAME=3.",
               multiple=True),
        _value("--size sizes", "[NAME=]N", "Dynamic sizes for the checks: 8, or x=8x3 for one.",
               multiple=True),
        _value("--seed", "N", "Seed the checks' random inputs.", type=click.IntRange(0), default=0),
        _value("--timeout", "SECONDS", "How long a checked function may run (default: 60).",
               type=click.FloatRange(0, min_open=True), default=60.0),
        _flag("--run-reproducer", "Replay the pipeline and flags that FILE records."),
        _value("--mlir-pass-pipeline-crash-reproducer reproducer", "FILE",
               "Where an internal error saves its reproducer."),
    ],
    "Seeing what happened": [
        _flag("--remarks", "Say what was taped or copied, and why a loop was left alone."),
        _flag("--print-schedule", "Show each loop nest's schedule and predicted cost."),
        _value("--mlir-print-ir-before", "PASSES", "Print the IR before these.", multiple=True),
        _value("--mlir-print-ir-after", "PASSES", "Print the IR after these.", multiple=True),
        _flag("--mlir-print-ir-before-all", "Print the IR before each pass."),
        _flag("--mlir-print-ir-after-all", "Print the IR after each pass."),
        _flag("--mlir-print-ir-after-change", "Only if it changed; in a terminal, as a diff."),
        _flag("--mlir-print-ir-after-failure", "Print the IR after a pass that fails."),
        _flag("--mlir-print-ir-module-scope", "Print the whole module, also for nested passes."),
        _flag("--mlir-timing", "Show the time that each pass took."),
        _flag("--dump-pass-pipeline", "Show the named passes as one pipeline."),
    ],
    "Tests": [
        _flag("--allow-unregistered-dialect", "Pass unknown dialects' generic ops through."),
        _flag("--no-implicit-module", "Expect one op at the top, and print no module around it."),
        _value("--split-input-file", "", "Run on each part between '// -----' lines.",
               bare=SPLIT_MARKER),
        _value("--output-split-marker", "TEXT", "The line between the parts' outputs.",
               default=SPLIT_MARKER),
        _value("--verify-diagnostics", "", "Compare diagnostics with expected-error comments.",
               type=click.Choice(["all", "only-expected"]), bare="all"),
        _flag("--verify-each/--no-verify-each",
              "Verify after every pass, or none (default: at the end, and after a plug-in's).",
              default=None),
        _flag("--verify-roundtrip", "Check that the input reads back the same once printed."),
        _flag("--mlir-disable-threading", "Compile on one core; the output is the same."),
        _flag("--mlir-print-assume-verified --mlir-print-op-on-diagnostic", "Accepted.",
              hidden=True, expose_value=False),
        _value("--mlir-timing-display", "KIND", "Accepted; times are always a list.",
               type=click.Choice(["list", "tree"]), hidden=True, expose_value=False),
    ],
    "General": [
        _flag("--version", "Show the version."),
        _flag("--help -h", "Show this help."),
    ],
}
# fmt: on

FLAGS = [
    HeadedOption(names, section=section, **settings)
    for section, rows in _SECTIONS.items()
    for names, settings in rows
]
