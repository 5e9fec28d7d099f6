"""How many schedules `explore` gets through, in elapsed time."""

from benchmarks.report import Row, check
from benchmarks.waits import median_elapsed
from examples.order_processing.shop import app, process_order
from examples.order_processing.test_explore import CANCELLATION, ORDER, pays_only_for_what_ships
from swfkit.testing.explore import explore

TARGET = 200


def orders(quick):
    schedules = 100 if quick else 500

    def search():
        found = explore(
            app,
            process_order,
            ORDER,
            invariant=pays_only_for_what_ships,
            signals=CANCELLATION,
            schedules=schedules,
        )
        check("Schedules that ran to their end", sum(found.statuses.values()), schedules)

    seconds = median_elapsed(search, 1 if quick else 5) / schedules
    yield Row(
        f"`explore`: {schedules} schedules of the order example",
        f"{1 / seconds:,.0f} a second",
        f"{TARGET} a second",
        seconds * TARGET <= 1,
        {"swfkit": seconds},
    )
