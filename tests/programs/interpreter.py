"""A workflow that interprets a program given as JSON, and returns what each of its awaits got.

Inputs collide on purpose and every result is unique, so a result that reaches the wrong await shows.
"""

import asyncio

import swfkit
from swfkit import workflow

app = swfkit.App(domain="programs", task_list="all")
poke = swfkit.Signal[str]("poke")


@app.activity(retry=swfkit.Retry(attempts=2))
async def step(value: int) -> str: ...


@app.workflow
async def program(node: list) -> list:
    try:
        return await evaluate(node)
    except asyncio.CancelledError:
        return ["cancelled", await step(0)]


async def caught(awaitable):
    try:
        return await awaitable
    except (swfkit.FailureError, TimeoutError) as error:
        return type(error).__name__


def spawn(nodes):
    return [asyncio.create_task(caught(evaluate(node))) for node in nodes]


async def evaluate(node):
    match node:
        case ["activity", value, mode]:
            return [await caught(step.options(cancellation=mode)(value))]
        case ["local", value]:
            return [await caught(step.options(local=True)(value))]
        case ["sleep", seconds]:
            await asyncio.sleep(seconds)
            return [workflow.now().timestamp()]
        case ["receive"]:
            return [await caught(asyncio.wait_for(poke.receive(), 20))]
        case ["drain"]:
            return poke.drain()
        case ["random"]:
            workflow.record_marker("drawn")
            return [workflow.random().randrange(1000), str(workflow.uuid4()), workflow.patched("p")]
        case ["cancel_on"]:
            handle = step.start(0).cancel_on(poke)
            await asyncio.wait([handle])
            return ["cancelled" if handle.cancelled() else await caught(handle)]
        case ["wait_for_handle", seconds]:
            return [await caught(asyncio.wait_for(step.start(0), seconds))]
        case ["handles", count]:
            done, _ = await asyncio.wait([step.start(0) for _ in range(count)])
            return [await caught(handle) for handle in done]
        case ["sequence", nodes]:
            return [await evaluate(each) for each in nodes]
        case ["gather", nodes]:
            return await asyncio.gather(*map(evaluate, nodes))
        case ["group", nodes]:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(evaluate(each)) for each in nodes]
            return [task.result() for task in tasks]
        case ["race", nodes]:
            done, pending = await asyncio.wait(spawn(nodes), return_when=asyncio.FIRST_COMPLETED)
            for task in pending:
                task.cancel()
            return [task.result() for task in done]
        case ["as_completed", nodes]:
            return [await each for each in asyncio.as_completed([evaluate(each) for each in nodes])]
        case ["semaphore", nodes]:
            semaphore = asyncio.Semaphore(2)

            async def limited(each):
                async with semaphore:
                    return await evaluate(each)

            return await asyncio.gather(*map(limited, nodes))
        case ["leftover", nodes]:
            return await spawn(nodes)[0]
        case ["timeout", inner]:
            try:
                async with asyncio.timeout(5):
                    return await evaluate(inner)
            except TimeoutError:
                return ["timeout"]
        case ["wait_for", inner]:
            return [await caught(asyncio.wait_for(evaluate(inner), 5))]
        case ["protect", inner]:
            return await workflow.protect(evaluate(inner))
        case ["child", inner]:
            return [await caught(program(inner))]
        case ["saga", inner]:
            return [await caught(with_saga(inner))]
    raise ValueError(node)


async def with_saga(inner):
    async with workflow.Saga() as saga:
        first = await saga.step(step.start(1), undo=lambda _: step(0))
        return [first, await evaluate(inner), await step(1)]
