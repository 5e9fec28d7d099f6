"""`explore`, and its report."""

import dataclasses
import functools
import traceback
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from structlog.testing import capture_logs

from swfkit.definitions.app import App
from swfkit.definitions.functions import Activity, Workflow
from swfkit.definitions.resources import Resource
from swfkit.payloads.codecs import Codecs, open_codecs
from swfkit.testing.explore.outcome import Message, Outcome
from swfkit.testing.explore.scenario import Scenario
from swfkit.testing.explore.schedules import Course, Schedule
from swfkit.testing.explore.search import Search, shrink
from swfkit.testing.explore.stage import Stage
from swfkit.testing.explore.world import EndlessError, NoProgressError, World
from swfkit.testing.fakes import Fakes, check_fake, copy_of, is_lambda
from swfkit.testing.isolation import isolation
from swfkit.testing.reports import report
from swfkit.timeline.text import printable

R = TypeVar("R")

_LAST_STEPS = 80


@dataclasses.dataclass(frozen=True)
class Exploration:
    """What a search that found nothing has covered."""

    schedules: int
    distinct: int
    """How many of them differed."""
    untried_turns: int
    """Single departures from the usual course that did not fit in the budget. At 0, all were tried."""
    statuses: Mapping[str, int]
    """How many schedules ended in each status."""


class ExplorationError(AssertionError):
    """A schedule fails. The message is the report, and `__cause__` is the error."""

    def __init__(self, message: str, course: Course) -> None:
        super().__init__(printable(message))
        self.seed = course.schedule.seed
        """Give it to `explore` to run this schedule alone."""
        self.turns = [text for text, turn in course.steps if turn]
        """Where the schedule leaves the usual course."""


def explore(
    app: App,
    workflow: Workflow[..., R],
    /,
    *args: Any,
    kwargs: Mapping[str, Any] | None = None,
    invariant: Callable[[Outcome[R]], object],
    signals: Sequence[Message] = (),
    cancel: bool = True,
    faults: int = 2,
    reliable: Collection[Activity[..., Any]] = (),
    fakes: Mapping[Any, Callable[..., Any]] | None = None,
    resources: Mapping[Resource[Any], Callable[[], Any]] | None = None,
    schedules: int = 500,
    seed: int | str = 0,
    max_steps: int = 5_000,
    deadline: float | None = 10,
) -> Exploration:
    """Run `workflow(*args, **kwargs)` under many schedules, and call `invariant` at the end of each.

    Raises `ExplorationError` for the smallest schedule in which the invariant raises or returns something
    false other than None, a run stalls, or the workflow cannot end.

    `signals` are pairs of a signal and a value. Each may arrive at any point, as may a cancel request.
    A schedule has up to `faults` failures, timeouts and crashes, none of them in a `reliable` activity.
    The app's resources are opened anew for each; `resources` gives a function that makes one instead.
    A number as `seed` chooses the search, and a seed from a report runs that schedule alone.
    `deadline` is the real seconds that one step may take; under a debugger, pass None.
    """
    __tracebackhide__ = True
    if schedules < 1 or max_steps < 1 or faults < 0:
        raise ValueError("schedules and max_steps must be 1 or more, and faults 0 or more.")
    if not all(isinstance(each, Activity) for each in reliable):
        raise TypeError(f"reliable takes functions decorated with @app.activity, not {reliable!r}.")
    faked = Fakes()
    for definition, function in (fakes or {}).items():
        check_fake(definition, function)
        faked.add(definition, function)
    scenario = Scenario(
        app=_with_fakes(app, faked),
        workflow=workflow,
        args=args,
        kwargs=kwargs or {},
        invariant=invariant,
        signals=signals,
        cancel=cancel,
        faults=faults,
        reliable=frozenset(activity.name for activity in reliable),
        fakes=faked,
        resources=resources or {},
        max_steps=max_steps,
    )
    only = Schedule.parse(seed) if isinstance(seed, str) else seed
    with isolation(), capture_logs() as logs:
        explorer = _Explorer(scenario, logs)
        stuck = functools.partial(explorer.stuck, deadline)
        outcome = explorer.stage.run(explorer.explore(only, schedules), deadline, stuck)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _with_fakes(app: App, fakes: Fakes) -> App:
    """A copy of `app` that implements the faked types, even those that it does not declare."""
    app = copy_of(app)
    for faked in fakes.definitions():
        if not is_lambda(faked):
            fakes.install(app, faked, undeclared=True)
    return app


class _Explorer:
    def __init__(self, scenario: Scenario, logs: list[Any]) -> None:
        self._scenario, self._logs = scenario, logs
        self.stage = Stage()
        self._registrations: list[Any] = []
        self._statuses: Counter[str] = Counter()
        self._codecs: Codecs
        self._world: World | None = None

    async def explore(self, seed: int | Schedule, budget: int) -> Exploration | Exception:
        async with open_codecs(self._scenario.app.codecs) as self._codecs:
            if isinstance(seed, Schedule):
                course = await self._run(Course(seed))
                if course.error:
                    return await self._report(course, "The schedule fails")
                if course.ahead:
                    return ValueError(
                        f"The schedule {seed.seed} is not possible with this code. Search anew."
                    )
                return Exploration(1, 1, 0, dict(self._statuses))
            search = Search(self._run, seed, budget)
            if failing := await search.first_failure():
                heading = f"Schedule {search.tried:,} fails. The smallest one found that does"
                return await self._report(await shrink(self._run, failing), heading)
            return Exploration(search.tried, len(search.distinct), search.untried_turns, dict(self._statuses))

    async def _run(self, course: Course) -> Course:
        self._logs.clear()
        self._world = world = World(self._scenario, self._codecs, self.stage, course, self._registrations)
        try:
            await world.play()
            self._statuses[world.root.close_status or ""] += 1
        except BaseException as error:  # pytest.fail() and pytest.raises() do not raise an Exception.
            if not course.steps or self.stage.abandoned:
                raise
            course.error = error
        finally:
            await world.aclose()
        return course

    async def _report(self, course: Course, heading: str) -> ExplorationError:
        again = await self._run(Course(course.schedule))
        error, world = course.error, self._world
        assert error is not None and world is not None
        lines = [_headline(error), "", f"{heading}:", *_steps(course)]
        if type(again.error) is type(error) and again.steps == course.steps:
            apps = [(self._scenario.app, self._codecs)]
            lines += ["", await report(world.swf.runs(), apps, world.swf.clock())]
        else:
            lines += [
                "",
                "It went differently when it was run again. Something outlives a schedule, or depends on "
                "real time or chance: keep the state of activities and fakes in resources.",
            ]
        lines += ["", f'To run it alone, pass seed="{course.schedule.seed}".']
        failure = ExplorationError("\n".join(lines), course)
        failure.__cause__ = None if isinstance(error, NoProgressError | EndlessError) else error
        return failure

    def stuck(self, deadline: float | None, where: str) -> Exception:
        problem = f"One step took more than {deadline:g} s of real time."
        if self._world is None:
            return TimeoutError(f"{problem} The app's codecs did not open.")
        course = self._world.course
        if where:
            problem += f" It was at:\n{where}"
        elif names := sorted({attempt.name for attempt in self._world.activities.executor.attempts}):
            problem += f" Running: {', '.join(names)}. Wait with activity.sleep(), or use a fake."
        lines = [problem, "", "The schedule:", *_steps(course), "", f'Its seed is "{course.schedule.seed}".']
        return ExplorationError("\n".join(lines), course)


def _headline(error: BaseException) -> str:
    if isinstance(error, NoProgressError | EndlessError):
        return str(error)
    return "".join(traceback.format_exception_only(error)).strip()


def _steps(course: Course) -> list[str]:
    """Every turn, and the last of the usual moves."""
    first = len(course.steps) - _LAST_STEPS
    lines = [
        f"  {'>' if turn else ' '} {number:>3}  {text}"
        for number, (text, turn) in enumerate(course.steps, 1)
        if turn or number > first
    ]
    return ["  (the run is evicted after every decision)"] * course.schedule.evicting + lines
