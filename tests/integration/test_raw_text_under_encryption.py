"""An App with encryption sends nothing in the clear unless it is told to."""

import json

import pytest

import swfkit
from swfkit.codecs import Encrypt

app = swfkit.App(domain="private", codecs=[Encrypt({"key": bytes(32)})])
note = swfkit.Signal[str]("note", converter=swfkit.Text)


@app.workflow(converter=swfkit.Text)
async def main(text: str) -> str:
    raise swfkit.ApplicationError(f"secret {await note.receive()}", type="Broke")


async def test_raw_text_needs_saying_so_and_a_failure_shows_only_its_type(swf):
    client = await swf.serve(app)
    with pytest.raises(swfkit.PayloadError, match="unencrypted=True"):
        await client.start_by_name("main", "secret")
    run = await client.start_by_name("main", "open", unencrypted=True)
    with pytest.raises(swfkit.PayloadError, match=r"converter=swfkit\.Text"):
        await run.signal("note", "secret")
    await run.signal(note, "open")
    with pytest.raises(swfkit.WorkflowError, match="Broke"):
        await run.result()
    assert "secret" not in json.dumps([each.events for each in swf.runs()])
