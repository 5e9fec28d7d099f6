"""`schedule create`, `list`, `pause`, `unpause` and `delete`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from swfkit.cli import inputs, output
from swfkit.cli.exits import InputError
from swfkit.cli.loading import resolve_app
from swfkit.cli.options import AppOption, DomainOption, FileOption, JsonOption
from swfkit.cli.session import checking, with_client

if TYPE_CHECKING:
    from swfkit.client import Client
    from swfkit.schedules import Status

schedule = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Start workflows on a cron schedule."
)

ScheduleId = Annotated[str, typer.Argument(metavar="ID", help="The schedule's id.")]


@schedule.command()
def create(
    id: ScheduleId,
    expression: Annotated[str, typer.Argument(metavar="CRON", help="Five fields, such as '0 2 * * *'.")],
    name: Annotated[str, typer.Argument(metavar="TYPE", help="The workflow type to start.")],
    input: Annotated[str | None, typer.Argument(metavar="INPUT", help="As for start.")] = None,
    file: FileOption = None,
    version: Annotated[str | None, typer.Option(help="The type's version, if it has several.")] = None,
    timezone: Annotated[str, typer.Option(help="Such as Europe/Paris.")] = "UTC",
    overlap: Annotated[str, typer.Option(help="skip, queue, replace or allow.")] = "skip",
    catch_up: Annotated[str, typer.Option(help="latest, all or none.")] = "latest",
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Create a schedule."""
    from swfkit import schedules

    if not target:
        raise InputError("Creating a schedule needs --app, to check the input and find the task lists.")
    app, policies = resolve_app(target, domain), dict[str, Any](overlap=overlap, catch_up=catch_up)
    with checking():
        cron = schedules.Cron(expression, timezone, **policies)
        workflow = inputs.definition(app.workflows.values(), name, version, "workflow")
        args, kwargs = inputs.typed_arguments(workflow, inputs.read(input, file))
    with_client(app, lambda client: schedules.create(client, id, cron, workflow, *args, **kwargs))
    output.show(id, colour=False)


@schedule.command("list")
def list_schedules(
    as_json: JsonOption = False, target: AppOption = None, domain: DomainOption = None
) -> None:
    """List schedules, with their next and last times."""
    from swfkit import schedules

    async def work(client: "Client") -> "list[Status]":
        return [status async for status in schedules.list(client)]

    found = with_client(resolve_app(target, domain), work)
    if as_json:
        output.show_json({"schedules": found})
        return
    rows = [
        (
            each.id,
            each.workflow,
            each.cron.expression,
            each.cron.timezone,
            output.moment(each.next) if each.next else "paused",
            output.moment(each.last) if each.last else "-",
            _problem(each),
        )
        for each in found
    ]
    output.table(("ID", "TYPE", "CRON", "TIME ZONE", "NEXT", "LAST", "PROBLEM"), rows)


def _problem(status: "Status") -> str:
    if status.error:
        return f"could not start: {status.error}"
    return f"waiting for {status.overrun}" if status.overrun else "-"


@schedule.command(help="Start no more runs until it is unpaused.", name="pause")
@schedule.command(help="Undo pause.", name="unpause")
@schedule.command(help="End a schedule. Runs that it started go on.", name="delete")
def _change(
    context: typer.Context, id: ScheduleId, target: AppOption = None, domain: DomainOption = None
) -> None:
    from swfkit import schedules

    change = getattr(schedules, str(context.command.name))
    with_client(resolve_app(target, domain), lambda client: change(client, id))
    output.note(f"{change.__name__.capitalize()}d {id}.")
