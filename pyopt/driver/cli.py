"""The pyopt command."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NoReturn

import click

from pyopt import __version__
from pyopt.driver import plugins
from pyopt.driver.command import Command
from pyopt.driver.files import read_source, write_output
from pyopt.driver.flags import FLAGS
from pyopt.driver.instrumentation import EVERY_PASS, Dumps, Instrumentation
from pyopt.driver.job import Job
from pyopt.driver.runner import run_job
from pyopt.driver.terminal import show_diagnostic, show_problem
from pyopt.ir import CompileError, Source, allow_deep_recursion
from pyopt.kernels import workers
from pyopt.passes import CompileOptions, PipelineError
from pyopt.passes.pipeline import Nested
from pyopt.passes.registry import find_pass
from pyopt.syntax import PrintOptions

INPUT_ERROR, WRONG_CALL, INTERNAL_ERROR = 1, 2, 70

_HELP = """Reads MLIR text from FILE or standard input, runs passes on it, and prints IR or emits
native code. Passes run in the order written, as --NAME, -NAME or --NAME="k=v k2=a,b".

\b
  pyopt loss.mlir --enzyme --canonicalize
  pyopt loss.mlir --enzyme -O3 --fast-math --emit=obj -o loss.o
"""


def _action(flags: SimpleNamespace) -> str:
    asked = {
        f"--emit={flags.emit}": flags.emit != "mlir",
        "--run": flags.run,
        "--check-gradients": flags.check_gradients,
        "--check-passes": flags.check_passes,
    }
    chosen = [flag for flag, is_asked in asked.items() if is_asked]
    if len(chosen) > 1:
        raise click.UsageError(f"{chosen[0]} cannot go with {chosen[1]}")
    if chosen and not asked[f"--emit={flags.emit}"]:
        if flags.output != "-":
            raise click.UsageError(f"{chosen[0]} writes no file, so it cannot go with -o")
        return chosen[0].removeprefix("--")
    if flags.emit in ("obj", "shared") and flags.split_input_file:
        raise click.UsageError(f"--emit={flags.emit} cannot go with --split-input-file")
    if flags.emit in ("obj", "shared") and flags.output == "-" and sys.stdout.isatty():
        raise click.UsageError(f"--emit={flags.emit} writes binary data; name a file with -o")
    if chosen and flags.output != "-" and _is_same_file(flags.file, flags.output):
        raise click.UsageError(f"-o would overwrite the input '{flags.file}'")
    return str(flags.emit)


def _is_same_file(a: str, b: str) -> bool:
    return os.path.isfile(a) and os.path.isfile(b) and os.path.samefile(a, b)


def _comma_separated(values: tuple[str, ...]) -> list[str]:
    return [item for value in values for item in value.split(",") if item]


def _job(flags: SimpleNamespace) -> Job:
    return Job(
        pipeline=command.read_pipeline(flags.passes),
        options=CompileOptions(
            **{k: v for k, v in vars(flags).items() if k in CompileOptions._fields}
        ),
        printing=PrintOptions(
            generic=flags.mlir_print_op_generic,
            debug_info=flags.mlir_print_debuginfo,
            local_scope=flags.mlir_print_local_scope,
            unique_names=flags.mlir_print_unique_ssa_ids,
            skip_regions=flags.mlir_print_skip_regions,
            elide_above=flags.elide_above,
            hex_above=flags.hex_above,
        ),
        action=_action(flags),
        output=flags.output,
        allow_unregistered=flags.allow_unregistered_dialect,
        no_implicit_module=flags.no_implicit_module,
        split_marker=flags.split_input_file,
        output_split_marker=flags.output_split_marker,
        verify_diagnostics=flags.verify_diagnostics,
        verify_each=flags.verify_each,
        verify_roundtrip=flags.verify_roundtrip,
        entry_point=flags.entry_point,
        rename_main=flags.rename_main,
        shared_libs=_comma_separated(flags.shared_libs),
        check_inputs=flags.inputs,
        check_sizes=flags.sizes,
        check_seed=flags.seed,
        check_timeout=flags.timeout,
    )


def _dumps(flags: SimpleNamespace) -> Dumps:
    def passes(names: tuple[str, ...], every: bool) -> frozenset[str]:
        named = frozenset(find_pass(name).name for name in _comma_separated(names))
        return named | {EVERY_PASS} if every else named

    only_changes = flags.mlir_print_ir_after_change
    after_all = flags.mlir_print_ir_after_all or (only_changes and not flags.mlir_print_ir_after)
    return Dumps(
        passes(flags.mlir_print_ir_before, flags.mlir_print_ir_before_all),
        passes(flags.mlir_print_ir_after, after_all),
        only_changes,
        flags.mlir_print_ir_after_failure,
        flags.mlir_print_ir_module_scope,
    )


def _answer(flags: SimpleNamespace) -> str | None:
    """What a flag that asks a question prints."""
    if flags.help:
        return f"{click.get_current_context().get_help()}\n"
    if flags.version:
        return f"pyopt {__version__}, for MLIR 22\n"
    if flags.list_passes or flags.show_dialects:
        from pyopt.driver.listings import list_dialects, list_passes

        return list_passes() if flags.list_passes else list_dialects()
    return None


def _run(**given: Any) -> int:
    flags = SimpleNamespace(**given)
    for plugin in flags.plugins:
        from pyopt.driver.plugins import load_plugin

        load_plugin(plugin)
    if (answer := _answer(flags)) is not None:
        write_output("-", answer)
        return 0
    job = _job(flags)
    instrumentation = Instrumentation(_dumps(flags), job.printing)
    if flags.file == "-" and sys.stdin.isatty():
        show_problem("reading MLIR from the terminal; end it with Ctrl-D, or see --help", "note")
    try:
        source = read_source(flags.file)
    except OSError as error:
        raise click.UsageError(f"cannot read '{flags.file}': {error.strerror}") from None
    if flags.run_reproducer:
        from pyopt.driver.reproducer import replayed_job

        job = replayed_job(job, source)
    if flags.dump_pass_pipeline:
        print(Nested("builtin.module", job.pipeline), file=sys.stderr)
    try:
        with workers.allowing("none" if flags.mlir_disable_threading else "processes"):
            status = run_job(job, source, instrumentation)
    except (CompileError, PipelineError, click.UsageError, BrokenPipeError, MemoryError):
        raise
    except OSError as error:
        output = "standard output" if job.output == "-" else f"'{job.output}'"
        show_problem(f"cannot write {output}: {error.strerror or error}")
        return INPUT_ERROR
    except Exception as error:
        _report_internal_error(error, instrumentation.activity, job, source, flags)
        return INTERNAL_ERROR
    if flags.mlir_timing:
        instrumentation.show_timing()
    return status


def _report_internal_error(
    error: Exception, activity: str, job: Job, source: Source, flags: SimpleNamespace
) -> None:
    import traceback

    from pyopt.driver.reproducer import save_reproducer

    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(frame.filename)}:{frame.lineno}"
    lines = [f"{type(error).__name__} in {activity}, at {where}: {str(error)[:500]}"]
    if flags.run_reproducer or os.environ.get("PYOPT_TRACEBACK"):
        traceback.print_exception(error)
    if not flags.run_reproducer:
        try:
            path = save_reproducer(job, source, flags.reproducer)
        except OSError as failure:
            lines.append(f"No reproducer could be saved: {failure.strerror}")
        else:
            plugins = "".join(f" --load-plugin={plugin}" for plugin in flags.plugins)
            lines.append(f"This is a bug. To replay it: pyopt{plugins} --run-reproducer {path}")
    show_problem("\n".join(lines), "internal error")


command = Command(
    "pyopt",
    params=[click.Argument(["file"], type=click.Path(allow_dash=True), default="-"), *FLAGS],
    callback=_run,
    help=_HELP,
    options_metavar="[PASSES] [OPTIONS]",
    add_help_option=False,
    context_settings={"max_content_width": 100},
)


class _Stopped(BaseException):
    """A signal has arrived. Unwinding removes any temporary file."""


def _stop(number: int, frame: object) -> NoReturn:
    raise _Stopped(number)


def _exit_status() -> int:
    try:
        return int(command.main(prog_name="pyopt", standalone_mode=False))
    except CompileError as error:
        show_diagnostic(error.diagnostic)
        return INPUT_ERROR
    except (click.UsageError, PipelineError) as error:
        show_problem(error.format_message() if isinstance(error, click.UsageError) else str(error))
        return WRONG_CALL
    except MemoryError:
        show_problem("out of memory")
        return INPUT_ERROR
    except OSError as error:
        show_problem(f"cannot write standard output: {error.strerror}")
        return INPUT_ERROR


def _replace_closed_streams() -> None:
    """After `>&-`, the next file to be opened would take the stream's place."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # Output that was asked for must fail to be written, and not vanish.
            access = os.O_WRONLY if name == "stderr" else os.O_RDONLY
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def main() -> NoReturn:
    _replace_closed_streams()
    allow_deep_recursion()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        status = _exit_status()
    except _Stopped as stopped:
        # Dying of the signal, and not just exiting, tells make and the shell to stop too.
        signal.signal(stopped.args[0], signal.SIG_DFL)
        signal.raise_signal(stopped.args[0])
        raise
    _exit(status)


def _exit(status: int) -> NoReturn:
    """To take the interpreter apart is up to a tenth of a run, and only foreign Python needs it."""
    if not (plugins.loaded or sys.getprofile() or sys.gettrace()):
        with suppress(OSError, ValueError):  # the interpreter will report it
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
            if ctypes := sys.modules.get("ctypes"):
                ctypes.CDLL(None).exit(status)  # native code may have output and handlers
            os._exit(status)
    gc.freeze()  # spares the interpreter's last collection a walk over the whole graph
    sys.exit(status)
