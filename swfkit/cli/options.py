"""The options that commands share. Pass the first two to `loading.resolve_app`."""

from typing import Annotated

import typer

AppOption = Annotated[
    str | None,
    typer.Option(
        "--app",
        envvar="SWFKIT_APP",
        metavar="MODULE:APP",
        help="The App, for its domain, types and codecs.",
        rich_help_panel="Where",
    ),
]
DomainOption = Annotated[
    str | None,
    typer.Option(
        "--domain",
        envvar="SWFKIT_DOMAIN",
        help="The SWF domain, in place of the App's.",
        rich_help_panel="Where",
    ),
]
AppArgument = Annotated[str, typer.Argument(metavar="MODULE:APP", help="The App, such as shop.orders:app.")]
WorkflowId = Annotated[str, typer.Argument(metavar="ID", help="The workflow id.")]
RunIdOption = Annotated[
    str | None, typer.Option("--run-id", help="One run of the id, in place of its latest.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
