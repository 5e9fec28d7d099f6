"""How long a run of 25,000 events takes to open, on the page and in `history`: `python benchmarks/page.py`.

The time runs from navigation until Chromium has painted the bars. The page's server starts with an
empty cache each time, and fetches the history through aiobotocore from a local SWF on loopback.
Against Amazon SWF, add the round trips for 25 pages.
"""

import asyncio
import json
import os
import shutil
import statistics
import subprocess
import sys
import time

from playwright.async_api import async_playwright

import swfkit
from swfkit import local, ui
from swfkit.protocol import limits
from swfkit.protocol.events import decision

REPEATS = 5
TARGET_SECONDS = 2
BATCH = 100
FLAGS = (
    "--disable-background-networking --disable-component-update --disable-sync --no-first-run --disable-quic"
)
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"

app = swfkit.App(domain="bench")


@app.activity
async def pack(parcel: int, address: str) -> str:
    return address


@app.workflow
async def order() -> None:
    """Only its type is needed: `fill` answers the tasks."""


def fill(swf):
    """Run batches of activities, and then send signals, until the history is full."""

    def count():
        return len(swf.history("bench", "long"))

    parcel = 0
    while count() + 3 * BATCH + 10 < limits.HISTORY_EVENTS:
        batch = [
            decision(
                "ScheduleActivityTask",
                activityType={"name": "pack", "version": "1"},
                activityId=f"pack-0-{number}",
                input=json.dumps({"parcel": number, "address": "1 Long Street " * 10, "$": {}}),
            )
            for number in range(parcel, parcel + BATCH)
        ]
        parcel += BATCH
        token = swf.take(swf.pending_tasks("decision")[0])["taskToken"]
        swf.call("RespondDecisionTaskCompleted", {"taskToken": token, "decisions": batch})
        for task in swf.pending_tasks("activity"):
            result = {"taskToken": swf.take(task)["taskToken"], "result": json.dumps("label " * 20)}
            swf.call("RespondActivityTaskCompleted", result)
    while count() < limits.HISTORY_EVENTS - 1:
        swf.call("SignalWorkflowExecution", {"domain": "bench", "workflowId": "long", "signalName": "Note"})
    swf.call("TerminateWorkflowExecution", {"domain": "bench", "workflowId": "long"})
    return count()


async def main():
    chromium = shutil.which("chromium") or sys.exit("This benchmark needs chromium on PATH.")
    os.environ.update(
        AWS_ACCESS_KEY_ID="local", AWS_SECRET_ACCESS_KEY="local", AWS_EC2_METADATA_DISABLED="true"
    )
    swf, times = local.LocalSWF(behaviour=local.Behaviour(decision_rates={})), []
    async with (
        local.serve(swf) as endpoint,
        swfkit.connect(app, endpoint_url=endpoint, region="us-east-1") as client,
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=chromium, args=FLAGS.split()) as browser,
    ):
        await client.register()
        await client.start(order.options(id="long"))
        events = fill(swf)
        for _ in range(REPEATS):
            async with ui.serve(client) as url, await browser.new_page() as page:
                began = time.perf_counter()
                await page.goto(f"{url}/run?domain=bench&id=long")
                await page.wait_for_function("() => document.querySelector('.track i')")
                await page.evaluate(PAINTED)
                times.append(time.perf_counter() - began)
                rows = await page.locator("#count").text_content()
        command = [sys.executable, "-m", "swfkit", "history", "long", "--domain", "bench"]
        settings = {**os.environ, "AWS_ENDPOINT_URL": endpoint, "AWS_DEFAULT_REGION": "us-east-1"}
        printing = []
        for _ in range(REPEATS):
            began = time.perf_counter()
            await asyncio.to_thread(subprocess.run, command, env=settings, capture_output=True, check=True)
            printing.append(time.perf_counter() - began)
    print(f"swfkit history: median {statistics.median(printing):.2f} s, worst {max(printing):.2f} s")
    print(
        f"{events:,} events, {rows} rows: median {statistics.median(times):.2f} s, worst {max(times):.2f} s"
    )
    if max(times + printing) > TARGET_SECONDS:
        sys.exit(f"Slower than the target of {TARGET_SECONDS} s.")


if __name__ == "__main__":
    asyncio.run(main())
