"""Which schedules to try, and how to make a failing one smaller."""

import dataclasses
import itertools
from collections.abc import Awaitable, Callable, Iterator
from random import Random
from typing import TypeAlias

from swfkit.testing.explore.schedules import Course, Schedule, Turn, code

Run: TypeAlias = Callable[[Course], Awaitable[Course]]

_SINGLES_SHARE = 2 / 3
_EVICTING_SHARE = 1 / 8
_PARENTS = 200
_SHRINK_RUNS = 2_000
_SHRINK_STEPS = 200_000
_SHIFTS = (*range(17), 24, 32, 64)


def _branch(course: Course, step: int, text: str) -> Schedule:
    schedule = course.schedule
    return dataclasses.replace(schedule, turns=(*schedule.turns, Turn(step, code(text))))


class Search:
    """The usual course, then each single turn from it, then random mixtures."""

    def __init__(self, run: Run, seed: int, budget: int) -> None:
        self._run, self._random, self._budget = run, Random(seed), budget
        self._parents: list[Course] = []
        self.tried = 0
        self.distinct: set[Schedule] = set()
        self.untried_turns = 0

    async def first_failure(self) -> Course | None:
        """Try schedules until one fails or the budget is spent."""
        for course in itertools.islice(self._courses(), self._budget):
            await self._run(course)
            self.tried += 1
            self.distinct.add(course.schedule)
            if course.error:
                return course
            if course.branches:
                if len(self._parents) == _PARENTS:
                    del self._parents[self._random.randrange(_PARENTS)]
                self._parents.append(course)
        return None

    def _courses(self) -> Iterator[Course]:
        random = self._random
        yield (usual := Course(Schedule()))
        singles = random.sample(usual.branches, len(usual.branches))
        singles.sort(key=lambda branch: branch[1] != "message")
        self.untried_turns = len(singles)
        yield Course(Schedule(evicting=True))
        for step, _, text in singles[: int(self._budget * _SINGLES_SHARE)]:
            self.untried_turns -= 1
            yield Course(_branch(usual, step, text))
        while True:
            rate = random.choice((1, 2, 4, 12)) / len(usual.steps)
            if self._parents and random.random() < 2 / 3:
                schedule, rate = self._offshoot(), random.choice((0, 0, rate))
            else:
                schedule = Schedule(ids=random.randrange(1, 10_000))
            evicting = random.random() < _EVICTING_SHARE
            yield Course(dataclasses.replace(schedule, evicting=evicting), random, rate)

    def _offshoot(self) -> Schedule:
        """An earlier schedule with one more turn, most often soon after its last: races are close calls."""
        random = self._random
        parent = min(random.choices(self._parents, k=2), key=lambda course: len(course.schedule.turns))
        kind = random.choice(parent.branches)[1] if random.random() < 0.5 else "message"
        branches = [branch for branch in parent.branches if branch[1] == kind] or parent.branches
        step, _, text = branches[int(random.random() ** 2 * len(branches))]
        return _branch(parent, step, text)


async def shrink(run: Run, failing: Course) -> Course:
    """The smallest schedule found that fails with the same type of error: fewest turns, then fewest steps."""
    tried, steps = {failing.schedule}, 0
    candidates = _smaller(failing.schedule)
    while len(tried) < _SHRINK_RUNS and steps < _SHRINK_STEPS and (schedule := next(candidates, None)):
        if schedule not in tried:
            tried.add(schedule)
            course = await run(Course(schedule))
            steps += len(course.steps)
            if type(course.error) is type(failing.error) and _size(course) < _size(failing):
                failing, candidates = course, _smaller(course.schedule)
    return failing


def _size(course: Course) -> tuple[object, ...]:
    schedule = course.schedule
    return len(schedule.turns), schedule.evicting, bool(schedule.ids), len(course.steps), schedule.turns


def _smaller(schedule: Schedule) -> Iterator[Schedule]:
    turns = schedule.turns
    yield dataclasses.replace(schedule, evicting=False)
    yield dataclasses.replace(schedule, ids=0)
    # Leaving turns out makes the run shorter, so those that follow may have to come earlier.
    for shifts in (_SHIFTS[:2], _SHIFTS[2:]):
        for dropped in sorted({len(turns), len(turns) // 2, 2, 1, 0}, reverse=True):
            for start, shift in itertools.product(range(len(turns) - dropped + 1), shifts):
                later = (Turn(max(0, step - shift), move) for step, move in turns[start + dropped :])
                yield dataclasses.replace(schedule, turns=(*turns[:start], *later))
