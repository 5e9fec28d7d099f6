from datetime import UTC, datetime

import pytest

import swfkit
from swfkit.client import Backlog
from tests.integration.client import shop
from tests.integration.client.rig import schedule


def at(seconds):
    return datetime.fromtimestamp(1_700_000_000 + seconds, UTC)


@pytest.fixture
def runs(rig, client):
    rig.behave(page_size=2)
    for name, kind, tags in [
        ("a", "order", ["eu"]),
        ("b", "legacy", ["eu"]),
        ("c", "order", []),
        ("d", "order", ["eu"]),
        ("e", "order", ["us"]),
    ]:
        rig.time.advance(10)
        rig.start(name, kind, tagList=tags)
    rig.complete("a")
    rig.swf.call("TerminateWorkflowExecution", {"domain": "shop", "workflowId": "b"})
    rig.stall("c")
    rig.stall("d")
    rig.decide("d")


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, "edcba"),
        ({"status": "OPEN"}, "edc"),
        ({"status": "CLOSED"}, "ba"),
        ({"status": "COMPLETED"}, "a"),
        ({"status": "TERMINATED"}, "b"),
        ({"type": "legacy"}, "b"),
        ({"type": "order", "version": "2"}, ""),
        ({"tag": "eu", "type": "order"}, "da"),
        ({"tag": ""}, ""),
        ({"id": "c"}, "c"),
        ({"since": at(20), "until": at(40)}, "dcb"),
        ({"stalled": True}, "c"),
    ],
)
async def test_filters_combine(client, runs, filters, expected):
    assert "".join([run.id async for run in client.list(**filters)]) == expected


async def test_a_run_that_closes_while_it_is_listed_comes_once(rig, client, run):
    listed = []
    async for each in client.list():
        listed.append(each.id)
        rig.complete("o")
    assert listed == ["o"]


@pytest.mark.parametrize(
    "filters",
    [
        {"status": "done"},
        {"since": datetime(2026, 1, 1)},
        {"since": at(2), "until": at(1)},
        {"status": "FAILED", "stalled": True},
    ],
)
async def test_a_wrong_filter_is_refused(client, filters):
    with pytest.raises(ValueError, match=r"status|since|stalled"):
        await anext(client.list(**filters))


async def test_an_unknown_domain_is_named(rig):
    client = rig.client(shop.app)
    for call in (anext(client.list()), client.backlog(), client.run("o").cancel()):
        with pytest.raises(swfkit.ConfigurationError, match="The domain 'shop' does not exist"):
            await call


async def test_backlog_counts_both_kinds_of_task(rig, client, run):
    rig.start("other")
    rig.decide("o", schedule("ship", "a"), schedule("ship", "b"))
    assert await client.backlog() == Backlog("orders", 1, 0, False)
    assert await client.backlog("warehouse") == Backlog("warehouse", 0, 2, False)
