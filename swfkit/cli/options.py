"""The options that commands share. Pass the first two to `loading.resolve_app`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from swfkit.cli import times

AppOption = Annotated[
    str | None,
    typer.Option(
        "--app",
        envvar="SWFKIT_APP",
        metavar="MODULE:APP",
        help="The App, for its domain, types and codecs.",
    ),
]
DomainOption = Annotated[
    str | None,
    typer.Option(
        "--domain",
        envvar="SWFKIT_DOMAIN",
        help="The SWF domain, in place of the App's.",
    ),
]
AppArgument = Annotated[str | None, typer.Argument(metavar="MODULE:APP", help="The same as --app.")]
WorkflowId = Annotated[str, typer.Argument(metavar="ID", help="The workflow id.")]
RunIdOption = Annotated[
    str | None, typer.Option("--run-id", help="One run of the id, in place of its latest.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
WaitOption = Annotated[
    float | None,
    typer.Option("--timeout", parser=times.length, metavar="TIME", help="Stop waiting after 90s, 5m, 2h..."),
]

FileOption = Annotated[
    Path | None, typer.Option("--file", "-f", metavar="PATH", help="Read the input from a UTF-8 file.")
]
RawOption = Annotated[bool, typer.Option("--raw", help="Send the text as it is, with no checks or codecs.")]
UnencryptedOption = Annotated[
    bool, typer.Option("--unencrypted", help="Send it without codecs even if the history shows some.")
]

TypeFilter = Annotated[str | None, typer.Option("--type", help="Only runs of this workflow type.")]
VersionFilter = Annotated[str | None, typer.Option("--version", help="Only runs of this version.")]
TagFilter = Annotated[str | None, typer.Option("--tag", help="Only runs with this tag.")]
SinceFilter = Annotated[
    datetime | None,
    typer.Option(
        "--since", parser=times.moment, metavar="WHEN", help="Only runs started since: 2h, 7d or a date."
    ),
]
UntilFilter = Annotated[
    datetime | None,
    typer.Option("--until", parser=times.moment, metavar="WHEN", help="Only runs started by then."),
]
StalledFilter = Annotated[bool, typer.Option("--stalled", help="Only stalled runs.")]
