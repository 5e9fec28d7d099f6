"""Temporal's workflows: alone in a file with their imports passed through, as its manual advises."""

from datetime import timedelta

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from benchmarks.peers.temporal_activities import step


async def chain(execute, count):
    n = 0
    for _ in range(count):
        n = await execute(step, n, start_to_close_timeout=timedelta(hours=1))
    return n


@workflow.defn(name="steps")
class Steps:
    @workflow.run
    async def run(self, count: int) -> int:
        return await chain(workflow.execute_activity, count)


@workflow.defn(name="local_steps")
class LocalSteps:
    @workflow.run
    async def run(self, count: int) -> int:
        return await chain(workflow.execute_local_activity, count)


@workflow.defn(name="parked")
class Parked:
    value = None

    @workflow.signal
    def number(self, value: int) -> None:
        self.value = value

    @workflow.run
    async def run(self, count: int) -> tuple[int, bool]:
        replayed = workflow.unsafe.is_replaying()
        n = await chain(workflow.execute_activity, count)
        await workflow.wait_condition(lambda: self.value is not None)
        return n + self.value, replayed
