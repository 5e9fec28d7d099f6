"""Lambda tasks, which call the functions that a test has registered."""

import asyncio
import inspect
import json
from collections.abc import Awaitable
from functools import partial

from swfkit.local.batch import Batch, pick
from swfkit.local.decision_tasks import notify
from swfkit.local.heap import withdraw
from swfkit.local.service import Service
from swfkit.local.state import Delivery, Invocation, Wire
from swfkit.local.validation import length
from swfkit.protocol import limits


def schedule(batch: Batch, asked: Wire) -> None:
    """The ScheduleLambdaFunction decision."""
    if cause := _obstacle(batch, asked["id"]):
        return batch.fail(cause, pick(asked, "id", "name"))
    settings = pick(asked, "id", "name", "control", "input", "startToCloseTimeout")
    scheduled_id = batch.write("LambdaFunctionScheduled", settings)
    invocation = batch.run.lambdas[asked["id"]] = Invocation(batch.run, settings, scheduled_id)
    batch.deliveries.append(
        Delivery("lambda", batch.run, scheduled_id, partial(_start, batch.service, invocation))
    )


def _obstacle(batch: Batch, lambda_id: str) -> str | None:
    run, behaviour = batch.run, batch.service.behaviour
    if "lambdaRole" not in run.settings and behaviour.lambda_without_role == "schedule_fails":
        return "LAMBDA_SERVICE_NOT_AVAILABLE_IN_REGION"
    if lambda_id in run.lambdas:
        return "ID_ALREADY_IN_USE"
    if len(run.lambdas) >= behaviour.open_lambdas:
        return "OPEN_LAMBDA_FUNCTIONS_LIMIT_EXCEEDED"
    return batch.throttled("LAMBDA_FUNCTION_CREATION_RATE_EXCEEDED")


def _start(service: Service, invocation: Invocation) -> None:
    run, scheduled = invocation.run, {"scheduledEventId": invocation.scheduled_id}
    if not run.is_open:
        return
    if "lambdaRole" not in run.settings or "ScheduleLambdaFunction" in service.behaviour.denied:
        del run.lambdas[invocation.settings["id"]]
        why = {"cause": "ASSUME_ROLE_FAILED", "message": "The run has no lambdaRole that SWF can assume."}
        notify(service, run, "StartLambdaFunctionFailed", scheduled | why)
        return
    invocation.started_id = service.write(run, "LambdaFunctionStarted", scheduled)
    timeout = int(invocation.settings.get("startToCloseTimeout") or limits.LAMBDA_SECONDS)
    invocation.deadline = service.after(timeout, partial(_time_out, service, invocation))
    service.callbacks.append(partial(_invoke, service, invocation))


def _invoke(service: Service, invocation: Invocation) -> None:
    name = invocation.settings["name"]
    if name not in service.functions:
        missing = f"Function not found: {name}. Register it with LocalSWF.register_lambda."
        failure = {"reason": "ResourceNotFoundException", "details": missing}
        return _end(service, invocation, "LambdaFunctionFailed", failure)
    try:
        result = service.functions[name](invocation.settings.get("input", ""))
    except Exception as error:
        return _fail(service, invocation, error)
    if not inspect.isawaitable(result):
        return _complete(service, invocation, result)
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(_see_through(service, invocation, result))
    _watch(service, invocation, result)


async def _see_through(service: Service, invocation: Invocation, call: Awaitable[object]) -> None:
    await asyncio.wait([_watch(service, invocation, call)])


def _watch(service: Service, invocation: Invocation, call: Awaitable[object]) -> "asyncio.Future[object]":
    def finish(future: "asyncio.Future[object]") -> None:
        service.running_functions.discard(future)
        if future.cancelled():
            return
        if error := future.exception():
            service.transact(partial(_fail, service, invocation, error))
        else:
            service.transact(partial(_complete, service, invocation, future.result()))

    invocation.call = future = asyncio.ensure_future(call)
    service.running_functions.add(future)
    future.add_done_callback(finish)
    return future


def _complete(service: Service, invocation: Invocation, result: object) -> None:
    try:
        if not isinstance(result, str):
            raise TypeError(f"A Lambda function must return str, not {type(result).__name__}.")
        if length(result, service.behaviour) > limits.PAYLOAD:
            raise ValueError(f"A Lambda function's result must be {limits.PAYLOAD} characters at most.")
    except (TypeError, ValueError) as error:
        return _fail(service, invocation, error)
    _end(service, invocation, "LambdaFunctionCompleted", {"result": result})


def _fail(service: Service, invocation: Invocation, error: BaseException) -> None:
    name = type(error).__name__[: limits.REASON // 4]
    # Escaping makes twelve characters of one at worst.
    details = json.dumps({"errorType": name, "errorMessage": str(error)[: limits.PAYLOAD // 16]})
    _end(service, invocation, "LambdaFunctionFailed", {"reason": name, "details": details})


def _time_out(service: Service, invocation: Invocation) -> None:
    if invocation.call:
        invocation.call.cancel()
    _end(service, invocation, "LambdaFunctionTimedOut", {"timeoutType": "START_TO_CLOSE"})


def _end(service: Service, invocation: Invocation, event_type: str, attributes: Wire) -> None:
    run, lambda_id = invocation.run, invocation.settings["id"]
    withdraw(invocation.deadline)
    if run.is_open and run.lambdas.get(lambda_id) is invocation:
        del run.lambdas[lambda_id]
        ids = {"scheduledEventId": invocation.scheduled_id, "startedEventId": invocation.started_id}
        notify(service, run, event_type, attributes | ids)
