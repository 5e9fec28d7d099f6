"""SWF's errors, as it words them."""

_NAMESPACES = {
    "AccessDeniedException": "com.amazon.coral.service",
    "SerializationException": "com.amazon.coral.service",
    "ThrottlingException": "com.amazon.coral.availability",
    "UnknownOperationException": "com.amazon.coral.service",
    "ValidationException": "com.amazon.coral.validate",
}


class Fault(Exception):
    """A refused request. `code` is the short name, such as `UnknownResourceFault`."""

    def __init__(self, code: str, message: str = "") -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}" if self.message else self.code

    @property
    def body(self) -> dict[str, str]:
        """The JSON body of the HTTP 400."""
        namespace = _NAMESPACES.get(self.code, "com.amazonaws.swf.base.model")
        return {"__type": f"{namespace}#{self.code}", "message": self.message}


def invalid(message: str) -> Fault:
    """The fault for a request that is wrong whatever the state of the service."""
    return Fault("ValidationException", message)


def unknown(what: str) -> Fault:
    """The fault for something that is missing or no longer open."""
    return Fault("UnknownResourceFault", f"Unknown {what}")


def unknown_run(workflow_id: str, run_id: str | None) -> Fault:
    """The fault for a run that is missing or closed."""
    if run_id:
        return unknown(f"execution: WorkflowExecution=[workflowId={workflow_id}, runId={run_id}]")
    return unknown(f"execution, workflowId = {workflow_id}")
