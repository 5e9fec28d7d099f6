import json

import pytest

import swfkit
from swfkit import schedules
from swfkit.payloads.envelopes import unseal
from swfkit.payloads.values import JsonType
from tests.integration.client import shop

app = swfkit.App(domain="shop", task_list="orders")
app.include(shop.app, schedules.app)

OURS = f"--app {__name__}:app"
ORDER = """order '{"order": {"number": 7}}'"""


def test_create_list_pause_unpause_and_delete(rig, invoke):
    options = "--timezone Europe/Paris --overlap queue --catch-up none"
    assert invoke(f"schedule create nightly '0 2 * * *' {ORDER} {options} {OURS}").stdout == "nightly\n"
    sent = json.loads(rig.events("nightly", "WorkflowExecutionStarted")[0]["input"])
    assert json.loads(sent["target"]["input"]) == {"order": {"number": 7, "lines": []}}
    [listed] = json.loads(invoke("schedule list --json").stdout)["schedules"]
    assert list(listed["cron"].values()) == ["0 2 * * *", "Europe/Paris", "queue", "none"]
    row = ["nightly", "order", "0 2 * * *", "Europe/Paris", "2023-11-15T01:00:00Z", "-", "-"]
    assert invoke("schedule list").stdout.splitlines()[1].split("\t") == row

    assert invoke("schedule pause nightly").stderr == "Paused nightly.\n"
    paused = schedules.Status("nightly", schedules.Cron("0 2 * * *"), "order", paused=True, error="DENIED")
    rig.decide("nightly", state=JsonType(schedules.Status, "state").encode(paused))
    assert invoke("schedule list").stdout.endswith("\tpaused\t-\tcould not start: DENIED\n")
    assert invoke("schedule unpause nightly").stderr == "Unpaused nightly.\n"
    assert [unseal(signal["input"])[1] for signal in rig.signals("nightly")] == ["true", "false"]

    assert invoke("schedule delete nightly").stderr == "Deleted nightly.\n"
    assert json.loads(invoke("schedule list --json").stdout) == {"schedules": []}
    assert invoke("schedule delete nightly").exit_code == 3


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        (f"create s '0 2 * *' {ORDER} {OURS}", 2, "needs five fields"),
        (f"create s '0 2 * * *' {ORDER} --timezone Paris {OURS}", 2, "Unknown time zone 'Paris'"),
        (f"create s '0 2 * * *' {ORDER} --overlap never {OURS}", 2, "overlap must be one of"),
        (f"create s '0 2 * * *' order {OURS}", 2, "missing required field `order`"),
        (f"create s '0 2 * * *' ordr {OURS}", 2, "has no workflow 'ordr'"),
        (f"create a/b '0 2 * * *' {ORDER} {OURS}", 2, "contains '/'"),
        (f"create s '0 2 * * *' {ORDER}", 2, "needs --app"),
        (f"create s '0 2 * * *' {ORDER} APP", 7, "app.include"),
        (f"create o '0 2 * * *' {ORDER} {OURS}", 4, "has the id 'o'"),
        ("pause o", 3, "There is no schedule 'o'"),
        ("delete o", 3, "There is no schedule 'o'"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(rig, invoke, line, code, message):
    rig.start("o")
    done = invoke(f"schedule {line}")
    assert (done.exit_code, done.stderr.count("\n"), message in done.stderr) == (code, 1, True), done.stderr
    assert [len(run.events) for run in rig.swf.runs()] == [2]
