"""Which schedules to try, and how to make a failing one smaller."""

import dataclasses
import itertools
from collections.abc import Awaitable, Callable, Iterator
from random import Random
from typing import TypeAlias

from swfkit.testing.explore.schedules import Course, Kind, Schedule, Turn, code

Run: TypeAlias = Callable[[Course], Awaitable[Course]]

_SINGLES_SHARE = 2 / 3
_EVICTING_SHARE = 1 / 8
_KIND_SHARES: dict[Kind, float] = {"order": 0.5, "delay": 0.5, "signal": 0.7, "cancel": 0.2, "fault": 0.6}
"""How many random schedules use each kind of turn. With all kinds in all, most would be cancelled early."""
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
        singles.sort(key=lambda branch: branch[1] not in ("signal", "cancel"))
        self.untried_turns = len(singles)
        yield Course(Schedule(evicting=True))
        for step, _, text in singles[: int(self._budget * _SINGLES_SHARE)]:
            self.untried_turns -= 1
            yield Course(_branch(usual, step, text))
        while True:
            rate = random.choice((2, 4, 8, 16)) / len(usual.steps)
            if self._parents and random.random() < 1 / 2:
                schedule, rate = self._offshoot(), random.choice((0, 0, rate))
            else:
                schedule = Schedule(ids=random.randrange(1, 10_000))
            evicting = random.random() < _EVICTING_SHARE
            kinds = [kind for kind, share in _KIND_SHARES.items() if random.random() < share]
            yield Course(
                dataclasses.replace(schedule, evicting=evicting), random, rate, kinds or ["order", "delay"]
            )

    def _offshoot(self) -> Schedule:
        """An earlier schedule with one more turn, most often soon after its last: races are close calls."""
        random = self._random
        parent = min(random.choices(self._parents, k=2), key=lambda course: len(course.schedule.turns))
        kind = random.choice(sorted({branch[1] for branch in parent.branches}))
        branches = [branch for branch in parent.branches if branch[1] == kind]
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
    # A turn may serve only to make two others possible in their order.
    for dropped in range(len(turns)):
        rest = turns[:dropped] + turns[dropped + 1 :]
        for at, (first, second) in enumerate(itertools.pairwise(rest)):
            swapped = Turn(first.step, second.move), first
            yield dataclasses.replace(schedule, turns=(*rest[:at], *swapped, *rest[at + 2 :]))
