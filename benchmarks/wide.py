"""Each feature through each interface at three sizes, in CPU per unit, so that a quadratic stands out."""

import base64
import os
import random
from unittest import mock

import botocore.session

from benchmarks import processes, workloads
from benchmarks.interfaces import INTERFACES, Job
from benchmarks.report import Row, duration

LINEAR = 2
"""How much a unit may cost at the largest size, in units of the middle one. A quadratic gives ten."""


def _rows(feature, unit, small, large, job, quick, app="app", interfaces=INTERFACES):
    sizes = (small, large // 10) if quick else (small, large // 10, large)
    for name, interface in interfaces.items():
        with interface(app) as measure:
            measure(job(small))
            totals = {size: measure(job(size)) for size in sizes}
        costs = {party: {size: totals[size][party] / size for size in sizes} for party in totals[small]}
        growth = max(cost[sizes[-1]] / cost[sizes[-2]] for cost in costs.values())
        measured = "; ".join(
            f"{party} {' / '.join(map(duration, cost.values()))}" for party, cost in costs.items()
        )
        work = f"{feature}, {name}: CPU per {unit} at {' / '.join(f'{size:,}' for size in sizes)}"
        yield Row(work, measured, f"Linear: within {LINEAR}x", growth <= LINEAR, costs)


def _counting(workflow):
    return lambda count: Job(workflow, {"count": count}, count)


def fan_out(quick):
    return _rows("Fan-out", "activity", 10, 3_000, _counting(workloads.fan_out), quick)


def children(quick):
    return _rows("Children", "child", 10, 2_000, _counting(workloads.children), quick)


def timers(quick):
    return _rows("Timers", "timer", 10, 3_000, _counting(workloads.timers), quick)


def nesting(quick):
    return _rows("Nested tasks", "level", 10, 5_000, _counting(workloads.nesting), quick)


def local_chain(quick):
    return _rows("Local activities in a row", "step", 10, 10_000, _counting(workloads.local_steps), quick)


def signals(quick):
    def job(count):
        return Job(workloads.signals, {"count": count}, count, signals=count)

    return _rows("Signals", "signal", 10, 5_000, job, quick)


def waiters(quick):
    def job(count):
        return Job(workloads.nap, {"count": count}, count, runs=count)

    # A thousand commands would be a thousand processes that share nothing.
    interfaces = {name: each for name, each in INTERFACES.items() if name != "command line"}
    return _rows("Waiting for results", "waiter", 10, 1_000, job, quick, interfaces=interfaces)


def payload(quick):
    def job(kilobytes):
        """New each time, so that no cache has it, and too random to compress."""
        text = base64.b64encode(random.randbytes(kilobytes * 750)).decode()
        return Job(workloads.payload, {"text": text}, text[::-1])

    with processes.moto() as s3, mock.patch.dict(os.environ, AWS_ENDPOINT_URL_S3=s3.url):
        botocore.session.get_session().create_client("s3").create_bucket(Bucket=workloads.BUCKET)
        yield from _rows("Payloads", "kB", 30, 20_000, job, quick, app="offloading")
