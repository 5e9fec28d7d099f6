"""A schedule is the few turns at which a run leaves its usual course."""

import dataclasses
import re
import zlib
from collections import deque
from collections.abc import Callable, Collection, Sequence
from random import Random
from typing import Literal, NamedTuple, Self, TypeAlias

Kind: TypeAlias = Literal["order", "delay", "signal", "cancel", "fault"]

_MOST_TURNS = 24
"""Turns without end could hold one actor back for ever, and so make a right workflow look endless."""
_SEED = re.compile(r"(\d+)(e?)((?:-\d+:[0-9a-f]{6})*)")


class Move(NamedTuple):
    """Something that can happen next. No two that are possible at once have the same text."""

    kind: Kind
    text: str
    make: Callable[[], object]
    """May return something to await."""


def code(text: str) -> int:
    """What stands for a move in a seed."""
    return zlib.crc32(text.encode(errors="replace")) & 0xFFFFFF


class Turn(NamedTuple):
    """Make a move at this step, or as soon after it as it is possible."""

    step: int
    move: int


@dataclasses.dataclass(frozen=True)
class Schedule:
    """All that decides how a run goes."""

    turns: tuple[Turn, ...] = ()
    ids: int = 0
    """Seeds the run ids, and through them `workflow.random()` and the jitter of retries."""
    evicting: bool = False
    """The run is dropped from memory after every decision."""

    @property
    def seed(self) -> str:
        """The schedule as text."""
        turns = "".join(f"-{step}:{move:06x}" for step, move in self.turns)
        return f"{self.ids}{'e' * self.evicting}{turns}"

    @classmethod
    def parse(cls, seed: str) -> Self:
        """Undo `seed`."""
        if not (match := _SEED.fullmatch(seed)):
            raise ValueError(f"{seed!r} is not the seed of a schedule. Copy it whole from the report.")
        turns = (turn.split(":") for turn in match[3].split("-")[1:])
        return cls(
            tuple(Turn(int(step), int(move, 16)) for step, move in turns), int(match[1]), bool(match[2])
        )


class Course:
    """Steers one run by a schedule, and records what else it could have done.

    Given a generator, it takes further turns of some `kinds` at random once the schedule's own are used up.
    """

    def __init__(
        self, schedule: Schedule, random: Random | None = None, rate: float = 0, kinds: Collection[Kind] = ()
    ) -> None:
        self._planned, self._random, self._rate, self._kinds = schedule, random, rate, kinds
        self.ahead = deque(schedule.turns)
        self._taken: list[Turn] = []
        self.steps: list[tuple[str, bool]] = []
        """The text of each move made, and whether it was a turn."""
        self.branches: list[tuple[int, Kind, str]] = []
        """The moves that were passed over since the last turn."""
        self.error: BaseException | None = None

    @property
    def schedule(self) -> Schedule:
        """The schedule as it came out."""
        return dataclasses.replace(self._planned, turns=tuple(self._taken))

    def choose(self, usual: Move, others: Sequence[Move]) -> Move:
        """The next move."""
        step, turn = len(self.steps), None
        if self.ahead:
            if self.ahead[0].step <= step:
                turn = next((m for m in (usual, *others) if code(m.text) == self.ahead[0].move), None)
                if turn:
                    self.ahead.popleft()
        elif self._random and len(self._taken) < _MOST_TURNS and self._random.random() < self._rate:
            turn = self._draw(self._random, others)
        if turn is None or turn is usual:
            self.branches += [(step, move.kind, move.text) for move in others]
            self.steps.append((usual.text, False))
            return usual
        self._taken.append(Turn(step, code(turn.text)))
        self.branches.clear()
        self.steps.append((turn.text, True))
        return turn

    def _draw(self, random: Random, moves: Sequence[Move]) -> Move | None:
        """By kind first, or a wide fan-out's many orders would crowd out the one signal."""
        groups = [group for kind in self._kinds if (group := [move for move in moves if move.kind == kind])]
        return random.choice(random.choice(groups)) if groups else None
