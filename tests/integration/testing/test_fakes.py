import asyncio
from dataclasses import dataclass
from unittest.mock import AsyncMock, Mock

import pytest

import swfkit

app = swfkit.App(domain="fakes")


@dataclass
class Price:
    cents: int


@app.activity(retry=swfkit.Retry(attempts=3))
async def quote(item: str, *, rush: bool = False) -> Price:
    return Price(1)


@app.activity_stub(task_list="java")
def foreign_quote(item: str) -> Price: ...


@app.lambda_stub()
def lambda_quote(item: str) -> Price: ...


@app.workflow
async def child_quote(item: str) -> Price:
    return Price(1)


@app.workflow_stub(task_list="go")
async def foreign_child_quote(item: str) -> Price: ...


SOURCES = {each.name: each for each in (quote, foreign_quote, lambda_quote, child_quote, foreign_child_quote)}


@app.workflow(lambda_role="arn:aws:iam::123456789012:role/swf")
async def buy(source: str) -> Price:
    return await SOURCES[source]("lamp")


def plain(item, *, rush=False):
    return Price(len(item))


async def coroutine(item, *, rush=False):
    return Price(len(item))


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("fake", [plain, coroutine])
@pytest.mark.parametrize("source", SOURCES)
async def test_each_kind_of_call_can_be_faked_before_or_after_serving(swf, source, fake, when):
    client = await swf.serve(app, fakes={SOURCES[source]: fake} if when == "before" else None)
    if when == "after":
        swf.fake(SOURCES[source], fake)
    assert await client.execute(buy, source) == Price(4)


@pytest.mark.parametrize("source", ["quote", "child_quote"])
async def test_a_fake_ends_with_its_test(swf, source):
    assert await (await swf.serve(app)).execute(buy, source) == Price(1)


@pytest.mark.parametrize("kind", [Mock, AsyncMock])
async def test_a_mock_that_raises_is_retried_as_the_real_activity_is(swf, kind):
    mock = kind(side_effect=[OSError("down"), OSError("down"), Price(7)])
    assert await (await swf.serve(app, fakes={quote: mock})).execute(buy, "quote") == Price(7)
    assert [call.args for call in mock.call_args_list] == [("lamp",)] * 3


async def test_a_fake_child_is_workflow_code(swf):
    async def slow(item):
        await asyncio.sleep(86400)
        return await quote(item)

    client = await swf.serve(app, fakes={child_quote: slow})
    assert await client.execute(buy, "child_quote") == Price(1)
    assert swf.clock.monotonic() == 86400


async def test_a_result_of_the_wrong_type_fails_as_the_real_one_would(swf):
    client = await swf.serve(app, fakes={quote: lambda item, rush: "cheap"})
    with pytest.raises(swfkit.WorkflowError, match="result of quote"):
        await client.execute(buy, "quote")


@pytest.mark.parametrize(
    ("definition", "fake", "message"),
    [
        (quote, lambda: None, "must take its arguments"),
        (quote, lambda item: None, "rush"),
        (quote, Price(1), "must be a plain function"),
        (quote, foreign_quote, "must be a plain function"),
        (quote.fn, plain, "Expected an activity"),
    ],
)
async def test_a_fake_that_does_not_fit_is_refused(swf, definition, fake, message):
    with pytest.raises(TypeError, match=message):
        swf.fake(definition, fake)
