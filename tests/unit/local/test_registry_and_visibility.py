import pytest

from tests.unit.local.bench import ACTIVITY, EVER, MAIN, WORKFLOW, Bench, activity, complete, refused, started

DAY = 86_400


@pytest.mark.parametrize(("kind", "key"), [("Workflow", WORKFLOW), ("Activity", ACTIVITY)])
def test_the_life_of_a_type(kind, key):
    b, named = Bench(), {f"{kind.lower()}Type": key}

    def listed(status):
        return len(b.call(f"List{kind}Types", registrationStatus=status, name=key["name"])["typeInfos"])

    assert b.call(f"Describe{kind}Type", **named)["configuration"]["defaultTaskList"] == MAIN
    with refused("TypeNotDeprecatedFault"):
        b.call(f"Delete{kind}Type", **named)
    with refused("TypeAlreadyExistsFault"):
        b.call(f"Undeprecate{kind}Type", **named)
    b.call(f"Deprecate{kind}Type", **named)
    assert (listed("REGISTERED"), listed("DEPRECATED")) == (0, 1)
    with refused("TypeDeprecatedFault"):
        b.call(f"Deprecate{kind}Type", **named)
    with refused("TypeAlreadyExistsFault", f"{kind}Type=[name={key['name']}, version=1]"):
        b.call(f"Register{kind}Type", **key)
    b.call(f"Undeprecate{kind}Type", **named)
    b.call(f"Deprecate{kind}Type", **named)
    b.call(f"Delete{kind}Type", **named)
    with refused("UnknownResourceFault", "Unknown type"):
        b.call(f"Describe{kind}Type", **named)
    b.call(f"Register{kind}Type", **key)
    assert listed("REGISTERED") == 1


def test_a_deprecated_domain_starts_nothing_new_until_it_is_restored():
    b = started()
    b.call("DeprecateActivityType", activityType=ACTIVITY)
    b.call("DeprecateDomain", name="d")
    with refused("DomainDeprecatedFault"):
        b.call("DeprecateDomain", name="d")
    with refused("DomainAlreadyExistsFault"):
        b.call("RegisterDomain", name="d", workflowExecutionRetentionPeriodInDays="1")
    with refused("TypeDeprecatedFault"):
        b.start("x")
    with refused("UnknownResourceFault"):
        b.call("RegisterWorkflowType", name="new", version="1")
    b.decide(complete())
    assert b.call("ListDomains", registrationStatus="REGISTERED") == {"domainInfos": []}
    b.call("UndeprecateDomain", name="d")
    b.start("x")
    assert b.call("DescribeActivityType", activityType=ACTIVITY)["typeInfo"]["status"] == "DEPRECATED"


def pages(b, operation, member, **params):
    token = None
    while True:
        response = b.call(operation, nextPageToken=token, **params)
        yield from response[member]
        if not (token := response.get("nextPageToken")):
            return


def test_there_are_a_hundred_domains_at_most_listed_by_name():
    b = Bench(page_size=7)
    for n in range(99):
        b.call("RegisterDomain", name=f"x{n}", workflowExecutionRetentionPeriodInDays="90")
    with refused("LimitExceededFault"):
        b.call("RegisterDomain", name="y", workflowExecutionRetentionPeriodInDays="1")
    infos = pages(b, "ListDomains", "domainInfos", registrationStatus="REGISTERED", reverseOrder=True)
    assert [info["name"] for info in infos] == sorted(["d", *(f"x{n}" for n in range(99))], reverse=True)


def test_domain_tags():
    b = Bench()
    arn = b.call("DescribeDomain", name="d")["domainInfo"]["arn"]
    b.call("TagResource", resourceArn=arn, tags=[{"key": "a", "value": "1"}, {"key": "b"}])
    with refused("TooManyTagsFault"):
        b.call("TagResource", resourceArn=arn, tags=[{"key": str(n)} for n in range(49)])
    b.call("UntagResource", resourceArn=arn, tagKeys=["b", "absent"])
    assert b.call("ListTagsForResource", resourceArn=arn) == {"tags": [{"key": "a", "value": "1"}]}
    with refused("UnknownResourceFault"):
        b.call("ListTagsForResource", resourceArn="nonsense")


@pytest.fixture(scope="module")
def stored():
    """a to f start a second apart; then d, b and a close."""
    b = Bench(page_size=2)
    for name in "abcdef":
        b.start(name, tagList=["vowel", "vowel"] if name in "ae" else None)
        b.wait(1)
    b.decide(complete(), id="d")
    for name in "ba":
        b.wait(1)
        b.call("TerminateWorkflowExecution", workflowId=name)
    return b


ZERO = Bench().clock()


@pytest.mark.parametrize(
    ("state", "query", "expected"),
    [
        ("Open", {}, "fec"),
        ("Open", {"reverseOrder": True}, "cef"),
        ("Open", {"startTimeFilter": {"oldestDate": ZERO + 2, "latestDate": ZERO + 4}}, "ec"),
        ("Open", {"startTimeFilter": {"oldestDate": ZERO + 5, "latestDate": ZERO}}, ""),
        ("Open", {"tagFilter": {"tag": "vowel"}}, "e"),
        ("Open", {"executionFilter": {"workflowId": "a"}}, ""),
        ("Open", {"typeFilter": {"name": "flow"}}, "fec"),
        ("Open", {"typeFilter": {"name": "flow", "version": "2"}}, ""),
        ("Closed", {}, "dba"),
        ("Closed", {"startTimeFilter": None, "closeTimeFilter": EVER}, "abd"),
        ("Closed", {"closeStatusFilter": {"status": "TERMINATED"}}, "ba"),
        ("Closed", {"typeFilter": WORKFLOW}, "dba"),
        ("Closed", {"executionFilter": {"workflowId": "a"}}, "a"),
    ],
)
def test_lists_and_counts(stored, state, query, expected):
    query = {"startTimeFilter": EVER, **query}
    infos = pages(stored, f"List{state}WorkflowExecutions", "executionInfos", **query)
    assert "".join(info["execution"]["workflowId"] for info in infos) == expected
    assert stored.call(f"Count{state}WorkflowExecutions", **query)["count"] == len(expected)


@pytest.mark.parametrize(
    "query",
    [
        {},
        {"startTimeFilter": EVER, "closeTimeFilter": EVER},
        {"startTimeFilter": EVER, "tagFilter": {"tag": "t"}, "typeFilter": WORKFLOW},
    ],
)
def test_filters_that_exclude_each_other(stored, query):
    with refused("ValidationException"):
        stored.call("ListClosedWorkflowExecutions", **query)


def test_runs_that_come_and_go_between_pages_shift_nothing():
    b = Bench(page_size=2)
    for name in "abcde":
        b.start(name)
    seen = ""
    for info in pages(b, "ListOpenWorkflowExecutions", "executionInfos", startTimeFilter=EVER):
        seen += info["execution"]["workflowId"]
        b.call("TerminateWorkflowExecution", workflowId=seen[-1])
        b.start(f"new {seen}")
    assert seen == "edcba"


@pytest.mark.parametrize(("retention", "seconds"), [("2", 2 * DAY), ("0", 0), ("NONE", 0)])
def test_a_closed_run_expires(retention, seconds):
    b = started(retention=retention)
    b.decide(complete())
    if seconds:
        b.wait(seconds - 1)
        assert b.describe()["executionInfo"]["closeStatus"] == "COMPLETED"
        b.wait(1)
    with refused("UnknownResourceFault"):
        b.events()
    assert b.call("CountClosedWorkflowExecutions", startTimeFilter=EVER)["count"] == 0
    assert (b.swf.runs(), b.swf.next_deadline()) == ([], None)


def test_describe_shows_the_latest_execution_context():
    b = started()
    b.decide(activity(), executionContext="state")
    b.signal()
    b.decide()
    described = b.describe()
    assert described["latestExecutionContext"] == "state"
    assert described["latestActivityTaskTimestamp"] == b.clock()
    assert described["openCounts"]["openDecisionTasks"] == 0


@pytest.mark.parametrize("reverse", [False, True])
def test_history_pages(reverse):
    b = Bench(page_size=2)
    execution = {"workflowId": "w", "runId": b.start()}
    b.decide(complete())
    events = pages(b, "GetWorkflowExecutionHistory", "events", execution=execution, reverseOrder=reverse)
    assert list(events) == b.events()[:: -1 if reverse else 1]


def test_history_can_lag_until_it_is_read_again():
    b = Bench(history_lag=2)
    execution = {"workflowId": "w", "runId": b.start()}
    b.decide(complete())
    assert [len(b.call("GetWorkflowExecutionHistory", execution=execution)["events"]) for _ in "ab"] == [3, 5]


def test_lists_can_lag():
    b = started(listing_lag_seconds=5)
    b.wait(1)
    b.decide(complete())
    seen = []
    for seconds in (3, 1, 1):
        b.wait(seconds)
        seen += [
            [b.call(f"Count{s}WorkflowExecutions", startTimeFilter=EVER)["count"] for s in ("Open", "Closed")]
        ]
    assert seen == [[0, 0], [1, 0], [0, 1]]
