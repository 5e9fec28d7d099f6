import sys

import pytest

from swfkit.protocol.events import decision

CHANGES = ("Start", "Signal", "RequestCancel", "Terminate")


def one_line(done):
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert done.stderr.startswith("Error: ")
    return done.stderr


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        *(
            (f"{command} nope", 3, "has no run of 'nope'")
            for command in ("describe", "history", "result", "state", "resume", "cancel")
        ),
        ("describe open --run-id r", 3, "has no run r of 'open'"),
        ("signal failed Note", 3, "'failed' is closed (FAILED)"),
        ("terminate failed", 3, "is closed"),
        ("resume failed", 3, "is closed"),
        ("result failed", 1, "failed failed: ApplicationError: no funds"),
        ("start order --id open", 4, "already has an open run"),
        ("result stalled", 5, "is stalled by KeyError"),
        ("result stalled --through-stalls --timeout 5m", 6, "did not close within 300 s"),
        ("request open Quote --timeout 1", 6, "did not answer"),
        ("list --domain nope", 7, "The domain 'nope' does not exist"),
        ("list --domain a/b", 7, "contains '/'"),
        ("start nope", 7, "'nope' version '1' is not registered"),
        ("result secret", 7, "needs the codec 'vault'"),
        ("list --app nope:app", 7, "There is no module 'nope'"),
        ("list --app shop.py", 7, "is not module:name"),
        ("list --app tests.integration.client.shop:other", 7, "Use tests.integration.client.shop:app"),
        ("deprecate nope 1", 8, "Unknown type"),
    ],
)
def test_an_error_is_one_line_and_an_exit_code(rig, invoke, line, code, message):
    for name in ("open", "failed", "stalled", "secret"):
        rig.start(name)
    rig.decide("failed", decision("FailWorkflowExecution", reason="no\nfunds"))
    rig.stall("stalled")
    rig.complete("secret", "swfkit1:vault:AAAA")
    done = invoke(line)
    assert message in one_line(done)
    assert done.exit_code == code


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("""start order '{"order": ' APP""", "not valid JSON: Expecting value: line 1 column 11"),
        ("""start order '{"order": '""", "pass --raw"),
        ("""start order '{"order": {"number": "7"}}' APP""", "at `$.order.number`"),
        ("""start order '{"order": {"number": 7}, "expres": true}' APP""", "expres"),
        (
            """start order '{"order": {"number": 7, "lines": [{"sku": "a", "cuont": 9}]}}' APP""",
            "`$.order.lines[].cuont`",
        ),
        ("""start order '{"order": {"number": 7, "number": 8}}' APP""", "'number' is given twice"),
        ("start order APP", "missing required field `order`"),
        ("start ordr APP", "It has: elsewhere, legacy, order"),
        ("start order --version 2 APP", "It has: 1"),
        ("start order --id a:b", "contains ':'"),
        ("start order --child-policy kill", "must be one of"),
        ("start order --attach", "--attach needs"),
        ("start order x --file x", "not both"),
        ("start order --file /no/such/file", "Cannot read /no/such/file"),
        ("start order -", "not UTF-8"),
        ("signal o Nte hi APP", "It has: Add, Finish, Note, Wrap"),
        ("signal o Add pen APP", "got `str`"),
        ("signal o Add {pen APP", "not valid JSON"),
        ("""signal o Wrap '{"layrs": 2}' APP""", "`$.layrs`"),
        ("signal o Note --signal-id 7", "needs --app"),
        ("request o Quote 5 APP", "Expected `object`"),
        ("cancel", "Give a workflow id, a filter"),
        ("cancel ''", "workflow id '' must be"),
        ("terminate o --tag eu", "does not go with filters"),
        ("terminate o --dry-run", "does not go with filters"),
        ("list --stalled --status failed", "A stalled run is open"),
        ("history", "Give a workflow id"),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(rig, invoke, line, message):
    rig.start("o")
    done = invoke(line, stdin="{}".encode("utf-16"))
    assert message in one_line(done)
    assert done.exit_code == 2
    assert not [operation for _, operation, _ in rig.sent if operation.startswith(CHANGES)]


@pytest.mark.parametrize(
    ("unset", "code", "message"),
    [
        ("SWFKIT_DOMAIN", 7, "No domain is given"),
        ("AWS_ACCESS_KEY_ID", 7, "No AWS credentials"),
        ("AWS_DEFAULT_REGION", 7, "No AWS region"),
        ("NOTHING", 8, "Check the endpoint"),
    ],
)
def test_missing_settings_are_named(invoke, monkeypatch, unset, code, message):
    monkeypatch.setenv("SWFKIT_DOMAIN", "shop")
    monkeypatch.delenv(unset, raising=False)
    done = invoke("describe o")
    assert message in one_line(done)
    assert done.exit_code == code


def test_an_app_that_fails_to_import_names_the_line(invoke, tmp_path, monkeypatch):
    (tmp_path / "broken_shop.py").write_text("import swfkit\napp = swfkit.App(domain='a:b')\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    assert "broken_shop.py:2: ValueError: The domain 'a:b'" in one_line(invoke("list --app broken_shop"))
