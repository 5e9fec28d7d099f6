from temporalio import activity


@activity.defn
async def step(n: int) -> int:
    return n + 1
