"""The moves that are possible at one step."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from swfkit.testing.explore.schedules import Move


class Board:
    """Collects each step's moves, and remembers who is delayed and how many faults are left."""

    def __init__(self, faults: int) -> None:
        self.faults = faults
        self.delayed: dict[object, int] = {}
        """Who is delayed, and how often time has passed since."""
        self._names: dict[tuple[str, object], str] = {}
        self._counts: Counter[str] = Counter()
        self.clear()

    def clear(self) -> None:
        """Begin a step."""
        self.ready: list[Move] = []
        self.late: list[Move] = []
        """The moves of those who are delayed."""
        self.waited = 0
        self.others: list[Move] = []
        """Those that are never the usual one."""

    def name(self, name: str, identity: object) -> str:
        """`name`, with a number for the second and later things that have it."""
        if (key := (name, identity)) not in self._names:
            self._counts[name] += 1
            self._names[key] = name if self._counts[name] == 1 else f"{name} #{self._counts[name]}"
        return self._names[key]

    def step(self, actor: object, text: str, make: Callable[[], object]) -> None:
        """Offer the next thing that an actor does in the usual course."""
        if actor in self.delayed:
            self.waited = max(self.waited, self.delayed[actor])
            self.late.append(Move("order", text, partial(self._release, actor, make)))
            return
        if not self.ready:
            self.others.append(Move("delay", f"delayed: {text}", partial(self.delay, actor)))
        self.ready.append(Move("order", text, make))

    def fault(self, text: str, make: Callable[[], object]) -> None:
        """Offer a fault. The caller has seen that `faults` are left."""
        self.others.append(Move("fault", text, partial(self._spend, make)))

    def delay(self, actor: object) -> None:
        """Let everything else go before an actor's next move."""
        self.delayed[actor] = 0

    def _release(self, actor: object, make: Callable[[], object]) -> object:
        del self.delayed[actor]
        return make()

    def _spend(self, make: Callable[[], object]) -> object:
        self.faults -= 1
        return make()
