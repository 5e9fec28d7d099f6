import pytest
import pytest_asyncio
from playwright.async_api import expect

from swfkit.protocol.events import decision
from swfkit.timeline import Timeline, load_history
from tests.integration.ui.chromium import CHROMIUM, launched
from tests.integration.ui.stage import staged
from tests.unit.timeline.histories import History, failure

pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="the browser tests need chromium on PATH"),
    pytest.mark.asyncio(loop_scope="module"),
]
expect.set_options(timeout=30_000)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def context():
    async with launched() as browser:
        # Without the policy, so that only escaping keeps a script inert.
        yield await browser.new_context(bypass_csp=True), await browser.new_context()


@pytest_asyncio.fixture(loop_scope="module")
async def stage():
    async with staged() as stage:
        yield stage


@pytest_asyncio.fixture(loop_scope="module")
async def page(context, stage):
    async with await context[1].new_page() as page:
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(stage.url) or problems.append(sent.url))
        yield page
    assert problems == []


def rows(page):
    return page.locator("#rows").get_by_role("option")


async def look_now(page):
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


async def test_list_open_signal_cancel_and_terminate(page, stage):
    stage.start("order-1")
    stage.start("order-2", "refund")
    await page.goto(stage.url)
    await expect(page.locator("tbody tr")).to_have_count(2)
    await page.get_by_label("Type").fill("order")
    await page.keyboard.press("Enter")
    await page.wait_for_url("**type=order*")
    await page.keyboard.press("j")
    await page.keyboard.press("Enter")
    await expect(page.locator("#waits")).to_contain_text("queued on task list orders")

    dialog = page.get_by_role("dialog")
    await page.get_by_role("button", name="Signal", exact=True).press("Enter")
    await dialog.get_by_label("Name").fill("CancelOrder")
    await dialog.get_by_label("Value").fill("too late")
    await dialog.get_by_role("button", name="Send signal").press("Enter")
    await expect(dialog.get_by_role("alert")).to_contain_text("not JSON")
    await dialog.get_by_label("Value").fill('"too late"')
    await dialog.get_by_role("button", name="Send signal").press("Enter")
    await rows(page).filter(has_text="CancelOrder").click()
    await expect(page.locator("#entry pre")).to_have_text('"too late"')

    await page.get_by_role("button", name="Cancel", exact=True).press("Enter")
    await dialog.get_by_role("button", name="Request cancellation").press("Enter")
    await expect(rows(page).last).to_contain_text("Cancel request")
    await page.get_by_role("button", name="Terminate", exact=True).press("Enter")
    await dialog.get_by_label("Reason").fill("fraud")
    await page.keyboard.press("Enter")
    await expect(page.locator("#status")).to_have_text("terminated")
    await expect(page.locator("#actions")).to_have_count(0)
    timeline = Timeline.read(stage.history("order-1"))
    assert [(mark.kind, mark.payload) for mark in timeline.marks] == [
        ("signal", '"too late"'),
        ("cancel request", None),
    ]
    assert (timeline.failure.message, len(stage.history("order-2"))) == ("fraud", 2)


async def test_the_page_follows_a_stall_a_child_and_a_continued_run(page, stage):
    stage.start("..")
    await page.goto(stage.at("/run", ".."))
    await expect(page.locator("#live")).to_have_text("Live")
    stage.decide("..", status="stalled", error=failure("KeyError", "sku", traceback="orders.py:41"))
    await expect(page.locator("#problem")).to_contain_text("orders.py:41")
    stage.signal("..", "swfkit.resume")
    child = decision(
        "StartChildWorkflowExecution", workflowId="c", workflowType={"name": "refund", "version": "1"}
    )
    stage.decide("..", child)
    stage.decide("..", decision("ContinueAsNewWorkflowExecution", input="second"))
    await look_now(page)
    await expect(page.locator("#problem")).to_be_hidden()
    await rows(page).filter(has_text="refund").click()
    await page.locator("#entry").get_by_role("link", name="c").press("Enter")
    await page.locator("#facts").get_by_role("link", name="..").press("Enter")
    await page.get_by_role("link", name="Next run").press("Enter")
    await expect(page.locator("#payloads")).to_contain_text("second")


async def test_markup_in_ids_and_payloads_is_inert(context, stage):
    image = "\"'><img src=x onerror=window.ran=1>"
    script = f"{image}</pre></title><script>window.ran=1</script>\u202e"
    stage.start(image, input=script, tagList=[script])
    history = History(input=script, tagList=[script], parentWorkflowExecution={"workflowId": script})
    history.attempt(script, script, "Failed", script, details=failure(script, script, data={"a": script}))
    history.add("WorkflowExecutionSignaled", signalName=script, input=script)
    history.schedule(script, script)
    history.decide(state=script)
    history.decide(status="stalled", error=failure(script, script, traceback=script))
    stage.canned[script] = history.events

    async def check(shows):
        await expect(page.locator(shows)).to_contain_text("<img src=x onerror=window.ran=1>")
        assert await page.locator("main img, main script").count() == 0
        assert await page.evaluate("window.ran") is None
        assert "\u202e" not in await page.locator("main").text_content()

    async with await context[0].new_page() as page:
        await page.goto(stage.at("/runs", tag=script))
        await check("tbody")
        await page.goto(stage.at("/run", script))
        await check("[role=alert]")
        await page.goto(stage.at("/run", script, "r"))
        await check("#rows")
        for event in (2, 5, 6, 12):
            await page.keyboard.press("j")
            await expect(page.locator("#entry dd").last).to_have_text(str(event))
            await check("#entry")


async def test_bars_are_to_scale_and_thousands_are_reached_by_keyboard(page, stage):
    history = History()
    for number in range(8_000):
        history.attempt(
            f"step{number}", str(number), "Failed" if number == 5_000 else "Completed", None, 1, 3
        )
    history.add("WorkflowExecutionCompleted")
    stage.canned["long"] = history.events
    await page.goto(stage.at("/run", "long", "r"))
    await expect(page.locator("#count")).to_have_text("8,000")
    assert await rows(page).count() < 60
    queued, ran = await rows(page).first.evaluate(
        "row => [...row.querySelectorAll('i')].map(bar => parseFloat(bar.style.width))"
    )
    assert ran == pytest.approx(3 * queued, rel=0.01)
    await page.locator("#rows").press("End")
    await expect(page.locator("#entry h2")).to_have_text("step7999")
    await expect(rows(page).last).to_be_in_viewport()
    await page.get_by_label("Show").select_option("problems")
    await expect(rows(page)).to_have_text(["step5000failed"])
    await page.locator("#rows").press("/")
    await page.keyboard.type("zzz")
    await expect(page.get_by_text("No row matches.")).to_be_visible()


async def test_a_long_wait_does_not_squash_the_bars(page, stage):
    history = History()
    history.attempt("charge", "1", "Completed", ran=1)
    history.add("WorkflowExecutionSignaled", 3 * 86_400, signalName="Approve")
    history.attempt("ship", "2", "Completed", ran=100)
    history.add("WorkflowExecutionCompleted")
    stage.canned["slow"] = history.events
    await page.goto(stage.at("/run", "slow", "r"))
    await expect(page.locator("#ticks .break")).to_have_text("3d")
    charge, ship = await page.evaluate(
        "[...document.querySelectorAll('.track .ran')].map(bar => parseFloat(bar.style.width))"
    )
    assert ship > 80 and ship == pytest.approx(100 * charge, rel=0.01)


async def test_the_richest_recordings_draw(page, stage, recordings):
    kinds = {path: {event["eventType"] for event in load_history(path)} for path in recordings}
    for path in sorted(recordings, key=lambda path: len(kinds[path]))[-3:]:
        events = stage.canned[path.stem] = load_history(path)
        await page.goto(stage.at("/run", path.stem, "r"))
        await expect(page.locator("#count")).to_have_text(str(len(Timeline.read(events).entries)))
        await expect(page.locator(".track i").first).to_be_attached()
