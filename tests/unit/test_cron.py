import itertools
from datetime import UTC, datetime, timedelta

import pytest

from swfkit.schedules import Cron


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        (("",), ValueError, "five fields"),
        (("@daily",), ValueError, "five fields"),
        (("0 0 2 * * *",), ValueError, "five fields"),
        (("61 * * * *",), ValueError, "Bad minute"),
        (("*/0 * * * *",), ValueError, "Bad minute"),
        (("0 0 30 2 *",), ValueError, "Bad day-of-month"),
        (("0 0 * * funday",), ValueError, "Bad day-of-week"),
        (("0 0 */31 2 1#5",), ValueError, "no date matches"),
        *(
            (("0 2 * * *", zone), ValueError, "Unknown time zone")
            for zone in ("Paris", "Europe", "", "+01:00")
        ),
        (("0 2 * * *", "localtime"), ValueError, "Unknown time zone"),
        (("0 2 * * *", UTC), TypeError, "two strings"),
        ((None,), TypeError, "two strings"),
        (("0 2 * * *", "UTC", "cancel"), ValueError, "overlap must be one of"),
        (("0 2 * * *", "UTC", "skip", True), ValueError, "catch_up must be one of"),
    ],
)
def test_a_mistake_is_named(args, error, message):
    with pytest.raises(error, match=message):
        Cron(*args)


CHANGES = [
    ("Europe/Paris", "2027-03-28T01:00Z"),
    ("Europe/Paris", "2027-10-31T01:00Z"),
    ("America/Santiago", "2025-09-07T04:00Z"),  # Midnight is skipped.
    ("America/Santiago", "2025-04-06T03:00Z"),
    ("Australia/Lord_Howe", "2025-10-04T15:30Z"),  # By half an hour.
    ("Australia/Lord_Howe", "2025-04-05T15:00Z"),
]


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@pytest.mark.parametrize("expression", ["*/20 * * * *", "0 * * * *", "15,45 0-3 * * *", "0 0,2,3,23 * * *"])
def test_the_times_around_a_clock_change_do_not_depend_on_when_one_looks(zone, change, expression):
    cron, start = Cron(expression, zone), datetime.fromisoformat(change) - timedelta(hours=3)
    times = list(itertools.islice(cron.after(start), 30))
    assert times == sorted(set(times))
    for step in range(72):
        moment = start + timedelta(minutes=5 * step)
        assert next(cron.after(moment)) == next(time for time in times if time > moment), moment
        assert cron.between(start, moment, 3) == [time for time in times if time <= moment][-3:], moment
