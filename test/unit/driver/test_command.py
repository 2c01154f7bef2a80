"""The command as a process: exit statuses, files, signals and limits."""

import codecs
import os
import pty
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from pyopt.driver.files import decode_source
from pyopt.ir import CompileError, Source, allow_deep_recursion
from pyopt.syntax import parse_module, parse_source, print_op
from pyopt.syntax.parsing import table

ROOT = Path(__file__).parents[3]
FAULTY = f"--load-plugin={ROOT / 'test/driver/Inputs/faulty_passes.py'}"
NEW_GRAMMAR = f"--load-plugin={ROOT / 'examples/plugin/shapes.py'}"  # no table is prebuilt for it
COMMAND = [sys.executable, "-m", "pyopt"]
GOOD = "func.func @f(%x: f32) -> f32 {\n  %y = arith.subf %x, %x : f32\n  return %y : f32\n}\n"
BAD = "func.func @f() {\n\treturn %x : f32\n}\n"


@pytest.fixture(autouse=True)
def no_traceback(monkeypatch):
    monkeypatch.delenv("PYOPT_TRACEBACK", raising=False)


def run(*flags, text=GOOD, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([*COMMAND, *map(str, flags)], input=text, text=True, **options)


def test_an_error_shows_its_line_and_a_caret():
    done = run(text=BAD)
    assert done.returncode == 1
    assert done.stderr == (
        "<stdin>:2:9: error: use of undeclared SSA value name '%x'\n\treturn %x : f32\n\t       ^\n"
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--canonicalise"], "did you mean '--canonicalize'?"),
        (["--fastmath"], "did you mean '--fast-math'?"),
        (["--canonicalize=max-iteration=3"], "did you mean 'max-iterations'?"),
        (["--canonicalize=max-iterations=many"], "expected an integer"),
        (["--pass-pipeline=builtin.module(cse"], "missing ')'"),
        (["--convert-gpu-to-nvvm"], "--emit=obj"),
        (["--emit=exe"], "'exe' is not one of"),
        (["--run", "--emit=obj"], "cannot go with"),
        (["missing.mlir"], "cannot read 'missing.mlir'"),
        (["--load-plugin=missing.py"], "cannot load the plug-in"),
    ],
)
def test_a_wrong_call_has_status_2(flags, message):
    done = run(*flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    ("flags", "text", "status"),
    [
        ([], BAD, 1),
        (["--split-input-file"], f"{GOOD}// -----\n{BAD}", 1),
        ([FAULTY, "--crash"], GOOD, 70),
        ([FAULTY, "--interrupt"], GOOD, -signal.SIGINT),
    ],
)
def test_a_failed_run_leaves_the_old_output(tmp_path, flags, text, status):
    (output := tmp_path / "out" / "f.mlir").parent.mkdir()
    output.write_text("old")
    done = run(*flags, "-o", output, text=text, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert done.returncode == status
    assert "Traceback" not in done.stderr
    assert [file.read_text() for file in output.parent.iterdir()] == ["old"]


def test_output_through_a_link_keeps_the_link(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "real")
    assert run("-o", link).returncode == 0
    assert link.is_symlink()
    assert "arith.subf" in (tmp_path / "real").read_text()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    "name", ["/dev/stdout", "/dev/fd/{}", "/proc/self/fd/{}", "/proc/{1}/fd/{0}"]
)
def test_output_to_a_descriptor_follows_what_it_holds(tmp_path, name):
    with tempfile.TemporaryFile(dir=tmp_path, buffering=0) as nameless:
        nameless.write(b"before\n")
        number = nameless.fileno()
        path = name.format(number, os.getpid())
        assert run("-o", path, stdout=nameless, pass_fds=[number]).returncode == 0
        nameless.seek(0)
        assert nameless.read().startswith(b"before\nmodule {")
    assert not list(tmp_path.iterdir())


def test_output_to_a_closed_descriptor_fails():
    done = run("-o", "/dev/fd/99")
    assert done.returncode == 1
    assert "cannot write '/dev/fd/99'" in done.stderr


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("{-#", "{-#\n#-}"), ("!a = tuple<", ">"), ("#a = #other.b<", ">"), ("#a = loc(", "unknown)")],
)
def test_a_token_cannot_span_the_split_marker(opening, closing):
    source = Source("f", f"{opening}\n// -----\n{closing}\n")
    with pytest.raises(CompileError):
        parse_source(source, 0, len(opening) + 1, allow_unregistered=True)


def test_a_damaged_table_is_rebuilt(tmp_path, monkeypatch):
    sound = table.load_table()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(table, "build_table", lambda text: sound)
    table.load_table(["// a plug-in's rules"])
    (path,) = (tmp_path / "pyopt").iterdir()
    data = path.read_bytes()
    for place in range(0, len(data), len(data) // 20):
        path.write_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
        assert table.load_table(["// a plug-in's rules"]) == sound


def test_a_full_disk_is_one_message():
    with open("/dev/full", "w") as full:
        done = run(stdout=full)
    assert done.returncode == 1
    assert done.stderr == "pyopt: error: cannot write standard output: No space left on device\n"


@pytest.mark.parametrize(("descriptor", "status"), [(0, 0), (1, 1), (2, 0)])
def test_a_closed_stream_is_no_fault(descriptor, status):
    done = run(preexec_fn=lambda: os.close(descriptor))
    assert done.returncode == status
    assert ("cannot write standard output" in done.stderr) == bool(status)


def test_an_interrupt_during_the_imports_ends_quietly(tmp_path):
    (tmp_path / "click.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)")
    done = run(env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert (done.returncode, done.stderr) == (-signal.SIGINT, "")


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = run(stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, "")


@pytest.mark.parametrize(
    ("fault", "message"), [("crash", "KeyError"), ("drop-terminators", "invalid IR")]
)
def test_an_internal_error_saves_a_reproducer_that_replays(tmp_path, fault, message):
    saved = tmp_path / "saved.mlir"
    done = run(
        FAULTY, "--cse", f"--{fault}", "-O2", f"--mlir-pass-pipeline-crash-reproducer={saved}"
    )
    assert done.returncode == 70
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 2
    assert f"builtin.module(cse,{fault})" in saved.read_text()
    replayed = run(FAULTY, "--run-reproducer", saved)
    assert replayed.returncode == 70
    assert message in replayed.stderr


def test_a_reproducer_of_format_1_replays():
    done = run("--run-reproducer", ROOT / "test/driver/Inputs/reproducer-1.mlir")
    assert done.stdout.count("arith.addf %arg0, %arg0 fastmath<reassoc") == 1


def test_unmet_and_unexpected_diagnostics_fail():
    done = run("--verify-diagnostics", text=f"// expected-warning @+1 {{{{never}}}}\n{BAD}")
    assert done.returncode == 1
    assert "unexpected error: use of undeclared" in done.stderr
    assert 'expected warning "never" was not produced' in done.stderr


def test_a_plain_run_imports_nothing_heavy():
    done = run("--canonicalize", "--cse", env={**os.environ, "PYTHONVERBOSE": "1"})
    imported = {
        line.split("'")[1] for line in done.stderr.splitlines() if line.startswith("import '")
    }
    assert "lark.parsers.lalr_parser_state" in imported and "lark.load_grammar" not in imported
    assert not imported & {"llvmlite", "islpy", "numpy", "rich", "pyopt.dialects.linalg"}


def test_many_processes_share_a_cold_cache(tmp_path):
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
    start = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "env": environment}
    processes = [subprocess.Popen([*COMMAND, NEW_GRAMMAR], **start) for _ in range(4)]
    assert {process.communicate()[0] for process in processes} == {b"module {\n}\n\n"}
    assert len(list((tmp_path / "pyopt").iterdir())) == 1


def test_an_unwritable_cache_is_only_a_warning(tmp_path):
    (blocked := tmp_path / "file").touch()
    done = run(NEW_GRAMMAR, env={**os.environ, "XDG_CACHE_HOME": str(blocked)})
    assert done.returncode == 0
    assert "cannot cache" in done.stderr


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_but_no_escapes_from_the_input(no_color, is_coloured):
    reader, writer = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    run(text="// [red]\nreturn %x : f32 // [red]\x1b]0;title\x07", stderr=writer, env=environment)
    shown = os.read(reader, 10_000).decode()
    os.close(reader)
    os.close(writer)
    assert ("\x1b[" in shown) == is_coloured
    assert "[red]" in shown
    assert "\x1b]" not in shown


@pytest.mark.parametrize(
    "data",
    [
        GOOD.replace("\n", "\r\n").encode(),
        GOOD.replace("\n", " // naïve ∑\r").encode(),
        codecs.BOM_UTF8 + GOOD.encode(),
        GOOD.encode("utf-16"),
        codecs.BOM_UTF16_BE + GOOD.encode("utf-16-be"),
        GOOD.replace(" ", "\t").rstrip().encode(),
        f"// café\n{GOOD}".encode("latin-1"),
    ],
)
def test_files_as_people_save_them(data):
    assert print_op(parse_source(decode_source("f", data))) == print_op(parse_module(GOOD))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"ML\xefR\x0d", "MLIR bytecode"),
        (b"; ModuleID = 'a.c'\n", "LLVM IR"),
        (b"define i32 @main() {\n  ret i32 0\n}", "LLVM IR"),
        (b"\x7fELF\x02\x01\x01\0\0", "binary file"),
        (b"\x1b[32m// a kernel\n", "colour codes"),
        (GOOD.encode("utf-16-le"), "UTF-16"),
        ("// a kernel\n".encode("utf-16-le"), "UTF-16"),
    ],
)
def test_other_kinds_of_file_are_named(data, cause):
    with pytest.raises(CompileError, match=f"^f:1:1: error: .*{cause}"):
        decode_source("f", data)


def nested_regions(depth):
    return "module {" * depth + "}" * depth


@pytest.mark.parametrize(
    "text",
    [
        nested_regions(100_000),
        "#a = " + "[" * 100_000,
        "!t = " + "tuple<" * 1000 + ">" * 1000,
        "#m = affine_map<(i, j) -> (" + "i + j + " * 100_000 + "1)>",
        "#a0 = 1\n" + "".join(f"#a{i + 1} = [#a{i}, #a{i}]\n" for i in range(60)),
        "#a0 = 1\n" + "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(5000)),
    ],
    ids=["regions", "arrays", "types", "affine", "doubling aliases", "chained aliases"],
)
def test_past_a_limit_the_input_is_refused(text):
    allow_deep_recursion()
    with pytest.raises(CompileError, match="deep"):
        parse_module(text)


def test_the_deepest_nesting_allowed_goes_through_passes():
    done = run("--canonicalize", "--cse", "--symbol-dce", text=nested_regions(200))
    assert done.stdout.count("module {") == 200
