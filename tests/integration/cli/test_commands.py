import json

import pytest

import swfkit
from swfkit.payloads.envelopes import unseal
from swfkit.protocol import stored
from swfkit.protocol.events import decision
from swfkit.timeline import load_history
from tests.integration.client.rig import SIGNAL, START, marker, schedule

ORDER = '{"order": {"number": 7, "lines": [{"sku": "café", "count": 2}]}}'
NASTY = "\x1b]0;owned\x07\x9b2J\u202e[bold]"

exports = swfkit.App(domain="shop")


@exports.workflow
async def export(first: str = "a", last: str = "b", /, limit: int = None, *, dry: bool = False) -> None: ...  # noqa: RUF013


def started(rig):
    return rig.events("o", "WorkflowExecutionStarted")[0]


@pytest.mark.parametrize("source", ["inline", "file", "windows file", "stdin"])
def test_start_takes_input_from_anywhere(rig, invoke, tmp_path, source):
    file = tmp_path / "order.json"
    file.write_bytes(f"{ORDER}\r\n".encode("utf-8-sig" if source == "windows file" else "utf-8"))
    more = {"inline": [ORDER], "stdin": ["-"]}.get(source, ["--file", file])
    done = invoke("start order APP --id o --tag eu --tag vip --run-timeout 2h", *more, stdin=ORDER.encode())
    assert (done.exit_code, done.stdout) == (0, "o\n")
    assert json.loads(started(rig)["input"])["order"]["lines"] == [{"sku": "café", "count": 2}]
    assert (started(rig)["tagList"], started(rig)["executionStartToCloseTimeout"]) == (["eu", "vip"], "7200")


def test_start_without_an_app_sends_the_text_and_keeps_the_types_defaults(rig, invoke):
    done = invoke("start legacy 'order 3553' --id o --priority 2 --json")
    assert json.loads(done.stdout) == {"id": "o", "run_id": rig.run_ids("o")[0]}
    members = started(rig)
    assert (members["input"], members["taskList"], members["taskPriority"]) == (
        "order 3553",
        {"name": "orders"},
        "2",
    )
    assert invoke("start legacy '{broken' --raw").exit_code == 0


def test_start_can_attach_and_wait(rig, invoke):
    rig.start("o")
    assert (
        json.loads(invoke("start order APP --id o --attach --json", ORDER).stdout)["run_id"]
        == rig.run_ids("o")[0]
    )
    rig.lose(START, after_effect=True, meanwhile=lambda: rig.complete("p", '{"total":5}'))
    assert invoke("start order APP --id p --wait", ORDER).stdout == '{"total":5}\n'


@pytest.mark.parametrize(
    ("line", "sent"),
    [
        ("signal o CancelOrder 'order 3553'", "order 3553"),
        ("signal o Note 'order 3553' APP", '"order 3553"'),
        ("""signal o Add '{"sku": "pen", "count": 2}' APP""", '{"sku":"pen","count":2}'),
        ("""signal o Wrap '{"layers": 1}' APP""", "{}"),
        ("signal o Finish APP", "null"),
        ("signal o Undeclared '{oops' --raw APP", "{oops"),
    ],
)
def test_signal(rig, invoke, line, sent):
    rig.start("o")
    assert invoke(line).exit_code == 0
    assert [unseal(signal["input"])[1] for signal in rig.signals("o")] == [sent]


@pytest.mark.parametrize("app", ["", "APP"])
def test_request_prints_the_answer_and_state_what_was_published(rig, invoke, app):
    def answer():
        name = stored.REPLY_MARKER + unseal(rig.signals("o")[0]["input"])[0]
        rig.decide("o", marker(name, '{"result":{"total":3}}'), state='{"step":"packing"}')

    rig.start("o")
    rig.lose(SIGNAL, after_effect=True, meanwhile=answer)
    assert json.loads(invoke(f"request o Quote {app}", '{"sku": "pen"}').stdout) == {"total": 3}
    assert json.loads(invoke("state o").stdout) == {"step": "packing"}


def test_result_as_json_keeps_numbers_exact_and_reports_a_failure(rig, invoke):
    rig.start("o")
    rig.complete("o", '{"total": 0.10000000000000000001}')
    assert '"total": 0.10000000000000000001' in invoke("result o --json").stdout
    rig.start("p")
    rig.decide("p", decision("FailWorkflowExecution", reason="no funds"))
    done = invoke("result p --json")
    assert (done.exit_code, json.loads(done.stdout)["status"]) == (1, "FAILED")


def test_describe_says_why_an_order_is_stuck_and_resume_wakes_it(rig, invoke):
    rig.start("o", input=ORDER)
    rig.decide("o", schedule("ship"))
    assert "not stalled" in invoke("resume o").stderr
    rig.stall("o")
    rig.time.advance(300)
    text = invoke("describe o").stdout
    for expected in (
        "o: STALLED",
        "activity ship: queued on task list warehouse for 5m",
        'File "shop.py", line 41',
        "swfkit backlog warehouse",
        "swfkit resume o --domain shop",
    ):
        assert expected in text
    summary = json.loads(invoke("describe o --json").stdout)
    assert (summary["status"], summary["stall"]["failure"]["type"]) == ("OPEN", "KeyError")
    assert (summary["waiting"][0]["name"], summary["input"]) == ("ship", json.loads(ORDER))
    assert invoke("backlog APP").stdout.splitlines()[1:] == ["orders\t0\t0", "warehouse\t0\t1"]
    assert invoke("resume o").exit_code == 0
    assert [signal["signalName"] for signal in rig.signals("o")] == [stored.RESUME_SIGNAL]


def test_describe_warns_of_a_long_history(rig, invoke):
    rig.start("o")
    rig.decide("o", *(marker("m") for _ in range(5_000)))
    assert not invoke("describe o").stderr
    rig.decide("o", *(marker("m") for _ in range(5_000)))
    assert "has 10,008 events" in invoke("describe o").stderr


def test_history_can_be_saved_read_again_and_followed(rig, invoke, tmp_path):
    rig.start("o")
    rig.decide("o", schedule("ship"))
    first = rig.run_ids("o")[0]
    rig.continue_as_new("o")
    rig.complete("o")
    file = tmp_path / "o.json"
    file.write_text(invoke("history o --json --run-id", first).stdout)
    assert load_history(file) == rig.swf.history("shop", "o", first)
    assert invoke("history --file", file).stdout == invoke("history o --run-id", first).stdout
    kinds = [line.split()[2] for line in invoke("history o --follow --run-id", first).stdout.splitlines()]
    assert kinds == [
        event["eventType"] for r in rig.run_ids("o") for event in rig.swf.history("shop", "o", r)
    ]


def test_real_recordings_render(invoke, recordings):
    histories = [file for file in recordings if '"events"' in file.read_text()]
    assert histories
    for file in histories[:: len(histories) // 20]:
        assert invoke("history --file", file).stdout.count("\n") >= 1
        lines = invoke("history --events --file", file).stdout.splitlines()
        assert len(lines) == len(load_history(file))


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"{command} {form}"
            for command in ("describe o", "history o", "result o", "result p", "list")
            for form in ("", "--json")
        ),
        *("history o --events", "history o --follow", "state o", "describe p", "history p"),
    ],
)
def test_text_from_a_history_cannot_control_the_terminal(rig, invoke, line):
    rig.start("o", input=NASTY, tagList=[NASTY])
    rig.signal("o", NASTY)
    rig.complete("o", NASTY, state=json.dumps(NASTY))
    rig.start("p")
    rig.stall("p", NASTY)
    done = invoke(line)
    assert "owned" in done.output
    assert not set(done.output) & set("\x1b\x07\x9b\u202e")


@pytest.fixture
def three(rig):
    for name, tag in (("a", "eu"), ("b", "eu"), ("c", "us")):
        rig.time.advance(86_400)
        rig.start(name, tagList=[tag])
    rig.stall("a")


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ("", "cba"),
        ("--tag eu --status open", "ba"),
        ("--status timed_out", ""),
        ("--stalled", "a"),
        ("--limit 2", "cb"),
        ("--since 2023-11-16 --until 2023-11-17T01:00+01:00", "b"),
        ("--since 1h", ""),
    ],
)
def test_list(three, invoke, filters, expected):
    assert [run["id"] for run in json.loads(invoke(f"list --json {filters}").stdout)["runs"]] == list(
        expected
    )
    assert [line.split("\t")[0] for line in invoke(f"list {filters}").stdout.splitlines()[1:]] == list(
        expected
    )


@pytest.mark.parametrize(
    ("line", "stdin", "touched"),
    [
        ("cancel --tag eu", "y\n", "ab"),
        ("cancel --tag eu", "n\n", ""),
        ("cancel --tag eu", "", ""),
        ("cancel --tag '' --yes", "", ""),
        ("cancel --all --dry-run --yes", "", ""),
        ("cancel b", "", "b"),
        ("terminate --all --yes --reason cleanup", "", "abc"),
        ("terminate --stalled --yes", "", "a"),
        ("resume", "y\n", "a"),
    ],
)
def test_bulk_commands_ask_first_and_touch_only_what_matches(rig, three, invoke, line, stdin, touched):
    before = {name: len(rig.swf.history("shop", name)) for name in "abc"}
    done = invoke(line, stdin=stdin)
    assert "".join(name for name in before if len(rig.swf.history("shop", name)) > before[name]) == touched
    assert done.exit_code == (1 if line == "cancel --tag eu" and not touched else 0)


def test_a_bulk_command_counts_what_closed_or_failed_and_spares_a_newer_run(rig, three, invoke):
    def replace():
        rig.complete("c")
        rig.start("c")

    rig.lose("TerminateWorkflowExecution", after_effect=False, meanwhile=replace)
    assert "2 done, 1 already closed, 0 failed" in invoke("terminate --all --yes").stderr
    rig.behave(denied=frozenset({"RequestCancelWorkflowExecution"}))
    done = invoke("cancel --all --yes")
    assert (done.exit_code, done.stderr.startswith("Error: c: SWF refused")) == (8, True)


def test_register_deprecate_and_a_domain_that_replaces_the_apps(rig, invoke):
    assert "staging: workflow types 2, activity types 1" in invoke("register APP --domain staging").stderr
    assert invoke("deprecate order 1 --domain staging").exit_code == 0
    assert "is deprecated" in invoke("start order --domain staging").stderr
    assert invoke("start order").exit_code == 0
    assert invoke("undeprecate order 1 --domain staging").exit_code == 0
    assert invoke("start order --domain staging").exit_code == 0


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({}, {}),
        ({"limit": 3}, {"limit": 3}),
        ({"last": "z", "dry": True}, {"first": "a", "last": "z", "dry": True}),
    ],
)
def test_start_leaves_defaults_to_the_worker(rig, invoke, given, sent):
    assert invoke(f"start export --id o --app {__name__}:exports", json.dumps(given)).exit_code == 0
    assert json.loads(started(rig)["input"]) | {"$": None} == sent | {"$": None}


def test_terminate_can_replace_the_child_policy(rig, invoke):
    rig.start("o")
    assert "must be one of" in invoke("terminate o --child-policy kill").stderr
    assert invoke("terminate o --child-policy ABANDON").exit_code == 0
    assert rig.events("o", "WorkflowExecutionTerminated") == [{"childPolicy": "ABANDON"}]
