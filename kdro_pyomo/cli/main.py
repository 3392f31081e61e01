"""The `kdro` command: run a subcommand, and turn what happens into output and an exit code."""

import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import import_module
from typing import Any, TextIO

from kdro_pyomo.cli.answer import Answer, Exit, failure
from kdro_pyomo.cli.options import make_parser
from kdro_pyomo.cli.wording import for_command_line, say
from kdro_pyomo.errors import KDROError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or the program's own, and return its exit code."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        options = make_parser().parse_args(words)
    except KDROError as error:
        return _show(failure(error, None), "--json" in words, sys.stdout)
    with _reserved_stdout(hand_back=arguments is not None) as stdout:
        return _show(_run(options), options.json, stdout)


def _run(options: Any) -> Answer:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(f"warning: {for_command_line(message)}")
            return import_module(f"kdro_pyomo.cli.commands.{options.command}").run(options)
    except (Exception, KeyboardInterrupt) as error:
        if options.debug:
            traceback.print_exc()
        return failure(error, options.command)


def _show(answer: Answer, as_json: bool, stdout: TextIO) -> Exit:
    if answer.error:
        say(f"error: {answer.error}")
    if text := answer.json() if as_json else answer.text:
        # A reader such as `head` may stop listening.
        with suppress(BrokenPipeError):
            print(text, file=stdout, flush=True)
    return answer.code


@contextmanager
def _reserved_stdout(hand_back: bool) -> Iterator[TextIO]:
    """The real stdout, while all that the model and the solvers print goes to stderr.

    A program does not hand it back, since C libraries and `atexit` hooks print as it ends.
    """
    sys.stdout.flush()
    original = os.dup(1)
    real = os.fdopen(original, "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield real
    finally:
        if hand_back:
            sys.stdout.flush()
            os.dup2(original, 1)
        with suppress(BrokenPipeError):
            real.close()
