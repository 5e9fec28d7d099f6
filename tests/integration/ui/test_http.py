import asyncio
import html
import json
import re
import socket
from unittest.mock import AsyncMock

import aiohttp
import pytest
import typer
from typer.testing import CliRunner

from swfkit import CodecUnavailableError, ConfigurationError
from swfkit.cli.exits import Commands
from swfkit.cli.ui import ui as ui_command
from swfkit.codecs import Compress, Encrypt
from swfkit.payloads.codecs import Codecs
from swfkit.payloads.envelopes import unseal
from swfkit.protocol.events import attributes, decision
from swfkit.timeline import Timeline, load_history
from swfkit.ui import lists, markup
from tests.integration.ui.stage import staged
from tests.unit.timeline.histories import History, failure

# Only a label: the stage is the wire, so nothing connects to it.
REMOTE = "https://swf.example.invalid"


@pytest.fixture
async def stage():
    async with staged() as stage:
        yield stage


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:
        yield session


async def text(http, url, status=200):
    async with http.get(url) as response:
        assert response.status == status, await response.text()
        return await response.text()


async def listed(http, url):
    return re.findall(r'<a href="/run\?[^"]*">([^<]*)</a>', await text(http, url))


async def post(http, stage, url, **form):
    async with http.post(url, json=form, headers={"Origin": stage.url}) as response:
        return response.status, await response.text()


async def test_home_offers_the_domains_or_goes_to_the_only_one(http, stage):
    assert "No runs yet" in await text(http, stage.url)
    stage.register("bank")
    assert re.findall(r'href="/runs\?domain=(\w+)"', await text(http, stage.url)) == ["bank", "shop"]


async def test_a_given_domain_confines_the_page(http):
    async with staged(domain="bank") as stage:
        run = stage.start("a")
        assert "only the domain" in await text(http, stage.at("/run", "a", run), 404)
        assert (await post(http, stage, stage.at("/run/cancel", "a", run)))[0] == 404


async def test_the_list_filters(http, stage):
    stage.start("plain")
    stage.start("tagged", tagList=["eu"])
    stage.start("stuck", "refund")
    stage.start("done")
    stage.decide("stuck", status="stalled", error=failure("KeyError", "sku"))
    stage.decide("done", decision("CompleteWorkflowExecution"))
    for query, expected in [
        ({"hours": 1}, {"plain", "tagged", "stuck", "done"}),
        ({"status": "COMPLETED"}, {"done"}),
        ({"status": "STALLED"}, {"stuck"}),
        ({"tag": "eu"}, {"tagged"}),
        ({"type": "refund"}, {"stuck"}),
        ({"id": " plain "}, {"plain"}),
        ({"until": "2001-01-01T00:00"}, set()),
    ]:
        assert set(await listed(http, stage.at("/runs", **query))) == expected, query


async def test_a_long_list_says_that_there_is_more(http, stage):
    for number in range(lists.FEW + 1):
        stage.start(f"order-{number}")
    assert len(await listed(http, stage.at("/runs"))) == lists.FEW
    assert "Show more" in await text(http, stage.at("/runs"))
    assert len(await listed(http, stage.at("/runs", more=1))) == lists.FEW + 1


async def test_a_search_that_is_cut_short_does_not_claim_that_nothing_matches(http, stage, monkeypatch):
    monkeypatch.setattr(lists, "SEARCH_SECONDS", 0)
    monkeypatch.setattr(stage, "send", lambda *_: asyncio.Event().wait())
    page = await text(http, stage.at("/runs", type="order"))
    assert "cut short" in page and "No run" not in page


@pytest.mark.parametrize(
    ("path", "query", "status", "message"),
    [
        ("/run", {"id": "nobody"}, 404, "has no run of 'nobody'"),
        ("/run", {"id": "a", "run": "wrong"}, 404, "has no run wrong"),
        ("/run", {}, 400, "lacks its 'id'"),
        ("/runs", {"domain": "nowhere"}, 404, "'nowhere' does not exist"),
        ("/runs", {"domain": "a/b"}, 400, "SWF forbids"),
        ("/runs", {"status": "LOST"}, 400, "status must be one of"),
        ("/runs", {"until": "noon"}, 400, "'noon'"),
    ],
)
async def test_a_wrong_address_gets_a_clear_page(http, stage, path, query, status, message):
    assert message in html.unescape(await text(http, stage.at(path, **query), status))


async def test_an_update_fetches_and_sends_only_what_is_new(http, stage):
    run = stage.start("a")
    for _ in range(300):
        stage.signal("a", "Old")
    await asyncio.sleep(0.002)  # SWF's timestamps are milliseconds.
    stage.decide("a", decision("StartTimer", timerId="t", startToFireTimeout="60"))
    first = json.loads(await text(http, stage.at("/run/updates", "a", run)))
    assert len(first["rows"]) == 301

    async def update():
        stage.calls.clear()
        address = stage.at("/run/updates", "a", run, events=first["events"], since=first["since"])
        rows = json.loads(await text(http, address))["rows"]
        assert sum(len(reply["events"]) for _, reply in stage.calls) <= 16
        return [(row["name"], row["status"]) for row in rows]

    assert await update() == [("Timer 1m", "waiting")]
    stage.signal("a", "New")
    stage.decide("a", decision("CancelTimer", timerId="t"), decision("CompleteWorkflowExecution"))
    assert await update() == [("Timer 1m", "canceled"), ("New", "signal")]
    await update()
    assert stage.calls == []


async def test_a_history_with_a_gap_is_read_once_it_is_whole(http, stage):
    history = History()
    stage.canned["a"] = history.events[:]
    await text(http, stage.at("/run", "a", "r"))
    history.attempt("ship", "1", "Completed")
    stage.canned["a"] = history.events[:2] + history.events[3:]
    assert json.loads(await text(http, stage.at("/run/updates", "a", "r")))["events"] == 1
    stage.canned["a"] = history.events
    assert (
        json.loads(await text(http, stage.at("/run/updates", "a", "r")))["rows"][0]["status"] == "completed"
    )


async def test_the_page_decodes_payloads_and_the_download_does_not(http, tmp_path):
    encoded = await Codecs([Compress()]).encode(json.dumps({"note": "fragile " * 9_000}), "x")
    async with staged(codecs=[Compress()]) as stage:
        run = stage.start('a "b"', input=encoded)
        assert "fragile fragile" in await text(http, stage.at("/run", 'a "b"'))
        async with http.get(stage.at("/run/history", 'a "b"', run)) as response:
            assert response.headers["Content-Disposition"] == 'attachment; filename="a_b_.json"'
            (tmp_path / "h.json").write_bytes(await response.read())
        assert load_history(tmp_path / "h.json") == stage.history('a "b"')
        assert "fragile" not in (tmp_path / "h.json").read_text()


async def test_a_reload_tries_a_codec_again(http, monkeypatch):
    encoded = await Codecs([Compress()]).encode("fragile " * 9_000, "x")
    async with staged(codecs=[Compress()]) as stage:
        address = stage.at("/run", "a", stage.start("a", input=encoded))
        with monkeypatch.context() as broken:
            broken.setattr(Compress, "decode", AsyncMock(side_effect=CodecUnavailableError("down")))
            assert "Still encoded" in await text(http, address)
        assert "fragile fragile" in await text(http, address)


def test_a_huge_or_deep_payload_stays_small():
    assert markup.pretty('{"n":0.10000000000000000001}') == '{\n  "n": 0.10000000000000000001\n}'
    assert markup.pretty("[" * 9_000 + "]" * 9_000) == "[" * 9_000 + "]" * 9_000
    assert markup.pretty("x" * (markup.SHOWN + 5)).endswith("x\n... and 5 more characters")


async def test_signals_keep_their_text_and_bad_ones_are_not_sent(http, stage):
    address = stage.at("/run/signal", "a", stage.start("a"))
    for form, problem in [
        ({"name": "Pay", "value": "{oops"}, "not JSON"),
        ({"name": " "}, "signal name"),
        ({"name": "swfkit.carry"}, "reserved"),
        ({"name": "Pay", "value": "1" * 40_000}, "SWF allows 32,768"),
    ]:
        status, message = await post(http, stage, address, **form)
        assert (status, problem in message) == (400, True), message
    await post(http, stage, address, name="Pay", value="0.10000000000000000001", token="t")
    await post(http, stage, address, name="Note", value="{oops\n", form="text")
    sent = [attributes(event)["input"] for event in stage.history("a") if "Signaled" in event["eventType"]]
    assert list(map(unseal, sent)) == [("=t", "0.10000000000000000001"), (None, "{oops\n")]


@pytest.mark.parametrize("has_key", [False, True])
async def test_nothing_reaches_an_encrypted_run_in_the_clear(http, has_key):
    key = Encrypt({"k": bytes(32)})
    async with staged(codecs=[key] * has_key) as stage:
        run = stage.start("a", input=await Codecs([key]).encode("{}", "input"))
        for action, form, refused in [
            ("signal", {"name": "Pay", "value": "s3cret", "form": "text"}, True),
            ("signal", {"name": "Pay", "value": '"s3cret"'}, not has_key),
            ("signal", {"name": "Go"}, False),
            ("terminate", {"reason": "s3cret"}, not has_key),
        ]:
            status, message = await post(http, stage, stage.at(f"/run/{action}", "a", run), **form)
            assert (status, "with --app" in message) == ((409, True) if refused else (204, False))
        assert "s3cret" not in json.dumps(stage.history("a"))


async def test_an_old_page_cannot_terminate_a_newer_run(http, stage):
    address = stage.at("/run/terminate", "a", stage.start("a"))
    assert (await post(http, stage, address, reason="fraud"))[0] == 204
    stage.start("a")
    status, message = await post(http, stage, address, reason="fraud")
    assert (status, "is closed (TERMINATED)" in message) == (404, True)
    assert Timeline.read(stage.history("a")).status == "OPEN"


@pytest.mark.parametrize("allowed", [False, True])
async def test_a_real_endpoint_is_read_only_unless_asked(http, allowed):
    async with staged(REMOTE, allow_changes=allowed) as stage:
        run = stage.start("a")
        assert ("Terminate" in await text(http, stage.at("/run", "a", run))) == allowed
        for action in ("signal", "cancel", "terminate"):
            status, _ = await post(http, stage, stage.at(f"/run/{action}", "a", run), name="Go")
            assert status == (204 if allowed else 403)
        assert (len(stage.history("a")) > 2) == allowed


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("POST", "/run/cancel", {}, 403),
        ("POST", "/run/cancel", {"Origin": "null"}, 403),
        ("POST", "/run/cancel", {"Origin": "http://127.0.0.1:1"}, 403),
        ("POST", "/run/cancel", {"Host": "other.invalid", "Origin": "http://other.invalid"}, 403),
        ("GET", "/run/cancel", {}, 405),
        ("GET", "/run/history", {"Host": "localhost.other.invalid"}, 403),
        ("GET", "/run/history", {"Host": "[::1"}, 403),
        ("GET", "/run/history", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
    ],
)
async def test_other_sites_reach_nothing(http, stage, method, path, headers, status):
    async with http.request(method, stage.at(path, "a", stage.start("a")), headers=headers) as response:
        assert (response.status, stage.calls) == (status, [])


async def test_a_link_from_another_site_opens_under_a_strict_policy(http, stage):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    async with http.get(stage.at("/runs"), headers=headers) as response:
        policy = response.headers["Content-Security-Policy"]
        assert (response.status, "default-src 'none'" in policy, "unsafe" in policy) == (200, True, False)


async def test_every_recording_renders_with_each_of_its_rows(http, stage, recordings):
    for path in recordings:
        events = stage.canned[path.stem] = load_history(path)
        timeline = Timeline.read(events)
        assert timeline.type in await text(http, stage.at("/run", path.stem, "r"))
        rows = json.loads(await text(http, stage.at("/run/updates", path.stem, "r")))["rows"]
        assert len(rows) == len(timeline.entries)
        for row in rows:
            details = await text(http, stage.at("/run/entry", path.stem, "r", key=row["key"]))
            assert row["name"] in html.unescape(details)


async def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(ConfigurationError, match=f"port {port}"):
            async with staged(port=port):
                pass


def test_the_command_reports_missing_credentials_in_one_line(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    cli = typer.Typer(cls=Commands, callback=lambda: None)
    cli.command()(ui_command)
    result = CliRunner().invoke(cli, ["ui", "--port", "0", "--domain", "shop"])
    assert (result.exit_code, result.output.count("\n")) == (7, 1)
    assert "No AWS credentials" in result.output
