"""`signal`, `request` and `state`: talking to a run."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from swfkit.cli import inputs, output
from swfkit.cli.exits import InputError
from swfkit.cli.loading import resolve_app
from swfkit.cli.options import (
    AppOption,
    DomainOption,
    FileOption,
    RawOption,
    RunIdOption,
    UnencryptedOption,
    WaitOption,
    WorkflowId,
)
from swfkit.cli.session import check_codecs, checking, with_client
from swfkit.definitions.signals import Request, Signal
from swfkit.errors import PayloadError
from swfkit.payloads.converters import Text
from swfkit.payloads.envelopes import seal, unseal

if TYPE_CHECKING:
    from swfkit.client import Client

Name = Annotated[str, typer.Argument(metavar="NAME", help="The name that the workflow declares.")]
Body = Annotated[str | None, typer.Argument(metavar="BODY", help="JSON or text, or - for standard input.")]


def signal(
    id: WorkflowId,
    name: Name,
    body: Body = None,
    file: FileOption = None,
    signal_id: Annotated[
        str | None, typer.Option(help="The workflow reads one signal with this id. Needs --app.")
    ] = None,
    run_id: RunIdOption = None,
    raw: RawOption = False,
    unencrypted: UnencryptedOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Send a signal to a run."""
    app, text = resolve_app(target, domain), inputs.read(body, file)
    with checking():
        if target and not raw:
            declared = inputs.channel(app, target, Signal, name)
            value = _signal_value(declared, text)
        else:
            if signal_id is not None:
                raise InputError("--signal-id needs --app, and does not go with --raw.")
            if not raw:
                inputs.check_untyped(text)
            declared, value = Signal[str](name, converter=Text), text

    async def work(client: "Client") -> None:
        if text and not unencrypted:
            # A signal that the App declares as raw text is meant to go without codecs.
            await check_codecs(client, id, run_id, raw=raw)
        await client.run(id, run_id=run_id).signal(declared, value, signal_id)

    with_client(app, work)
    output.note(f"Sent {name} to {id}.")


def _signal_value(declared: Signal[Any], text: str) -> Any:
    try:
        value = declared.decode(text)
    except PayloadError:
        if (words := inputs.quoted(text)) != text:
            return declared.decode(words)
        inputs.parse(text or "null")  # This says where bad JSON goes wrong.
        raise
    if not isinstance(value, str) and text:
        inputs.check_typed(text, lambda text: unseal(declared.encode(declared.decode(text), "-"))[1])
    return value


def request(
    id: WorkflowId,
    name: Name,
    body: Body = None,
    file: FileOption = None,
    timeout: WaitOption = None,
    run_id: RunIdOption = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Do not check the body against the App's types.")
    ] = False,
    unencrypted: UnencryptedOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Send a request to a run, and print its answer as JSON."""
    app, text = resolve_app(target, domain), inputs.read(body, file) or "null"
    with checking():
        declared = (
            inputs.channel(app, target, Request, name) if target and not raw else Request[Any, Any](name)
        )
        if target and not raw:
            text = inputs.quoted(text)

        def decode(text: str) -> Any:
            return declared.decode(seal(text, "-")).value

        inputs.check_typed(text, lambda text: unseal(declared.encode(decode(text), "-"))[1])

    async def work(client: "Client") -> None:
        if text != "null" and not unencrypted:
            await check_codecs(client, id, run_id)
        answer = await client.run(id, run_id=run_id).request(declared, decode(text), timeout=timeout)
        output.show_json(output.payload(declared.answer_type.encode(answer)))

    with_client(app, work)


def state(
    id: WorkflowId, run_id: RunIdOption = None, target: AppOption = None, domain: DomainOption = None
) -> None:
    """Print what a run last published, as JSON. This needs no worker."""
    app = resolve_app(target, domain)
    output.show_json(with_client(app, lambda client: client.run(id, run_id=run_id).state()))
