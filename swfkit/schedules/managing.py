"""Creating, listing, pausing and deleting schedules."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Any, ParamSpec

from swfkit.client import Client, Run, RunInfo
from swfkit.definitions.functions import Workflow, checked_workflow
from swfkit.errors import AlreadyStartedError, ConfigurationError, UnknownRunError
from swfkit.protocol.events import attributes
from swfkit.protocol.names import check_name
from swfkit.schedules.cron import Cron
from swfkit.schedules.running import Status, Target, schedule, set_paused

P = ParamSpec("P")

_ID_LENGTH = 240
"""Leaves room for the time that each run's id ends with."""


async def create(
    client: Client,
    schedule_id: str,
    cron: Cron,
    workflow: Workflow[P, Any],
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> None:
    """Start `workflow` with these arguments at each due time, with the schedule's id plus that time."""
    if (schedule.name, schedule.version) not in client.app.workflows:
        raise ConfigurationError("No worker would run the schedule. Add app.include(swfkit.schedules.app).")
    check_name("schedule id", schedule_id, _ID_LENGTH)
    if not isinstance(cron, Cron):
        raise TypeError(f'Expected a Cron, such as Cron("0 2 * * *"), not {cron!r}.')
    converter = checked_workflow(workflow).converter
    settings = workflow.settings.changed({"task_list": workflow.settings.task_list or client.app.task_list})
    target = Target(
        workflow.name, workflow.version, converter.encode_input(args, kwargs), converter.foreign, settings
    )
    status = Status(schedule_id, cron, workflow.name)
    try:
        await client.start(schedule.options(id=schedule_id), status, target, [], None)
    except AlreadyStartedError as error:
        message = f"A schedule or an open run has the id {schedule_id!r}. Delete it first, or use another id."
        raise AlreadyStartedError(message, code=error.code) from None


async def list(client: Client) -> AsyncIterator[Status]:
    """Each schedule of the domain."""
    seen = set()
    async for run in client.list(status="OPEN", type=schedule.name, version=schedule.version):
        if run.id not in seen:  # It may continue as new between two pages.
            seen.add(run.id)
            yield await _status(client, run)


async def _status(client: Client, run: RunInfo) -> Status:
    handle = client.run(run.id, schedule, run.run_id)
    if (status := await handle.state(Status)) is None:
        # No worker has taken it up yet.
        input = attributes((await handle.history())[0])["input"]
        created: Status = schedule.converter.decode_input(await client.codecs.decode(input))[0][0]
        created.next = next(created.cron.after(run.started), None)
        return created
    if status.overrun and status.next:
        status.next = next(status.cron.after(datetime.fromtimestamp(client.transport.clock.now(), UTC)), None)
    return status


async def pause(client: Client, schedule_id: str) -> None:
    """Start no more runs. Times that pass while it is paused are never made up."""
    await (await _find(client, schedule_id)).signal(set_paused, True)


async def unpause(client: Client, schedule_id: str) -> None:
    """Undo `pause`."""
    await (await _find(client, schedule_id)).signal(set_paused, False)


async def delete(client: Client, schedule_id: str) -> None:
    """End a schedule, even with no worker running. Runs that it started go on."""
    await (await _find(client, schedule_id)).terminate("The schedule was deleted")


async def _find(client: Client, schedule_id: str) -> Run[None]:
    """A mistyped id must not pause or end some other workflow."""
    async for run in client.list(id=schedule_id):
        if run.type == schedule.name and run.status in ("OPEN", "CONTINUED_AS_NEW"):
            return client.run(run.id, schedule, run.run_id)
        break
    raise UnknownRunError(f"There is no schedule {schedule_id!r} in the domain {client.app.domain!r}.")
