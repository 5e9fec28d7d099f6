"""Errors as one line and an exit code."""

from enum import IntEnum
from typing import Any

import typer
from typer.core import TyperGroup

from swfkit import errors


class Exit(IntEnum):
    """The exit codes."""

    NO_RESULT = 1
    BAD_INPUT = 2
    UNKNOWN_RUN = 3
    ALREADY_STARTED = 4
    STALLED = 5
    TIMED_OUT = 6
    SETTINGS = 7
    SERVICE = 8


class InputError(errors.SwfkitError):
    """The arguments of a command are wrong."""


_CODES: dict[type[Exception], Exit] = {
    InputError: Exit.BAD_INPUT,
    errors.PayloadError: Exit.BAD_INPUT,
    errors.UnknownRunError: Exit.UNKNOWN_RUN,
    errors.AlreadyStartedError: Exit.ALREADY_STARTED,
    errors.WorkflowStalledError: Exit.STALLED,
    TimeoutError: Exit.TIMED_OUT,
    errors.ConfigurationError: Exit.SETTINGS,
    errors.CodecUnavailableError: Exit.SETTINGS,
    errors.ServiceError: Exit.SERVICE,
    errors.SwfkitError: Exit.NO_RESULT,
}


def report(error: BaseException) -> Exit:
    """Print an error as one line, and return its exit code."""
    from swfkit.timeline.text import printable

    hint = " Commands use the codecs of --app." if isinstance(error, errors.CodecUnavailableError) else ""
    typer.echo(f"Error: {printable(' '.join(str(error).split()))}{hint}", err=True)
    return next(code for kind, code in _CODES.items() if isinstance(error, kind))


class Commands(TyperGroup):
    """Reports swfkit's errors, from any command, without a traceback."""

    def invoke(self, ctx: Any) -> Any:
        expected = tuple(_CODES)
        try:
            return super().invoke(ctx)
        except expected as error:
            raise typer.Exit(report(error)) from None
        except ExceptionGroup as group:
            if group.split(expected)[1] is not None:
                raise
            first: BaseException = group
            while isinstance(first, ExceptionGroup):
                first = first.exceptions[0]
            raise typer.Exit(report(first)) from None
