"""When a schedule is due."""

import dataclasses
import itertools
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from swfkit.definitions.options import check_choice

Overlap = Literal["skip", "queue", "replace", "allow"]
CatchUp = Literal["latest", "all", "none"]


@dataclasses.dataclass(frozen=True)
class Cron:
    """A five-field cron expression in a time zone.

    `overlap` is for a time that comes while the last run is open: skip it, queue one run, cancel the
    open run and replace it, or allow both. `catch_up` is for times that passed while no decider was
    running: run once for the latest, once for each, or not at all.
    """

    expression: str
    timezone: str = "UTC"
    overlap: Overlap = "skip"
    catch_up: CatchUp = "latest"

    def __post_init__(self) -> None:
        if not isinstance(self.expression, str) or not isinstance(self.timezone, str):
            raise TypeError('Cron takes two strings, as in Cron("0 2 * * *", "Europe/Paris").')
        check_choice("overlap", self.overlap, Overlap)
        check_choice("catch_up", self.catch_up, CatchUp)
        try:
            if ZoneInfo(self.timezone).key == "localtime":
                raise ValueError("Each worker would read it as its own zone.")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(
                f"Unknown time zone {self.timezone!r}. Use a name such as Europe/Paris. If it is one, "
                "install the tzdata package."
            ) from None
        try:
            if len(self.expression.split()) != 5:
                raise CronSimError("it needs five fields: minute, hour, day, month and weekday")
            if next(self.after(datetime(2000, 1, 1, tzinfo=UTC)), None) is None:
                raise CronSimError("no date matches it")
        except CronSimError as error:
            raise ValueError(f"The cron expression {self.expression!r} is not valid: {error}.") from None

    def after(self, moment: datetime) -> Iterator[datetime]:
        """The due times after `moment`, in UTC.

        A fixed time that daylight saving skips is due when the clock jumps; a repeated one, once.
        """
        for local in CronSim(self.expression, moment.astimezone(ZoneInfo(self.timezone))):
            # From inside a repeated hour, the search can return that hour's first pass.
            if (time := local.astimezone(UTC)) > moment:
                yield time

    def between(self, since: datetime, until: datetime, most: int) -> list[datetime]:
        """The last `most` due times after `since` and up to `until`."""
        # Going through a year of minutes would take longer than a decision task has.
        span = timedelta(minutes=most)
        while True:
            start = max(since, until - span)
            times = list(itertools.takewhile(lambda time: time <= until, self.after(start)))
            if len(times) >= most or start == since:
                return times[-most:]
            span *= 2
