"""Time, randomness, logging and facts about the run."""

from datetime import UTC, datetime
from random import Random
from typing import TYPE_CHECKING, Any, cast
from uuid import UUID

from swfkit.workflow.runtime import Info, runtime

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger


def info() -> Info:
    """Facts about the current run."""
    return runtime("info()").info()


def now() -> datetime:
    """When the current decision task started, in UTC. It stands still until the next one."""
    return datetime.fromtimestamp(runtime("now()").now(), UTC)


def random() -> Random:
    """The calling task's generator. It is seeded from the run id, so keep it away from secrets."""
    return runtime("random()").random()


def uuid4() -> UUID:
    """A new UUID that is the same on every replay. Like `random`, it is no secret."""
    return runtime("uuid4()").uuid4()


class _Logger:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(runtime("logger").logger(), name)


logger = cast("FilteringBoundLogger", _Logger())
"""A structlog logger bound to the run. It is silent during replay."""
