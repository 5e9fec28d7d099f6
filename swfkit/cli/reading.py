"""`describe` and `history`."""

import asyncio
import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from swfkit.cli import output
from swfkit.cli.exits import InputError
from swfkit.cli.loading import load_app, resolve_app
from swfkit.cli.options import AppOption, DomainOption, JsonOption, RunIdOption, WorkflowId
from swfkit.cli.session import with_client
from swfkit.payloads.codecs import Codecs, open_codecs
from swfkit.protocol import limits
from swfkit.protocol.events import Event, attributes

if TYPE_CHECKING:
    from swfkit.client import Client, Run
    from swfkit.timeline import Timeline

_WAITS_SHOWN = 20
_QUEUED_TOO_LONG = 60
_FACTS = (
    "status",
    "type",
    "version",
    "task_list",
    "tags",
    "started",
    "closed",
    "cancel_requested",
    "event_count",
    "parent",
    "continued_from",
    "continued_as",
    "stall",
    "decision",
    "waiting",
    "unsent",
    "unread",
    "failure",
)


def describe(
    id: WorkflowId,
    run_id: RunIdOption = None,
    as_json: JsonOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Say what a run is waiting for, or how it ended."""
    app = resolve_app(target, domain)

    async def work(client: "Client") -> None:
        run = client.run(id, run_id=run_id)
        timeline = await run.describe()
        if timeline.continued_as and run_id is None:  # The list of runs was behind.
            run = await run.latest()
            timeline = await run.describe()
        if as_json:
            output.show_json(_summary(run, timeline))
        else:
            output.show(_description(app.domain, run, timeline, client.transport.clock.now()))
        if timeline.closed is None and timeline.event_count > limits.HISTORY_EVENTS_ADVISED:
            output.note(
                f"Warning: this run has {timeline.event_count:,} events, and SWF terminates it at "
                f"{limits.HISTORY_EVENTS:,}. The workflow should continue as new."
            )

    with_client(app, work)


def _summary(run: "Run[Any]", timeline: "Timeline") -> dict[str, Any]:
    return {
        "id": run.id,
        "run_id": run.run_id,
        **{name: getattr(timeline, name) for name in _FACTS},
        **{name: output.payload(getattr(timeline, name)) for name in ("input", "state", "result", "details")},
    }


def _description(domain: str, run: "Run[Any]", timeline: "Timeline", now: float) -> str:
    from swfkit.timeline import text

    def when(time: float | None) -> str | None:
        return None if time is None else f"{output.moment(time)} ({text.duration(now - time)} ago)"

    facts = {
        "Type": f"{timeline.type} version {timeline.version}",
        "Run id": run.run_id,
        "Task list": timeline.task_list,
        "Tags": ", ".join(timeline.tags),
        "Parent": timeline.parent and timeline.parent.workflow_id,
        "Continues": timeline.continued_from,
        "Continued as": timeline.continued_as,
        "Started": when(timeline.started),
        "Asked to cancel": when(timeline.cancel_requested),
        "Closed": when(timeline.closed),
        "Events": f"{timeline.event_count:,}",
        "Input": timeline.input,
        "State": timeline.state,
        "Result": timeline.result,
        "Details": timeline.details,
        "Unread signals": ", ".join(f"{name} ({count})" for name, count in timeline.unread.items()),
    }
    shown = {label: text.one_line(value, 300) for label, value in facts.items() if value}
    width = max(map(len, shown))
    status = timeline.stall.status.upper() if timeline.stall else timeline.status
    lines = [f"{text.one_line(run.id, 300)}: {status}", *(f"  {key:<{width}}  {shown[key]}" for key in shown)]
    waits = text.waits(timeline, now)
    if len(waits) > _WAITS_SHOWN:
        waits[_WAITS_SHOWN:] = [f"and {len(waits) - _WAITS_SHOWN:,} more; --json has them all"]
    failure = timeline.stall.failure if timeline.stall else timeline.failure
    sections = {
        "Waiting for": "\n".join(waits),
        "Error": text.explain(failure) if failure else "",
        "What to do": _advice(domain, run.id, timeline, now),
    }
    lines += [f"\n{heading}\n{textwrap.indent(body, '  ')}" for heading, body in sections.items() if body]
    return "\n".join(lines)


def _advice(domain: str, id: str, timeline: "Timeline", now: float) -> str:
    def command(name: str, argument: str) -> str:
        return shlex.join(["swfkit", name, argument, "--domain", domain])

    tasks = [timeline.decision, *(span for span in timeline.waiting if span.kind == "activity")]
    unpolled = {
        task.task_list
        for task in tasks
        if task and task.task_list and task.started is None and now - task.scheduled >= _QUEUED_TOO_LONG
    }
    lines = [
        f"Check that workers poll this task list: {command('backlog', name)}" for name in sorted(unpolled)
    ]
    if timeline.stall:
        fix = "Deploy a fix" if timeline.stall.status == "stalled" else "Restore the codec's storage or key"
        lines.append(f"{fix}, then: {command('resume', id)}")
    return "\n".join(lines)


def history(
    id: Annotated[str | None, typer.Argument(metavar="ID", help="The workflow id.")] = None,
    run_id: RunIdOption = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Print events as they come, until it closes.")
    ] = False,
    events: Annotated[bool, typer.Option("--events", help="One line for each of SWF's events.")] = False,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", metavar="PATH", help="Show a saved history.")
    ] = None,
    as_json: JsonOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Print a run's steps. With --json, its events exactly as SWF has them."""
    from swfkit.timeline import Timeline, decode_events, load_history, text

    async def show(batch: list[Event], codecs: Codecs, now: float | None = None) -> None:
        if as_json:
            output.show_json({"events": batch}, one_line=follow)
            return
        batch = await decode_events(batch, codecs)
        lines = map(_event_line, batch) if events or follow else [text.render(Timeline.read(batch), now)]
        output.show("\n".join(lines))

    async def from_file(path: Path) -> None:
        async with open_codecs(load_app(target).codecs if target else ()) as codecs:
            await show(load_history(path), codecs)

    async def from_swf(client: "Client", id: str) -> None:
        run = client.run(id, run_id=run_id)
        if not follow:
            await show(await run.history(), client.codecs, client.transport.clock.now())
            return
        async for _, batch in run.follow():
            await show(batch, client.codecs)

    if file is not None and id is None and not (follow or run_id):
        asyncio.run(from_file(file))
    elif id is not None and file is None:
        with_client(resolve_app(target, domain), lambda client: from_swf(client, id))
    else:
        raise InputError("Give a workflow id, or else --file with neither --follow nor --run-id.")


def _event_line(event: Event) -> str:
    from swfkit.timeline.text import one_line

    members = " ".join(
        f"{name}={one_line(value if isinstance(value, str) else msgspec.json.encode(value).decode())}"
        for name, value in attributes(event).items()
        if value and name != "decisionTaskCompletedEventId"
    )
    time = output.moment(event["eventTimestamp"])
    return f"{event['eventId']:>5}  {time}  {event['eventType']}  {members}".rstrip()
