"""What the schedules cover, and how a failing one is reported."""

import asyncio
import itertools
import os
import random
import threading

import pytest

import swfkit
from swfkit import activity, workflow
from swfkit.codecs import Encrypt
from swfkit.testing.explore import ExplorationError, explore

app = swfkit.App(domain="test")
add = swfkit.Signal[int]("Add")
ask = swfkit.Request[int, int]("Ask")


@app.resource
def effects():
    yield []


@app.activity(retry=swfkit.Retry(attempts=2))
async def step(n: int) -> int:
    effects.get().append(n)
    return n


@app.activity
def threaded(n: int) -> int:
    effects.get().append(n)
    return n


@app.activity(max_concurrent=1, start_to_close=600)
async def nap(n: int) -> int:
    await asyncio.gather(activity.sleep(1), activity.sleep(n))
    return n


@app.workflow
async def child(n: int) -> int:
    return n


@app.activity_stub
async def elsewhere(n: int) -> int: ...


@app.workflow_stub
async def foreign_child(n: int) -> int: ...


@app.lambda_stub()
async def function(n: int) -> int: ...


def run(body, invariant=lambda outcome: None, codecs=(), **options):
    """Explore `body`, with no cancel request or fault unless they are asked for."""
    whole = swfkit.App(domain="test", codecs=codecs)
    whole.include(app)

    @whole.workflow(lambda_role="arn:aws:iam::1:role/r")
    async def main(*, again: int) -> object:
        return await body(again)

    options = {"cancel": False, "faults": 0, "schedules": 35, **options}
    return explore(whole, main, kwargs={"again": 0}, invariant=invariant, **options)


def seen(body, look=lambda outcome: outcome.result, **options):
    found = set()
    run(body, lambda outcome: found.add(str(look(outcome))), **options)
    return found


def failure(*args, **options):
    with pytest.raises(ExplorationError) as caught:
        run(*args, **options)
    return caught.value


def test_an_activity_a_child_and_a_timer_finish_in_every_order():
    async def race(_):
        return [await each for each in asyncio.as_completed([threaded(1), child(2), asyncio.sleep(1, 3)])]

    assert seen(race, schedules=150) == {str(list(order)) for order in itertools.permutations([1, 2, 3])}


def test_a_signal_arrives_at_every_point():
    async def counts(_):
        points = [add.drain()]
        for n in range(3):
            await step(n)
            points.append(add.drain())
        return points.index([1]) if [1] in points else "too late"

    assert seen(counts, signals=[(add, 1)], schedules=60) == {"0", "1", "2", "3", "too late"}


def test_a_cancel_request_arrives_at_every_point():
    async def steps(_):
        for n in range(2):
            await step(n)

    found = seen(steps, lambda outcome: (outcome.status, outcome.executed), cancel=True)
    assert found == {
        *(str(("CANCELED", ["step"] * count)) for count in range(3)),
        str(("COMPLETED", ["step"] * 2)),
    }


async def once(_):
    try:
        return await step(1)
    except swfkit.ActivityError as error:
        return "timed out" if "TimeoutError" in str(error) else "failed"


def test_an_activity_fails_times_out_and_runs_twice_unless_it_is_reliable():
    def look(outcome):
        return outcome.result, len(effects.get())

    expected = {(1, 1), (1, 2), ("failed", 0), ("timed out", 2)}
    assert seen(once, look, faults=1) == set(map(str, expected))
    assert seen(once, look, faults=1, reliable=[step]) == {str((1, 1))}


def test_a_local_activity_runs_again_when_its_worker_dies():
    found = failure(
        lambda _: step.options(local=True)(1), lambda _: effects.get() == [1], faults=1, reliable=[step]
    )
    assert found.turns == ["main decides, but its worker dies before it responds"]


def test_eviction_reveals_state_that_lives_outside_the_run():
    numbers = itertools.count()

    async def impure(_):
        await step(next(numbers))

    found = failure(impure)
    assert "evicted after every decision" in str(found)
    assert isinstance(found.__cause__, swfkit.NondeterminismError)


def test_requests_are_answered_once_across_continue_as_new_and_codecs():
    async def totals(total):
        request = await ask.receive()
        request.reply(total := total + await step(request.value))
        if total < 3:
            workflow.continue_as_new(again=total)

    def answered(outcome):
        assert outcome.answers[:2] == [1, 3]
        assert all(isinstance(late, swfkit.RequestRejectedError) for late in outcome.answers[2:])
        lengths.add(len(outcome.answers))

    lengths, codecs = set(), [Encrypt({"k": os.urandom(32)})]
    run(totals, answered, codecs, signals=[(ask, 1), (ask, 2), (ask, 3)], faults=1, reliable=[step])
    assert lengths == {2, 3}


def test_activities_that_sleep_and_queue_let_time_pass():
    assert seen(lambda _: asyncio.gather(nap(5), nap(9)), schedules=8) == {"[5, 9]"}


def test_a_timer_that_keeps_overtaking_an_activity_does_not_starve_it():
    async def polls(_):
        work = step.start(1)
        while not work.done():
            await asyncio.wait([work], timeout=1)
        return work.result()

    assert seen(polls, max_steps=300, schedules=60) == {"1"}


def test_stubs_children_and_lambda_functions_take_fakes():
    async def calls(_):
        return await asyncio.gather(elsewhere(1), foreign_child(2), function(3), child(4), step(5))

    fakes = dict.fromkeys([elsewhere, foreign_child, function, child, step], lambda n: -n)
    assert seen(calls, fakes=fakes, schedules=8) == {"[-1, -2, -3, -4, -5]"}


@pytest.mark.parametrize("stub", [elsewhere, foreign_child, function])
def test_a_stub_without_a_fake_is_named(stub):
    with pytest.raises(ExplorationError, match=f"^.*{stub.name}.* in fakes="):
        run(lambda _: stub(1))


def test_each_schedule_gets_fresh_resources():
    assert seen(once, lambda _: effects.get(), resources={effects: lambda: [0]}, schedules=5) == {"[0, 1]"}


def test_a_failure_is_shrunk_to_the_turns_that_matter():
    async def busy(_):
        await asyncio.gather(*map(step, range(3)))

    def few_repeats(outcome):
        return not (effects.get().count(1) > 1 and effects.get().count(2) > 1)

    found = failure(busy, few_repeats, faults=3, schedules=500)
    assert len(found.turns) == 2
    assert failure(busy, few_repeats, faults=3, seed=found.seed).turns == found.turns


def test_the_same_seed_gives_the_same_search():
    def search(seed):
        histories = []
        run(
            once,
            lambda outcome: histories.append([e["eventType"] for e in outcome.events]),
            faults=2,
            seed=seed,
        )
        return histories

    assert search(1) == search(1) != search(2)


async def buggy(_):
    await step(1)
    return 1 / (2 - len(add.drain()))


async def leaks(_):
    return random.random()


async def waits(_):
    await add.receive()


async def ticks(_):
    while True:
        await asyncio.sleep(60)


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        (buggy, {"signals": [(add, 1), (add, 2)]}, r"ZeroDivisionError.*STALLED.*in buggy"),
        (leaks, {}, r"calls random.random\(\) \(.*test_schedules.py"),
        (waits, {}, r"can never progress.*await add.receive\(\)"),
        (ticks, {"max_steps": 30}, r"still open after 30 steps"),
    ],
)
def test_a_run_that_cannot_end_fails_with_its_line(body, options, message):
    with pytest.raises(ExplorationError, match=f"(?s){message}"):
        run(body, **options)


async def blocks(_):
    while True:
        threading.Event().wait(0.01)


@pytest.mark.parametrize(
    ("body", "message"), [(blocks, "in blocks"), (lambda _: elsewhere(1), "Running: elsewhere")]
)
def test_a_step_that_hangs_is_cut_off(body, message):
    run(once, schedules=1)  # The first loads SWF's model.
    with pytest.raises(ExplorationError, match=f"(?s)more than 0.5 s of real time.*{message}"):
        run(body, fakes={elsewhere: lambda n: asyncio.sleep(3600)}, deadline=0.5)
    for thread in [thread for thread in threading.enumerate() if thread.name == "swfkit-explore"]:
        thread.join(10)
        assert not thread.is_alive()


def test_state_that_outlives_a_schedule_is_pointed_out():
    calls = itertools.count()
    assert "It went differently" in str(failure(once, lambda _: next(calls) != 3))


async def test_it_runs_in_an_async_test_with_an_async_invariant():
    async def invariant(outcome):
        pytest.fail(f"got {outcome.result}")

    assert "got 1" in str(failure(once, invariant))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signals": [add]}, "takes pairs"),
        ({"signals": [(add, "one")]}, "the signal Add"),
        ({"resources": {effects: []}}, "give a function"),
        ({"reliable": ["step"]}, "reliable takes functions"),
        ({"fakes": {step: lambda: 1}}, "must take its arguments"),
        ({"schedules": 0}, "1 or more"),
        ({"seed": "0-3"}, "Copy it whole"),
        ({"seed": "0-3:abcdef"}, "not possible with this code"),
    ],
)
def test_bad_arguments_are_refused_with_the_fix(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(once, **options)
