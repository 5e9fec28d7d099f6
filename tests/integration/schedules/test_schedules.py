import asyncio
from datetime import UTC, datetime, timedelta

import pytest

import swfkit
from swfkit import schedules, workflow
from swfkit.codecs import Encrypt
from swfkit.local import Behaviour
from swfkit.schedules import Cron

MINUTE, HOUR, DAY = 60, 3_600, 86_400
HOURLY = "0 * * * *"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def starting(text):
    return pytest.mark.swf(start=utc(text).timestamp())


pytestmark = starting("2027-01-01T00:30")

jobs = swfkit.App(domain="shop", task_list="jobs")


@jobs.workflow
async def job(minutes: int = 0, fails: bool = False) -> int:
    await asyncio.sleep(minutes * MINUTE)
    if fails:
        raise swfkit.ApplicationError("no")
    return minutes


@jobs.workflow(converter=swfkit.Text)
async def legacy(text: str) -> str:
    return text


def make_app(**options):
    app = swfkit.App(domain="shop", task_list="schedules", **options)
    app.include(schedules.app)
    return app


@pytest.fixture
def app():
    return make_app()


@pytest.fixture(params=[0, 10], ids=["replayed", "cached"])
async def client(swf, app, request):
    await swf.serve(jobs)
    return await swf.serve(app, max_cached_runs=request.param)


def started(swf, form="%H:%M"):
    """Each run's due time, from its id, and when it really started."""
    return [
        (
            f"{datetime.strptime(run.workflow_id[2:], '%Y%m%dT%H%MZ'):{form}}",
            f"{datetime.fromtimestamp(run.events[0]['eventTimestamp'], UTC):{form}}",
        )
        for run in swf.runs()
        if run.workflow_id.startswith("s-")
    ]


def on_time(*times):
    return [(time, time) for time in times]


async def status(client):
    [only] = [each async for each in schedules.list(client)]
    return only


async def outage(swf, app, seconds, meanwhile=None):
    """Only the schedule's own decider is down."""
    await swf.stop(*(worker for worker in swf.workers if worker.app.task_list == "schedules"))
    await swf.advance(seconds)
    if meanwhile:
        await meanwhile()
    await swf.serve(app)
    await swf.advance(10)


@pytest.mark.parametrize(
    ("target", "args", "result"), [(job, (), "0"), (job, (5,), "5"), (legacy, ("order 3553",), "order 3553")]
)
async def test_each_due_time_starts_the_workflow_with_its_arguments(swf, client, target, args, result):
    await schedules.create(client, "s", Cron(HOURLY), target, *args)
    await swf.advance(2 * HOUR)
    assert started(swf) == on_time("01:00", "02:00")
    assert await client.run("s-20270101T0200Z").result() == result
    assert await status(client) == schedules.Status(
        "s", Cron(HOURLY), target.name, next=utc("2027-01-01T03:00"), last=utc("2027-01-01T02:00")
    )


@pytest.mark.parametrize(
    ("expression", "days", "expected"),
    [
        pytest.param("30 2 * * *", 3, "27 01:30,28 01:00,29 00:30", marks=starting("2027-03-27")),
        pytest.param("30 2 * * *", 3, "30 00:30,31 00:30,01 01:30", marks=starting("2027-10-30")),
        pytest.param("30 * * * *", 1 / 8, "28 00:30,28 01:30,28 02:30", marks=starting("2027-03-28")),
        pytest.param("30 * * * *", 1 / 8, "31 00:30,31 01:30,31 02:30", marks=starting("2027-10-31")),
    ],
    ids=["a skipped time", "a repeated time", "hourly in spring", "hourly in autumn"],
)
async def test_daylight_saving(swf, client, expression, days, expected):
    await schedules.create(client, "s", Cron(expression, "Europe/Paris"), job)
    await swf.advance(days * DAY)
    assert started(swf, "%d %H:%M") == on_time(*expected.split(","))


@pytest.mark.parametrize(
    ("overlap", "runs", "statuses"),
    [
        ("skip", on_time("01:00", "04:00"), ["COMPLETED", None]),
        ("queue", [("01:00", "01:00"), ("03:00", "03:20")], ["COMPLETED", None]),
        ("replace", on_time("01:00", "02:00", "03:00", "04:00"), ["CANCELED"] * 3 + [None]),
        ("allow", on_time("01:00", "02:00", "03:00", "04:00"), ["COMPLETED"] * 2 + [None] * 2),
    ],
)
async def test_overlap(swf, client, overlap, runs, statuses):
    await schedules.create(client, "s", Cron(HOURLY, overlap=overlap), job, 140)
    await swf.advance(4 * HOUR)
    assert started(swf) == runs
    assert [run.close_status for run in swf.runs()[1:]] == statuses
    assert (await status(client)).next == utc("2027-01-01T05:00")


async def test_the_next_time_moves_on_while_a_long_run_is_open(swf, client):
    await schedules.create(client, "s", Cron(HOURLY), job, 600)
    await swf.advance(4 * HOUR)
    now = await status(client)
    assert (now.next, now.overrun) == (utc("2027-01-01T05:00"), "s-20270101T0100Z")


@pytest.mark.parametrize("overlap", ["skip", "queue", "replace", "allow"])
@pytest.mark.parametrize(
    ("catch_up", "made_up"), [("latest", ["04:00"]), ("all", ["02:00", "03:00", "04:00"]), ("none", [])]
)
@pytest.mark.parametrize("minutes", [0, 40], ids=["between runs", "a run ends in it"])
async def test_catch_up_after_an_outage(swf, app, overlap, catch_up, made_up, minutes):
    async def brief(minutes: int = 0, fails: bool = False) -> int:
        await asyncio.sleep(minutes * MINUTE * workflow.info().workflow_id.endswith("0100Z"))
        return 0

    await swf.serve(jobs, fakes={job: brief})
    client = await swf.serve(app)
    await schedules.create(client, "s", Cron(HOURLY, overlap=overlap, catch_up=catch_up), job, minutes)
    await swf.advance(HOUR)
    await outage(swf, app, 3 * HOUR)
    await swf.advance(HOUR)
    assert started(swf) == [*on_time("01:00"), *((due, "04:30") for due in made_up), *on_time("05:00")]


async def test_an_outage_that_begins_as_a_run_starts_is_not_taken_for_an_overlap(swf, app):
    await swf.serve(jobs)
    client = await swf.serve(app)
    await schedules.create(client, "s", Cron(HOURLY), job)
    swf.local.behaviour = Behaviour(delivery_seconds=5)
    await swf.advance(30 * MINUTE + 1)
    await outage(swf, app, 2.5 * HOUR)
    assert started(swf) == [("01:00", "01:00"), ("03:00", "03:30")]


@pytest.mark.parametrize("overlap", ["skip", "allow"])
async def test_a_run_that_fails_does_not_stop_the_schedule(swf, client, overlap):
    await schedules.create(client, "s", Cron(HOURLY, overlap=overlap), job, fails=True)
    await swf.advance(2 * HOUR)
    assert [run.close_status for run in swf.runs()] == [None, "FAILED", "FAILED"]


async def test_a_run_that_cannot_start_is_reported_until_one_does(swf, client):
    await schedules.create(client, "s", Cron(HOURLY), job)
    await client.deprecate(job)
    await swf.advance(HOUR)
    now = await status(client)
    assert (now.last, now.error) == (None, "WORKFLOW_TYPE_DEPRECATED")
    await client.undeprecate(job)
    await swf.advance(HOUR)
    now = await status(client)
    assert (now.last, now.error) == (utc("2027-01-01T02:00"), None)


@pytest.mark.parametrize("overlap", ["skip", "queue", "replace", "allow"])
@pytest.mark.parametrize("minutes", [0, 200])
async def test_times_that_pass_in_a_pause_are_never_made_up(swf, client, overlap, minutes):
    await schedules.create(client, "s", Cron(HOURLY, overlap=overlap, catch_up="all"), job, minutes)
    await swf.advance(HOUR)
    await schedules.pause(client, "s")
    await swf.advance(3 * HOUR)
    now = await status(client)
    assert (now.paused, now.next) == (True, None)
    await schedules.unpause(client, "s")
    await swf.advance(HOUR)
    assert started(swf) == on_time("01:00", "05:00")
    assert swf.runs()[1].close_status == "COMPLETED"


async def test_a_pause_during_an_outage_spares_the_run_that_would_be_replaced(swf, app, client):
    await schedules.create(client, "s", Cron(HOURLY, overlap="replace"), job, 300)
    await swf.advance(HOUR)
    await outage(swf, app, HOUR, lambda: schedules.pause(client, "s"))
    await swf.advance(DAY)
    assert [run.close_status for run in swf.runs()] == [None, "COMPLETED"]


@starting("2028-02-28")
async def test_the_next_time_can_be_years_away(swf, client):
    await schedules.create(client, "s", Cron("0 0 29 2 *", overlap="replace"), job, 5)
    await swf.advance(40 * DAY)
    assert (started(swf), (await status(client)).next) == (on_time("00:00"), utc("2032-02-29"))


@pytest.mark.parametrize("days", [1, 40])
async def test_a_pause_during_an_outage_wins_over_the_missed_times(swf, app, client, days):
    await schedules.create(client, "s", Cron(HOURLY, catch_up="all"), job)
    await swf.settle()
    await outage(swf, app, days * DAY, lambda: schedules.pause(client, "s"))
    assert (started(swf), (await status(client)).paused) == ([], True)


async def test_a_schedule_outlives_swfs_limit_of_a_year(swf, client):
    await schedules.create(client, "s", Cron("0 0 1 * *"), job, 60)
    for _ in range(2):
        await swf.advance(220 * DAY)
    months = [f"27-{month:02}-01" for month in range(2, 13)] + ["28-01-01", "28-02-01", "28-03-01"]
    assert started(swf, "%y-%m-%d") == on_time(*months)
    await schedules.pause(client, "s")
    await swf.advance(70 * DAY)
    assert ((await status(client)).paused, len(started(swf))) == (True, len(months))


@pytest.mark.parametrize("overlap", ["skip", "allow"])
async def test_a_busy_schedule_continues_as_new_and_loses_no_time(swf, app, monkeypatch, overlap):
    monkeypatch.setattr("swfkit.protocol.limits.HISTORY_EVENTS_ADVISED", 100)
    swf.local.behaviour = Behaviour(history_limit=200)
    await swf.serve(jobs)
    client = await swf.serve(app)
    await schedules.create(client, "s", Cron("*/2 * * * *", overlap=overlap, catch_up="all"), job, 1)
    await swf.settle()
    await outage(swf, app, 20 * MINUTE + 5)
    await swf.advance(HOUR)
    assert sum(run.close_status == "CONTINUED_AS_NEW" for run in swf.runs()) > 2
    assert "TERMINATED" not in {run.close_status for run in swf.runs()}
    every = [f"{utc('2027-01-01T00:32') + timedelta(minutes=2 * n):%H:%M}" for n in range(40)]
    # While the ten that were missed run one by one, five more times come.
    assert [due for due, _ in started(swf)] == (every if overlap == "allow" else every[:10] + every[15:])


@pytest.mark.parametrize("overlap", ["skip", "queue", "replace"])
async def test_a_run_of_months_costs_a_schedule_of_minutes_nothing(swf, app, overlap):
    async def stubborn(minutes: int = 0, fails: bool = False) -> int:
        return await workflow.protect(job.fn(minutes))

    await swf.serve(jobs, fakes={job: stubborn})
    client = await swf.serve(app)
    await schedules.create(client, "s", Cron("* * * * *", overlap=overlap), job, 300 * 24 * 60)
    await swf.advance(301 * DAY)
    assert [due for due, _ in started(swf, "%m-%d")] == ["01-01", "10-28"]
    assert len(swf.runs()[0].events) < 60


@pytest.mark.parametrize("overlap", ["skip", "allow"])
async def test_deleting_needs_no_worker_and_spares_the_open_run(swf, app, client, overlap):
    await schedules.create(client, "s", Cron(HOURLY, overlap=overlap), job, 50)
    await swf.advance(HOUR)
    await outage(swf, app, 1, lambda: schedules.delete(client, "s"))
    await swf.advance(DAY)
    assert [run.close_status for run in swf.runs()] == ["TERMINATED", "COMPLETED"]
    assert [each async for each in schedules.list(client)] == []
    await schedules.create(client, "s", Cron(HOURLY), job)


async def test_a_schedule_is_listed_before_any_worker_has_seen_it(swf, app):
    client = await swf.connect(app)
    await schedules.create(client, "s", Cron(HOURLY), job)
    assert await status(client) == schedules.Status("s", Cron(HOURLY), "job", next=utc("2027-01-01T01:00"))


async def test_the_arguments_stay_encrypted(swf):
    app = make_app(codecs=[Encrypt({"k": bytes(32)})])

    @app.workflow
    async def echo(text: str) -> str:
        return text

    client = await swf.serve(app, max_cached_runs=0)
    await schedules.create(client, "s", Cron(HOURLY), echo, "s3cret")
    await swf.advance(HOUR)
    assert await client.run("s-20270101T0100Z", echo).result() == "s3cret"
    assert "s3cret" not in str([run.events for run in swf.runs()])


@pytest.mark.parametrize("change", [schedules.pause, schedules.unpause, schedules.delete])
async def test_only_a_schedule_can_be_changed(swf, app, change):
    client = await swf.connect(app)
    run = await client.start(job.options(id="order"))
    for wrong in ("order", "missing", ""):
        with pytest.raises(swfkit.UnknownRunError, match=f"There is no schedule '{wrong}'"):
            await change(client, wrong)
    assert len(swf.events(run)) == 2


async def test_a_mistake_is_refused_when_the_schedule_is_created(swf, app):
    client, hourly = await swf.connect(app), Cron(HOURLY)
    await schedules.create(client, "s", hourly, job)
    for error, message, args in [
        (swfkit.AlreadyStartedError, "Delete it first", (client, "s", hourly, job)),
        (swfkit.ConfigurationError, "app.include", (await swf.connect(jobs), "t", hourly, job)),
        (swfkit.PayloadError, "minutes", (client, "t", hourly, job, "five")),
        (ValueError, "schedule id", (client, "t" * 241, hourly, job)),
        (TypeError, "Cron", (client, "t", HOURLY, job)),
        (TypeError, "@app.workflow", (client, "t", hourly, job.fn)),
    ]:
        with pytest.raises(error, match=message):
            await schedules.create(*args)
    assert len(swf.runs()) == 1


@pytest.mark.parametrize("swf_behaviour", Behaviour.variants().values(), ids=Behaviour.variants())
async def test_a_schedule_keeps_time_under_every_behaviour_of_swf(swf, app):
    await swf.serve(jobs)
    client = await swf.serve(app)
    await schedules.create(client, "s", Cron("0 0 */20 * *", overlap="replace"), job, 15 * 24 * 60)
    await swf.advance(55 * DAY)
    assert started(swf, "%m-%d") == on_time("01-21", "02-01", "02-21")
    statuses = [run.close_status for run in swf.runs() if run.workflow_id != "s"]
    assert statuses == ["CANCELED", "COMPLETED", None]
