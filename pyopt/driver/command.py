"""A click command that also takes mlir-opt's spellings: passes as flags, and single dashes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from pyopt.ir import did_you_mean
from pyopt.passes import PipelineError
from pyopt.passes.pipeline import Nested, PassInvocation, parse_module_pipeline
from pyopt.passes.registry import UnknownPassError, pass_names

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_LOWERS_FOR_A_GPU = r".*(nvvm|rocdl|gpu-to-llvm|gpu-module-to-binary).*"
_FALSE, _TRUE = ("0", "false", "False", "FALSE"), ("1", "true", "True", "TRUE")


class HeadedOption(click.Option):
    """An option under a heading of the help. `bare` is its value when it is given none."""

    def __init__(
        self, *args: object, section: str, bare: str | None = None, **kwargs: object
    ) -> None:
        super().__init__(*args, **kwargs)  # type: ignore[arg-type]
        self.section = section
        self.bare = bare


class Command(click.Command):
    @property
    def flags(self) -> dict[str, HeadedOption]:
        options = [param for param in self.params if isinstance(param, HeadedOption)]
        return {flag: option for option in options for flag in option.opts + option.secondary_opts}

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, list(self._normalized(iter(args))))

    def _normalized(self, words: Iterator[str]) -> Iterator[str]:
        """The same call as click reads it, with each pass as a value of `--pass`, in order."""
        flags = self.flags
        for word in words:
            if word == "--":
                yield from (word, *words)
            elif word == "-" or not word.startswith("-") or re.fullmatch(r"-O\d+", word):
                yield word
            else:
                name, equals, value = word.lstrip("-").partition("=")
                flag = f"-{name}" if f"-{name}" in flags else f"--{name}"
                if (option := flags.get(flag)) is None:
                    yield f"--pass={name}{{{value}}}" if value else f"--pass={name}"
                elif option.is_flag and value in _FALSE:
                    yield from option.secondary_opts
                elif option.is_flag:
                    yield flag if not equals or value in _TRUE else word
                else:
                    given = value if equals else option.bare or next(words, None)
                    yield from [flag] if given is None else [flag, given]

    def read_pipeline(self, entries: Iterable[str]) -> list[PassInvocation | Nested]:
        try:
            return [step for entry in entries for step in parse_module_pipeline(entry)]
        except UnknownPassError as error:
            raise click.UsageError(self._unknown(error.name)) from None
        except PipelineError as error:
            raise click.UsageError(str(error)) from None

    def _unknown(self, name: str) -> str:
        if name == "emit-bytecode":
            return "pyopt does not write MLIR bytecode; pipe its output to mlir-opt --emit-bytecode"
        if re.fullmatch(_LOWERS_FOR_A_GPU, name):
            return (
                f"'--{name}' is for lowering through a GPU's dialects, which pyopt does not use: "
                "leave those passes out and ask for --convert-to-llvm, --emit=obj, ptx or --run"
            )
        known = [*pass_names(), *(flag.lstrip("-") for flag in self.flags)]
        hint = did_you_mean(name, known, "--") or "; see --list-passes and --help"
        return f"unknown pass or option '--{name}'{hint}"

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for option in self.params:
            if isinstance(option, HeadedOption) and (record := option.get_help_record(ctx)):
                sections.setdefault(option.section, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem

        flags = (f"--{name}" for name in pass_names() if incomplete.startswith("-"))
        passes = [CompletionItem(flag) for flag in flags if flag.startswith(incomplete)]
        return [*super().shell_complete(ctx, incomplete), *passes]
