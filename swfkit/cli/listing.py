"""`list` and `backlog`."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from swfkit.cli import output
from swfkit.cli.loading import resolve_app
from swfkit.cli.options import (
    AppOption,
    DomainOption,
    JsonOption,
    SinceFilter,
    StalledFilter,
    TagFilter,
    TypeFilter,
    UntilFilter,
    VersionFilter,
)
from swfkit.cli.session import with_client
from swfkit.protocol.events import CLOSE_STATUS

if TYPE_CHECKING:
    from swfkit.client import Backlog, Client, RunInfo

_ON_A_TERMINAL = 100

_Status = StrEnum("_Status", ["OPEN", "CLOSED", *CLOSE_STATUS.values()])  # type: ignore[misc]


def list_runs(
    status: Annotated[
        _Status | None, typer.Option(case_sensitive=False, help="Only runs in this state.")
    ] = None,
    type: TypeFilter = None,
    version: VersionFilter = None,
    tag: TagFilter = None,
    id: Annotated[str | None, typer.Option("--id", help="Only runs of this workflow id.")] = None,
    since: SinceFilter = None,
    until: UntilFilter = None,
    stalled: StalledFilter = False,
    limit: Annotated[
        int | None,
        typer.Option(min=0, help=f"At most this many; 0 for all. On a terminal, {_ON_A_TERMINAL}."),
    ] = None,
    as_json: JsonOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """List runs: open ones and then closed ones, newest first."""
    if limit is None:
        limit = _ON_A_TERMINAL if sys.stdout.isatty() and not as_json else 0
    filters: dict[str, Any] = {"status": status and status.name, "id": id, "since": since, "until": until}

    async def work(client: "Client") -> "list[RunInfo]":
        runs: list[RunInfo] = []
        async for run in client.list(stalled=stalled, type=type, version=version, tag=tag, **filters):
            if len(runs) == limit > 0:
                output.note(f"Showing the first {limit:,} runs. Pass --limit 0 for all of them.")
                break
            runs.append(run)
        return runs

    runs = with_client(resolve_app(target, domain), work)
    if as_json:
        output.show_json({"runs": runs})
    elif runs:
        output.run_table(runs, stalled=stalled)
    else:
        output.note("No runs match.")


def backlog(
    task_lists: Annotated[
        list[str] | None,
        typer.Argument(metavar="TASK_LIST...", help="By default, each that the App names."),
    ] = None,
    as_json: JsonOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Count the tasks that are waiting for a worker."""
    app = resolve_app(target, domain)
    named = {each.settings.task_list for table in (app.workflows, app.activities) for each in table.values()}
    names = task_lists or sorted({name or app.task_list for name in named or {None}})

    async def work(client: "Client") -> "list[Backlog]":
        return [await client.backlog(name) for name in names]

    counts = with_client(app, work)
    if as_json:
        output.show_json({"task_lists": counts})
        return
    rows = [
        (each.task_list, *(f"{count}{'+' * each.truncated}" for count in (each.decisions, each.activities)))
        for each in counts
    ]
    output.table(("TASK LIST", "DECISIONS", "ACTIVITIES"), rows)
