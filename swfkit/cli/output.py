"""Printing: colour and tables on a terminal, plain lines in a pipe, and JSON."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import msgspec
import typer

if TYPE_CHECKING:
    from rich.console import Console

    from swfkit.client import RunInfo

_STYLES = {
    "green": "COMPLETED|completed|fired",
    "cyan": "OPEN|CONTINUED_AS_NEW|running|queued|waiting for",
    "yellow": "CANCELED|canceled|DELAYED|abandoned",
    "bold red": "FAILED|TERMINATED|TIMED_OUT|STALLED|failed|terminated|timed out|stalled|(?:last )?error",
}
_WORDS = re.compile(
    r"(?<![\w\"-])(?:{})(?![\w\"-])".format("|".join(f"({words})" for words in _STYLES.values()))
)
_NOT_ASCII = re.compile(r"[^\n -~]+")


def console(*, stderr: bool = False) -> "Console":
    """A console that reads no markup or emoji codes in what it prints."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, if that is a terminal. Yields what to tell how many of how many are done."""
    from rich.progress import MofNCompleteColumn, Progress

    terminal = console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=terminal,
        transient=True,
        disable=not terminal.is_terminal,
        # Redirected, a workflow's print() would go through rich, which reads the clock.
        redirect_stdout=False,
        redirect_stderr=False,
    ) as progress:
        bar = progress.add_task(title, total=None)
        yield lambda done, total: progress.update(bar, completed=done, total=total)


def show(text: str, *, colour: bool = True) -> None:
    """Print text from anywhere, with control sequences spelt out and statuses in colour."""
    from swfkit.timeline.text import printable

    text = printable(text)
    if colour and sys.stdout.isatty() and (terminal := console()).color_system and not terminal.no_color:
        # A console takes seconds to lay out the lines of a long history.
        styles = [terminal.get_style(style) for style in _STYLES]
        text = _WORDS.sub(lambda match: styles[(match.lastindex or 1) - 1].render(match[0]), text)
    typer.echo(text)


def note(text: str) -> None:
    """Tell the user something that is no part of the output."""
    from swfkit.timeline.text import printable

    typer.echo(printable(text), err=True)


def show_json(value: object, *, one_line: bool = False) -> None:
    """Print JSON in ASCII, which holds no control sequence."""
    text = msgspec.json.format(msgspec.json.encode(value), indent=0 if one_line else 2).decode()
    typer.echo(_NOT_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], text))


def payload(text: str | None) -> object:
    """A payload as part of JSON output: itself if it is JSON, or else a string."""
    try:
        return msgspec.json.decode(text or "", type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return text


def moment(time: datetime | float) -> str:
    """A time, in UTC."""
    when = time if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)
    return when.strftime("%Y-%m-%dT%H:%M:%SZ")


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table; in a pipe, as tab-separated lines."""
    from swfkit.timeline.text import one_line

    cells = [[one_line(cell, 2_000) for cell in row] for row in (headings, *rows)]
    if not sys.stdout.isatty():
        show("\n".join("\t".join(row) for row in cells))
        return
    # No cell is cut or folded, so that an id can be copied.
    from rich.cells import cell_len, set_cell_size

    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    head, *lines = ("  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells)
    console().print(head, style="bold", soft_wrap=True)
    show("\n".join(lines))


def run_table(runs: "Sequence[RunInfo]", *, stalled: bool) -> None:
    """Print runs."""
    from swfkit.timeline.text import duration

    rows = [
        (
            run.id,
            "STALLED" if stalled else run.status,
            f"{run.type} {run.version}",
            moment(run.started),
            duration((run.closed - run.started).total_seconds()) if run.closed else "-",
            ",".join(run.tags) or "-",
            run.run_id,
        )
        for run in runs
    ]
    columns = 6 if sys.stdout.isatty() else 7
    headings = ("ID", "STATUS", "TYPE", "STARTED", "TOOK", "TAGS", "RUN ID")
    table(headings[:columns], [row[:columns] for row in rows])
