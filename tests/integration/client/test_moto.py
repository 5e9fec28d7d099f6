"""The client on stock moto, whose lists ignore filters and whose histories go on after the close."""

import asyncio
import threading
import uuid

import pytest
from moto.server import create_backend_app
from werkzeug.serving import make_server

import swfkit
from swfkit.protocol.events import decision
from tests.integration.client import shop


@pytest.fixture
async def client():
    server = make_server("127.0.0.1", 0, create_backend_app("swf"))
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    app = swfkit.App(domain=f"shop-{uuid.uuid4()}")
    try:
        async with swfkit.connect(app, endpoint_url=f"http://127.0.0.1:{server.server_port}") as client:
            yield client
    finally:
        server.shutdown()
        thread.join()
        server.server_close()


async def test_an_id_finds_its_latest_run_among_others(client):
    async def finish(workflow_id, total, *more):
        run = await client.start(shop.order.options(id=workflow_id, tags=[workflow_id]), shop.Order(total))
        poll = {"domain": client.app.domain, "taskList": {"name": "orders"}}
        token = (await client.transport.call("PollForDecisionTask", poll))["taskToken"]
        decisions = [*more, decision("CompleteWorkflowExecution", result=f'{{"total":{total}}}')]
        await client.transport.call(
            "RespondDecisionTaskCompleted", {"taskToken": token, "decisions": decisions}
        )
        return run

    await finish("o", 1)
    run = await finish("o", 2, decision("StartTimer", timerId="late", startToFireTimeout="1"))
    await finish("other", 3)
    await client.start(shop.order.options(id="open"), shop.Order(4))
    while (await run.history())[-1]["eventType"] == "WorkflowExecutionCompleted":
        await asyncio.sleep(0.1)

    assert await client.run("o", shop.order).result() == shop.Receipt(2)
    assert [run.id async for run in client.list(tag="o")] == ["o", "o"]
    assert [run.id async for run in client.list(status="COMPLETED", type="order")] == ["other", "o", "o"]
    with pytest.raises(swfkit.UnknownRunError, match="is closed"):
        await client.run("o").signal(shop.note, "hi")
    await client.run("open").terminate("enough")
    assert (await client.run("open").describe()).status == "TERMINATED"
    assert [run.id async for run in client.list(status="TERMINATED")] == ["open"]
