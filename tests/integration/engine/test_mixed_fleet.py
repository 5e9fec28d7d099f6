"""During a rolling deploy, an old worker never acts on a part of its input."""

from dataclasses import dataclass

import pytest

import swfkit
from tests.integration.engine.reading import of


@dataclass
class Old:
    cents: int


@dataclass
class New:
    cents: int
    currency: str = "EUR"


def version(price, noted):
    app = swfkit.App(domain="test", task_list="work")

    async def plain(prices: list[price]) -> str:
        return getattr(prices[0], "currency", "EUR")

    async def with_note(prices: list[price], note: str = "") -> str:
        return await plain(prices) + note

    body = with_note if noted else plain
    return app, app.activity(name="charge")(body), app.workflow(name="quote")(body)


CHANGES = pytest.mark.parametrize(
    ("price", "note", "member"), [(Old, (), "prices.currency"), (New, ("!",), "note")]
)


@CHANGES
async def test_an_activity_waits_for_a_worker_that_knows_all_its_input(swf, price, note, member):
    new, charge, _ = version(New, noted=True)

    @new.workflow
    async def main() -> str:
        return await charge.options(retry=swfkit.Retry(attempts=1))([New(5, "JPY")], *note)

    await swf.serve(version(price, noted=False)[0], roles="activities")
    run = await (await swf.serve(new, roles="deciders")).start(main)
    await swf.advance(60)
    await swf.deploy(new, roles="both")
    assert await run.result() == "JPY" + "".join(note)
    assert f"has no {member}." in of(swf.events(run), "ActivityTaskFailed")[0]["reason"]


@CHANGES
async def test_a_new_run_waits_likewise(swf, price, note, member):
    new, _, quote = version(New, noted=True)
    swf.allow_stalls()
    await swf.serve(version(price, noted=False)[0])
    run = await (await swf.connect(new)).start(quote, [New(5, "JPY")], *note)
    with pytest.raises(swfkit.WorkflowStalledError, match=f"has no {member}"):
        await run.result()
    await swf.deploy(new)
    assert await run.result(through_stalls=True) == "JPY" + "".join(note)


async def test_another_sender_may_give_more_fields_than_are_declared(swf):
    client = await swf.serve(version(Old, noted=False)[0])
    run = await client.start_by_name("quote", '{"prices": [{"cents": 5, "sku": "a"}]}')
    assert await run.result() == '"EUR"'
