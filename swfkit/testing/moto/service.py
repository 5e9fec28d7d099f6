"""moto's SWF behind one lock, with the two operations that cancellation needs."""

import json
import threading
from collections.abc import Callable
from typing import Any

from moto.core.common_types import TYPE_RESPONSE
from moto.core.responses import ActionResult, EmptyResult
from moto.swf.exceptions import SWFUnknownResourceFault
from moto.swf.models import SWFBackend
from moto.swf.models.activity_task import ActivityTask
from moto.swf.models.decision_task import DecisionTask
from moto.swf.models.workflow_execution import WorkflowExecution
from moto.swf.responses import SWFResponse

from swfkit.testing.moto import lacks
from swfkit.testing.moto.runs import CancellableRun

_EMPTY_POLL_SECONDS = 1


class Service:
    """The SWF of one server, in every account and region. Use it under its lock."""

    def __init__(self) -> None:
        self.lock = threading.Condition()
        self.runs: list[CancellableRun] = []
        self.on_lack: list[Callable[[str], object]] = []
        """Each is told what a refused request needed, in that request's thread."""
        self._backends: dict[tuple[str, str], SWFBackend] = {}
        self._releases = 0

    def backend(self, account: str, region: str) -> SWFBackend:
        """moto's state for one account and region."""
        if (account, region) not in self._backends:
            self._backends[account, region] = _Backend(self, region, account)
        return self._backends[account, region]

    def dispatch(self, *request: Any) -> TYPE_RESPONSE:
        """Answer a request, as moto's own `dispatch` does."""
        return _Response(self)._dispatch(*request)

    def ready(self, kind: str) -> list[tuple[str, str]]:
        """The domain and task list of each task of this kind that a poll would get."""
        if kind == "decision":
            return [
                (run.domain.name, run.task_list)
                for run in self.runs
                if run.open and run.scheduled_decisions() and not any(t.started for t in run.decision_tasks)
            ]
        return [
            (domain.name, str(name))
            for domain in {run.domain for run in self.runs}
            for name, tasks in domain.activity_task_lists.items()
            if any(task.state == "SCHEDULED" for task in tasks)
        ]

    def rest(self, until: Callable[[], bool]) -> None:
        """moto's sleep after an empty poll, but without the lock, and no longer than need be."""
        releases = self._releases
        self.lock.wait_for(lambda: until() or self._releases != releases, _EMPTY_POLL_SECONDS)

    def release_polls(self) -> None:
        """Answer every poll now."""
        with self.lock:
            self._releases += 1
            self.lock.notify_all()

    def reset(self) -> None:
        """Forget everything."""
        with self.lock:
            for run in self.runs:
                run.end_timers()
            self.runs, self._backends = [], {}
            self.release_polls()


class _Backend(SWFBackend):
    def __init__(self, service: Service, region_name: str, account_id: str) -> None:
        super().__init__(region_name, account_id)
        self._service = service

    def start_workflow_execution(self, *args: Any, **kwargs: Any) -> WorkflowExecution:
        run = CancellableRun.adopt(super().start_workflow_execution(*args, **kwargs), self._service.lock)
        self._service.runs.append(run)
        return run

    def _has_task(self, kind: str, domain: str, task_list: Any) -> bool:
        def found() -> bool:
            return (domain, task_list) in self._service.ready(kind)

        self._process_timeouts()
        self._get_domain(domain)
        if found():
            return True
        # As on stock moto, a poll that has waited is empty. So a crashed worker's poll takes no task.
        self._service.rest(found)
        return False

    def poll_for_decision_task(self, domain_name: str, task_list: Any, identity: Any = None) -> Any:
        if self._has_task("decision", domain_name, task_list):
            return super().poll_for_decision_task(domain_name, task_list, identity)

    def poll_for_activity_task(self, domain_name: str, task_list: Any, identity: Any = None) -> Any:
        if self._has_task("activity", domain_name, task_list):
            return super().poll_for_activity_task(domain_name, task_list, identity)

    def _find_activity_task_from_token(self, task_token: str) -> ActivityTask:
        try:
            return super()._find_activity_task_from_token(task_token)
        except ValueError:  # moto expects no task to have been cancelled, failed or timed out.
            raise SWFUnknownResourceFault("activity") from None

    def respond_decision_task_completed(self, task_token: str, *args: Any, **kwargs: Any) -> None:
        self._process_timeouts()
        tasks: list[DecisionTask] = [task for domain in self.domains for task in domain.decision_tasks]
        if any(task.task_token == task_token and task.state == "TIMED_OUT" for task in tasks):
            raise SWFUnknownResourceFault("decision task")
        super().respond_decision_task_completed(task_token, *args, **kwargs)


class _Response(SWFResponse):
    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service

    @property
    def swf_backend(self) -> SWFBackend:
        return self._service.backend(self.current_account, self.region)

    def call_action(self) -> TYPE_RESPONSE:
        operation, service = self._get_action(), self._service
        with service.lock:
            try:
                if (lack := next(lacks.in_request(operation, self.params), None)) is None:
                    return super().call_action()
            except NotImplementedError:
                lack = operation
            except Exception as error:
                lack = f"a working {operation} for this request ({type(error).__name__}: {error})"
            finally:
                service.lock.notify_all()
            for listener in service.on_lack:
                listener(lack)
        refusal = {"__type": "NotImplementedByMoto", "message": lacks.message(lack)}
        return 400, {"Content-Type": "application/x-amz-json-1.0"}, json.dumps(refusal)

    def request_cancel_workflow_execution(self) -> ActionResult:
        self.swf_backend._process_timeouts()
        run = self.swf_backend._get_domain(self._get_param("domain")).get_workflow_execution(
            self._get_param("workflowId"), run_id=self._get_param("runId"), raise_if_closed=True
        )
        assert isinstance(run, CancellableRun)
        run.request_cancel()
        return EmptyResult()

    def record_activity_task_heartbeat(self) -> ActionResult:
        super().record_activity_task_heartbeat()
        run, task = self._activity_task()
        return ActionResult({"cancelRequested": task in run.cancel_requests})

    def respond_activity_task_canceled(self) -> ActionResult:
        self.swf_backend._process_timeouts()
        run, task = self._activity_task()
        run.cancel_activity_task(task, self._get_param("details"))
        run.schedule_decision_task()
        return EmptyResult()

    def _activity_task(self) -> tuple[CancellableRun, ActivityTask]:
        task = self.swf_backend._find_activity_task_from_token(self._get_param("taskToken"))
        assert isinstance(task.workflow_execution, CancellableRun)
        return task.workflow_execution, task
