"""What is explored."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from swfkit.definitions.app import App
from swfkit.definitions.functions import Workflow, checked_workflow
from swfkit.definitions.resources import Resource
from swfkit.definitions.signals import Request, Signal
from swfkit.testing.explore.outcome import Message, Outcome
from swfkit.testing.fakes import Fakes


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scenario:
    """The arguments of `explore`. It refuses those that no schedule could run with."""

    app: App
    workflow: Workflow[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    invariant: Callable[[Outcome[Any]], object]
    signals: Sequence[Message]
    cancel: bool
    faults: int
    reliable: frozenset[str]
    fakes: Fakes
    resources: Mapping[Resource[Any], Callable[[], Any]]
    max_steps: int

    def __post_init__(self) -> None:
        workflow = checked_workflow(self.workflow)
        declared = self.app.workflows.get((workflow.name, workflow.version))
        if declared is None or declared.stub:
            raise ValueError(f"This app does not implement {workflow!r}. Pass the app that does.")
        workflow.converter.encode_input(tuple(self.args), dict(self.kwargs))
        for pair in self.signals:
            if not (isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], Signal | Request)):
                raise TypeError(f"signals takes pairs such as (cancel_order, value), not {pair!r}.")
            pair[0].encode(pair[1], "")
        for resource, make in self.resources.items():
            if not callable(make):
                raise TypeError(f"Each schedule needs a fresh {resource!r}: give a function that makes one.")
