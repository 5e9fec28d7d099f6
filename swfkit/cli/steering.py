"""`cancel`, `terminate` and `resume`, for one run or for all that pass a filter."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from swfkit.cli import exits, output
from swfkit.cli.exits import InputError
from swfkit.cli.loading import resolve_app
from swfkit.cli.options import (
    AppOption,
    DomainOption,
    RunIdOption,
    SinceFilter,
    StalledFilter,
    TagFilter,
    TypeFilter,
    UnencryptedOption,
    UntilFilter,
    VersionFilter,
    YesOption,
)
from swfkit.cli.session import check_codecs, with_client
from swfkit.definitions.app import App
from swfkit.errors import SwfkitError, UnknownRunError
from swfkit.transport.pacing import Pacer

if TYPE_CHECKING:
    from swfkit.client import Client, Run, RunInfo
    from swfkit.definitions.options import ChildPolicy

Action = Callable[["Client", "Run[Any]"], Awaitable[None]]

OptionalId = Annotated[str | None, typer.Argument(metavar="ID", help="The workflow id. Or use filters.")]
AllOption = Annotated[bool, typer.Option("--all", help="Every open run of the domain.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only list the runs that the filters match.")]

_AT_ONCE = 8


def cancel(
    id: OptionalId = None,
    run_id: RunIdOption = None,
    type: TypeFilter = None,
    version: VersionFilter = None,
    tag: TagFilter = None,
    since: SinceFilter = None,
    until: UntilFilter = None,
    stalled: StalledFilter = False,
    everything: AllOption = False,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Ask runs to cancel. Their workflows clean up first."""
    app = resolve_app(target, domain)
    filters = _given(type=type, version=version, tag=tag, since=since, until=until, stalled=stalled)
    if _is_bulk(id, run_id, filters, everything, dry_run):
        _bulk(app, filters, "Cancel", lambda _, run: run.cancel(), dry_run, yes)
    elif id is not None:
        with_client(app, lambda client: client.run(id, run_id=run_id).cancel())
        output.note(f"Asked {id} to cancel.")


def terminate(
    id: OptionalId = None,
    run_id: RunIdOption = None,
    reason: Annotated[str | None, typer.Option(help="Why, for the history.")] = None,
    child_policy: Annotated[
        str | None, typer.Option(help="TERMINATE, REQUEST_CANCEL or ABANDON, in place of the run's own.")
    ] = None,
    unencrypted: UnencryptedOption = False,
    type: TypeFilter = None,
    version: VersionFilter = None,
    tag: TagFilter = None,
    since: SinceFilter = None,
    until: UntilFilter = None,
    stalled: StalledFilter = False,
    everything: AllOption = False,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Close runs at once. Nothing is cleaned up or compensated."""
    app = resolve_app(target, domain)
    filters = _given(type=type, version=version, tag=tag, since=since, until=until, stalled=stalled)

    async def end(client: "Client", run: "Run[Any]") -> None:
        if reason and not unencrypted:
            await check_codecs(client, run.id, run.run_id)
        await run.terminate(reason, child_policy=cast("ChildPolicy | None", child_policy))

    if _is_bulk(id, run_id, filters, everything, dry_run):
        _bulk(app, filters, "Terminate", end, dry_run, yes)
    elif id is not None:
        with_client(app, lambda client: end(client, client.run(id, run_id=run_id)))
        output.note(f"Terminated {id}.")


def resume(
    id: OptionalId = None,
    run_id: RunIdOption = None,
    type: TypeFilter = None,
    version: VersionFilter = None,
    tag: TagFilter = None,
    since: SinceFilter = None,
    until: UntilFilter = None,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Wake a stalled run after a deploy; with no id, every stalled run."""
    app = resolve_app(target, domain)
    filters = _given(type=type, version=version, tag=tag, since=since, until=until)

    async def resume_one(client: "Client", id: str) -> None:
        run = await client.run(id, run_id=run_id).latest()
        timeline = await run.describe()
        # Another library's decider would not know swfkit's signal.
        if timeline.closed is None and not timeline.stall:
            output.note(f"{id} is not stalled, so nothing was sent.")
        else:
            await run.resume()
            output.note(f"Woke {id}. It stalls again if the workers still have the fault.")

    if _is_bulk(id, run_id, filters, id is None and not filters, dry_run):
        _bulk(app, {**filters, "stalled": True}, "Resume", lambda _, run: run.resume(), dry_run, yes)
    elif id is not None:
        with_client(app, lambda client: resume_one(client, id))


def _given(**filters: Any) -> dict[str, Any]:
    return {name: value for name, value in filters.items() if value is not None and value is not False}


def _is_bulk(
    id: str | None, run_id: str | None, filters: dict[str, Any], everything: bool, dry_run: bool
) -> bool:
    if id is not None and (filters or everything or dry_run):
        raise InputError("A workflow id does not go with filters, --all or --dry-run.")
    if id is None and run_id is not None:
        raise InputError("--run-id needs a workflow id.")
    if id is None and not (filters or everything):
        raise InputError("Give a workflow id, a filter such as --type or --tag, or --all.")
    return id is None


def _bulk(app: App, filters: dict[str, Any], verb: str, action: Action, dry_run: bool, yes: bool) -> None:
    async def find(client: "Client") -> "list[RunInfo]":
        return [run async for run in client.list(status="OPEN", **filters)]

    if not (runs := with_client(app, find)):
        output.note("No open runs match.")
        return
    output.run_table(runs, stalled="stalled" in filters)
    if dry_run:
        return
    count = f"{len(runs):,} run{'s' * (len(runs) > 1)}"
    if not yes:
        typer.confirm(f"{verb} {count} in {app.domain}?", abort=True, err=True)
    errors = with_client(app, lambda client: _apply(client, runs, verb, action))
    failures = [error for error in errors if not isinstance(error, UnknownRunError)]
    closed = len(errors) - len(failures)
    codes = [exits.report(error) for error in failures]
    output.note(
        f"{verb}: {len(runs) - len(errors):,} done, {closed:,} already closed, {len(failures):,} failed."
    )
    if codes:
        raise typer.Exit(codes[0])


async def _apply(client: "Client", runs: "list[RunInfo]", verb: str, action: Action) -> list[SwfkitError]:
    """Act on exactly the runs that were shown. Returns the errors."""
    # Signals and cancel requests each have an account-wide bucket of 2,000, refilled at 30 a second.
    pacer = Pacer(client.transport.clock, per_second=25, burst=1_000)
    pending = iter(runs)
    errors: list[SwfkitError] = []
    done = itertools.count(1)

    async def work() -> None:
        for run in pending:
            await pacer.wait()
            try:
                await action(client, client.run(run.id, run_id=run.run_id))
            except SwfkitError as error:
                error.args = (f"{run.id}: {error}",)
                errors.append(error)
            progress(next(done), len(runs))

    with output.progress_bar(verb) as progress:
        await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    return errors
