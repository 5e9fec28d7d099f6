"""One schedule: a fresh service, decider, activity worker and resources, moved a step at a time."""

import asyncio
import inspect
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from swfkit.client import Client, outcomes
from swfkit.client.messages import encoded_signal
from swfkit.definitions.functions import Definition
from swfkit.definitions.resources import opened
from swfkit.errors import ConfigurationError, ServiceError, WorkflowError
from swfkit.local import Behaviour, Fault, LocalSWF, RunView, TaskView
from swfkit.payloads.codecs import Codecs
from swfkit.protocol.events import CLOSE_STATUS, Event, attributes
from swfkit.testing.explore.activities import Activities
from swfkit.testing.explore.board import Board
from swfkit.testing.explore.outcome import Message, Outcome, answers
from swfkit.testing.explore.scenario import Scenario
from swfkit.testing.explore.schedules import Course, Move
from swfkit.testing.explore.stage import Stage, SteppedClock
from swfkit.testing.fakes import is_lambda, lambda_handler
from swfkit.transport.calls import Transport
from swfkit.worker.background import Background
from swfkit.worker.deciding import Decider, DecisionReport
from swfkit.worker.resources import Resources

# What passes between runs arrives as a move. A sticky task list would only add its own timeouts.
_BEHAVIOUR = Behaviour(delivery_seconds=math.inf, honours_overrides=False)
_LONGEST_DELAY = 8
_SIGNALS_OVERDUE = 50
"""Both count how often time passes, so that a periodic timer keeps nothing waiting for ever."""


class NoProgressError(Exception):
    """The workflow is open, and nothing is left that could move it."""


class EndlessError(Exception):
    """The workflow is still open after `max_steps`."""


class World:
    """It is also the wire between its parts."""

    endpoint = "explore"

    def __init__(
        self, scenario: Scenario, codecs: Codecs, stage: Stage, course: Course, registrations: list[Any]
    ) -> None:
        """`registrations` are the calls that register the app. The first world fills the list."""
        self._scenario, self._stage, self.course, self._registrations = scenario, stage, course, registrations
        self._clock = SteppedClock()
        self.swf = LocalSWF(self._clock.time, _BEHAVIOUR, seed=course.schedule.ids)
        self.swf.listen(self._note)
        self._lambdas: set[str] = set()
        for faked in filter(is_lambda, scenario.fakes.definitions()):
            if function := scenario.fakes.function(faked):
                self.swf.register_lambda(faked.name, lambda_handler(faked, function))
                self._lambdas.add(faked.name)
        self.client = Client(scenario.app, Transport(self, self._clock), codecs)
        self._board = Board(scenario.faults)
        self._background = Background()
        given = {resource: make() for resource, make in scenario.resources.items()}
        self._resources = Resources(scenario.app.resources, given)
        self.activities = Activities(
            scenario, self.swf, self.client, self._clock, self._board, self._background, self._resources
        )
        self._deciders: list[Decider] = []
        self._hire_decider()
        self._open_tasks: dict[TaskView, dict[str, Any]] = {}
        self._deciding: list[asyncio.Task[None]] = []
        self._timers: dict[tuple[RunView, str], float] = {}
        self._unsent = {f"explore-{number}": message for number, message in enumerate(scenario.signals)}
        self._sent: dict[str, Message] = {}
        self._cancel_requested = False
        self._jumps = 0
        self._stall: BaseException | None = None
        self._id = scenario.workflow.settings.id or scenario.workflow.name
        self.root: RunView
        """The workflow's latest run."""

    async def send(self, operation: str, params: dict[str, Any]) -> dict[str, Any]:
        """Carry a request."""
        if operation == "RespondDecisionTaskCompleted":
            for decision in params["decisions"]:
                # Heartbeats are moves too, so their absence must not time a task out.
                if members := decision.get("scheduleActivityTaskDecisionAttributes"):
                    members["heartbeatTimeout"] = "NONE"
        elif operation.startswith("RespondActivityTask"):
            await self.activities.hold(params["taskToken"])
        elif operation.startswith("Register"):
            self._registrations.append((operation, params))
        try:
            return self.swf.call(operation, params)
        except Fault as fault:
            raise ServiceError(fault.message, code=fault.code) from None

    def _note(self, run: RunView, event: Event) -> None:
        match event["eventType"]:
            case "TimerStarted":
                facts = attributes(event)
                self._timers[run, facts["timerId"]] = event["eventTimestamp"] + int(
                    facts["startToFireTimeout"]
                )
            case "TimerFired" | "TimerCanceled":
                self._timers.pop((run, attributes(event)["timerId"]), None)
            case "ActivityTaskCancelRequested":
                self.activities.cancel_requests.add((run, attributes(event)["activityId"]))
            case "WorkflowExecutionStarted" if run.workflow_id == self._id:
                self.root = run
            case "StartChildWorkflowExecutionInitiated" | "StartChildWorkflowExecutionFailed":
                self._require(self._scenario.app.workflows, **attributes(event)["workflowType"])
            case "ActivityTaskScheduled" | "ScheduleActivityTaskFailed":
                self._require(self._scenario.app.activities, **attributes(event)["activityType"])
            case "LambdaFunctionScheduled" if (name := attributes(event)["name"]) not in self._lambdas:
                self._stall = ConfigurationError(f"Give the Lambda function {name} in fakes=.")

    def _require(self, types: Mapping[tuple[str, str], Definition[Any]], name: str, version: str) -> None:
        """A call that nothing implements would fail in every schedule, which most invariants allow."""
        if (name, version) not in types or types[name, version].stub:
            self._stall = ConfigurationError(f"This app does not implement {name}. Give it in fakes=.")

    async def play(self) -> None:
        """Run the schedule and the invariant. Raises whatever is wrong."""
        scenario = self._scenario
        for operation, params in self._registrations:
            self.swf.call(operation, params)
        if not self._registrations:
            await self._skipping_time(self.client.register())
        await self._resources.open()
        opened.set(self._resources.values)  # For the invariant, and fakes of Lambda functions.
        await self.client.start(scenario.workflow.options(id=self._id), *scenario.args, **scenario.kwargs)
        while len(self.course.steps) < scenario.max_steps:
            if not (moves := self._moves()):
                break
            if asyncio.iscoroutine(work := self.course.choose(moves[0], moves[1:]).make()):
                await work
            await self._stage.rest(self._settled)
            if self._stall:
                raise self._stall
        if self.root.is_open:
            if self._moves():
                raise EndlessError(
                    f"The workflow is still open after {scenario.max_steps:,} steps. If it is meant to go "
                    "on, list a signal that ends it; if it is only long, raise max_steps."
                )
            raise NoProgressError(
                "The workflow can never progress: every signal is sent, and nothing is due."
            )
        await self._judge()

    async def _skipping_time(self, work: Any) -> None:
        task = asyncio.ensure_future(work)
        while not task.done():
            await self._stage.rest(lambda: True)
            self._clock.move_to(self._clock.next_wake() or 0)
        task.result()

    async def _judge(self) -> None:
        closing, result, error = self.root.events[-1], None, None
        try:
            text = await outcomes.result_text(self.client.codecs, self._id, closing)
            result = self._scenario.workflow.converter.decode_result(text)
        except WorkflowError as failure:
            error = failure
        chain = [run for run in self.swf.runs() if run.workflow_id == self._id]
        outcome = Outcome(
            status=CLOSE_STATUS[closing["eventType"]],  # type: ignore[arg-type]
            result=result,
            error=error,
            signals=list(self._sent.values()),
            answers=await answers(self._sent, chain, self.client.codecs),
            cancel_requested=self._cancel_requested,
            executed=self.activities.executed,
            events=self.root.events,
        )
        verdict = self._scenario.invariant(outcome)
        verdict = await verdict if inspect.isawaitable(verdict) else verdict
        if verdict is not None and not verdict:
            raise AssertionError(f"The invariant returned {verdict!r}.")

    async def aclose(self) -> None:
        """End everything that the schedule left running."""
        for attempt in list(self.activities.executor.attempts):
            attempt.kill()
        await self._background.aclose()
        for decider in self._deciders:
            await decider.aclose()
        await self.activities.executor.aclose()
        await self._resources.aclose()

    def _settled(self) -> bool:
        if self._deciding:
            self._deciding = [task for task in self._deciding if not task.done()]
            if len(self._deciding) > sum(decider.locals.waiting for decider in self._deciders):
                return False
        return not (self._lambdas and self.swf.counts().running_lambdas) and self.activities.settled()

    def _moves(self) -> list[Move]:
        """What can happen now, the usual thing first. Empty at the end."""
        board = self._board
        board.clear()
        self._offer_decisions()
        for delivery in self.swf.pending_deliveries():
            what = board.name(f"{delivery.kind.replace('_', ' ')} of {self._name(delivery.run)}", delivery)
            board.step(delivery, f"{what} is delivered", partial(self.swf.deliver, delivery))
        self.activities.offer()
        signals = self._signals()
        if self._scenario.cancel and self.root.is_open and not self._cancel_requested:
            board.others.append(Move("cancel", "the run is asked to cancel", self._cancel))

        # Time can overtake what is ready, but it brings a timeout only when nothing else can happen.
        wake, deadline = self._clock.next_wake(), self.swf.next_deadline(work_only=True) or math.inf
        due = [time for (run, _), time in self._timers.items() if run.is_open]
        target = min(due if wake is None else [*due, wake], default=math.inf)
        time, timeout = [], []
        if target < deadline + 0.001:
            text = "time passes" if target == wake else "time passes until a timer fires"
            time = [Move("delay", text, partial(self._pass_time, target))]
        elif not (board.ready or board.late) and (target < math.inf or self._may_time_out(deadline)):
            timeout = [Move("delay", "time passes until a timeout", partial(self._pass_time, deadline))]
        waiting = board.late + time if board.waited >= _LONGEST_DELAY else time + board.late
        waiting = signals + waiting if self._jumps >= _SIGNALS_OVERDUE else waiting + signals
        usual = board.ready + waiting + timeout
        return usual + board.others if usual else []

    def _may_time_out(self, deadline: float) -> bool:
        """Whether the next timeout could move the workflow on, where the run's own would only end it."""
        started = self.root.events[0]
        end = started["eventTimestamp"] + int(attributes(started)["executionStartToCloseTimeout"])
        return self.root.is_open and bool(deadline < end - 0.001)

    def _pass_time(self, until: float) -> None:
        self._jumps += 1
        for actor in self._board.delayed:
            self._board.delayed[actor] += 1
        self._clock.move_to(until)
        self.swf.tick()

    def _signals(self) -> list[Move]:
        """The first unsent signal of each name."""
        moves: dict[str, Move] = {}
        for id, (signal, value) in self._unsent.items() if self.root.is_open else ():
            if signal.name not in moves:
                text = f"signal {self._board.name(signal.name, id)} arrives"
                moves[signal.name] = Move("signal", text, partial(self._signal, id, signal, value))
        return list(moves.values())

    async def _signal(self, id: str, signal: Any, value: Any) -> None:
        text, foreign = signal.encode(value, id), getattr(signal, "foreign", False)
        message = await encoded_signal(self.client.codecs, signal.name, text, foreign=foreign)
        self.swf.call(
            message.operation, {"domain": self.root.domain, "workflowId": self._id, **message.members}
        )
        self._sent[id] = self._unsent.pop(id)

    def _cancel(self) -> None:
        self._cancel_requested = True
        self.swf.call("RequestCancelWorkflowExecution", {"domain": self.root.domain, "workflowId": self._id})

    def _name(self, run: RunView) -> str:
        return self._board.name(run.workflow_type, run.workflow_id)

    def _hire_decider(self) -> None:
        decider = Decider(
            self._scenario.app,
            self.client.transport,
            self.client.codecs,
            max_cached_runs=0 if self.course.schedule.evicting else 1_000,
            start_local=self.activities.start_local,
            report=self._report,
        )
        decider.threads.guarded, decider.threads.deadline = True, None  # The stage keeps the deadline.
        self._deciders.append(decider)

    def _report(self, report: DecisionReport) -> None:
        self._stall = self._stall or report.error

    def _offer_decisions(self) -> None:
        board = self._board
        for task in self._open_tasks:
            name = self._name(task.run)
            board.step(task, f"{name} decides", partial(self._decide, task))
            if board.faults and task.run.is_open:
                board.fault(
                    f"{name} decides, but its worker dies before it responds", partial(self._die, task)
                )
        for task in self.swf.pending_tasks("decision"):
            board.step(task, f"{self._name(task.run)} gets a decision task", partial(self._take, task))

    def _take(self, task: TaskView) -> None:
        self._open_tasks[task] = self.swf.take(task)

    def _decide(self, task: TaskView) -> None:
        poll = {"domain": task.run.domain, "taskList": {"name": task.task_list}}
        handling = self._deciders[-1].handle(self._open_tasks.pop(task), poll)
        self._deciding.append(self._background.spawn(handling))

    def _die(self, task: TaskView) -> None:
        self.swf.time_out(task)
        self._decide(task)
        self._hire_decider()
