"""`start` and `result`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from swfkit.cli import inputs, output, times
from swfkit.cli.exits import InputError
from swfkit.cli.loading import resolve_app
from swfkit.cli.options import (
    AppOption,
    DomainOption,
    FileOption,
    JsonOption,
    RawOption,
    RunIdOption,
    UnencryptedOption,
    WaitOption,
    WorkflowId,
)
from swfkit.cli.session import checking, refuse_leak, with_client
from swfkit.errors import WorkflowError

if TYPE_CHECKING:
    from swfkit.client import Client, Run


def start(
    name: Annotated[str, typer.Argument(metavar="TYPE", help="The name of the workflow type.")],
    input: Annotated[
        str | None,
        typer.Argument(
            metavar="INPUT", help="A JSON object keyed by parameter name, or - for standard input."
        ),
    ] = None,
    file: FileOption = None,
    id: Annotated[str | None, typer.Option("--id", help="The workflow id. By default, a random one.")] = None,
    version: Annotated[
        str | None, typer.Option(help="The type's version, if it has several or is not 1.")
    ] = None,
    task_list: Annotated[str | None, typer.Option(help="The task list for decision tasks.")] = None,
    tag: Annotated[list[str] | None, typer.Option(metavar="TAG", help="A tag. Up to five.")] = None,
    priority: Annotated[int | None, typer.Option(help="Higher goes first.")] = None,
    run_timeout: Annotated[
        float | None, typer.Option(parser=times.length, metavar="TIME", help="How long the run may take.")
    ] = None,
    decision_timeout: Annotated[
        float | None, typer.Option(parser=times.length, metavar="TIME", help="How long a decision may take.")
    ] = None,
    child_policy: Annotated[str | None, typer.Option(help="TERMINATE, REQUEST_CANCEL or ABANDON.")] = None,
    lambda_role: Annotated[str | None, typer.Option(help="The role that Lambda tasks run under.")] = None,
    attach: Annotated[bool, typer.Option("--attach", help="If the id has an open run, use that.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the result and print it.")] = False,
    raw: RawOption = False,
    unencrypted: UnencryptedOption = False,
    as_json: JsonOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Start a run, and print its workflow id."""
    app, text = resolve_app(target, domain), inputs.read(input, file)
    given = {
        "id": id,
        "task_list": task_list,
        "tags": tag or None,
        "priority": priority,
        "timeout": run_timeout,
        "decision_timeout": decision_timeout,
        "child_policy": child_policy,
        "lambda_role": lambda_role,
    }
    options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    workflow = None
    if target and not raw:
        with checking():
            workflow = inputs.definition(app.workflows.values(), name, version, "workflow").options(**options)
            args, kwargs = inputs.typed_arguments(workflow, text)
    elif not raw:
        inputs.check_untyped(text)
    if attach and not (workflow and workflow.settings.id):
        raise InputError("--attach needs --id and --app, and does not go with --raw.")

    async def work(client: "Client") -> None:
        from swfkit.client.privacy import bypassed_in_type

        if workflow:
            run = await (client.start_or_attach if attach else client.start)(workflow, *args, **kwargs)
        else:
            if text and not unencrypted:
                refuse_leak(await bypassed_in_type(client, name, version or "1"), f"The last run of {name}")
            run = await client.start_by_name(
                name, text, version=version or "1", unencrypted=unencrypted, **options
            )
        if wait:
            output.note(f"Waiting for {run.id}.")
            await _show_result(run, as_json)
        elif as_json:
            output.show_json({"id": run.id, "run_id": run.run_id})
        else:
            output.show(run.id, colour=False)

    with_client(app, work)


def result(
    id: WorkflowId,
    run_id: RunIdOption = None,
    timeout: WaitOption = None,
    through_stalls: Annotated[
        bool, typer.Option("--through-stalls", help="Keep waiting if it stalls.")
    ] = False,
    as_json: JsonOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Wait for a run to close, and print its result."""
    with_client(
        resolve_app(target, domain),
        lambda client: _show_result(client.run(id, run_id=run_id), as_json, timeout, through_stalls),
    )


async def _show_result(
    run: "Run[Any]", as_json: bool, timeout: float | None = None, through_stalls: bool = False
) -> None:
    try:
        text = await run.result_text(timeout=timeout, through_stalls=through_stalls)
    except WorkflowError as error:
        if as_json:
            output.show_json(
                {"id": run.id, "run_id": run.run_id, "status": error.status, "error": error.message}
            )
        raise
    if as_json:
        output.show_json(
            {"id": run.id, "run_id": run.run_id, "status": "COMPLETED", "result": output.payload(text)}
        )
    elif text is not None:
        output.show(text, colour=False)
