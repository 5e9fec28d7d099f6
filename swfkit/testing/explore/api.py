"""`explore`, and its report."""

import dataclasses
import linecache
import traceback
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from structlog.testing import capture_logs

from swfkit import replayer
from swfkit.definitions.app import App
from swfkit.definitions.functions import Activity, Workflow
from swfkit.definitions.resources import Resource
from swfkit.definitions.signals import Request, Signal
from swfkit.payloads.codecs import Codecs, open_codecs
from swfkit.testing.explore.scenario import Message, Outcome, Scenario
from swfkit.testing.explore.schedules import Course, Schedule
from swfkit.testing.explore.search import Search, shrink
from swfkit.testing.explore.stage import Stage, StuckError
from swfkit.testing.explore.world import EndlessError, NoProgressError, World
from swfkit.timeline.text import printable, render

R = TypeVar("R")

_LAST_STEPS = 80
_LAST_RUNS = 10
_LAST_LINES = 100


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

    def __init__(self, report: str, course: Course) -> None:
        super().__init__(printable(report))
        self.seed = course.schedule.seed
        """Give it to `explore` to run this schedule alone."""
        self.turns = [text for text, turn in course.steps if turn]
        """Where the schedule leaves the usual course."""


def explore(
    app: App,
    workflow: Workflow[..., R],
    /,
    *args: Any,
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
    """Run `workflow(*args)` under many schedules, and call `invariant` at the end of each.

    Raises `ExplorationError` for the smallest schedule in which the invariant raises or returns something
    false other than None, a run stalls, or the workflow cannot end.

    `signals` are pairs of a signal and a value. Each may arrive at any point, as may a cancel request.
    A schedule has up to `faults` failures, timeouts and crashes, none of them in a `reliable` activity.
    The app's resources are opened anew for each; `resources` gives a function that makes one instead.
    A number as `seed` chooses the search, and a seed from a report runs that schedule alone.
    `deadline` is the real seconds that one step may take; under a debugger, pass None.
    """
    __tracebackhide__ = True
    if not isinstance(workflow, Workflow):
        raise TypeError(f"Expected a function decorated with @app.workflow, not {workflow!r}.")
    if schedules < 1 or max_steps < 1 or faults < 0:
        raise ValueError("schedules and max_steps must be 1 or more, and faults 0 or more.")
    workflow.converter.encode_input(args, {})
    for message in signals:
        if not (
            isinstance(message, tuple) and len(message) == 2 and isinstance(message[0], Signal | Request)
        ):
            raise TypeError(f"signals takes pairs such as (cancel_order, value), not {message!r}.")
        message[0].encode(message[1], "")
    for resource, make in (resources or {}).items():
        if not callable(make):
            raise TypeError(f"Each schedule needs a fresh {resource!r}, so give a function that makes one.")
    replaced = {(each.name, each.version): fake for each, fake in (fakes or {}).items()}
    scenario = Scenario(
        app=app,
        workflow=workflow,
        args=args,
        invariant=invariant,
        signals=signals,
        cancel=cancel,
        faults=faults,
        reliable=frozenset(activity.name for activity in reliable),
        implementation=lambda a: replaced.get((a.name, a.version), None if a.stub else a.fn),
        resources=resources or {},
        max_steps=max_steps,
    )
    only = Schedule.parse(seed) if isinstance(seed, str) else seed
    with capture_logs() as logs:
        explorer = _Explorer(scenario, logs)
        try:
            outcome = explorer.stage.run(explorer.explore(only, schedules), deadline)
        except StuckError as error:
            outcome = explorer.stuck(str(error), deadline)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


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
            if not course.steps:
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
            lines += await _timelines(world)
        else:
            lines += [
                "",
                "It went differently when it was run again. Something outlives a schedule, or depends on "
                "real time or chance: keep the state of activities and fakes in resources.",
            ]
        lines += ["", f'To run it alone, pass seed="{course.schedule.seed}".']
        report = ExplorationError("\n".join(lines), course)
        report.__cause__ = None if isinstance(error, NoProgressError | EndlessError) else error
        return report

    def stuck(self, where: str, deadline: float | None) -> Exception:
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


async def _timelines(world: World) -> list[str]:
    lines = []
    for view in world.swf.runs()[-_LAST_RUNS:]:
        run = world.client.run(view.workflow_id, run_id=view.run_id)
        head, *rest = render(await run.describe()).split("\n")
        lines += ["", head, *["  ..."] * (len(rest) > _LAST_LINES), *rest[-_LAST_LINES:]]
        if view.is_open and isinstance(world.course.error, NoProgressError | EndlessError):
            for name, frames in (await replayer.stack(world.client, run)).stacks:
                for file, line, _ in frames[-1:]:
                    lines.append(f"  {name} waits at {file}:{line}: {linecache.getline(file, line).strip()}")
    return lines
