"""simpleflow's workflow. As a script, it times its decider on pages of wire bytes."""

import time

import botocore.parsers
import botocore.session
from simpleflow import Workflow, activity
from simpleflow.swf.executor import Executor
from simpleflow.swf.mapper.models import Domain
from simpleflow.swf.process.decider.base import DeciderPoller

from benchmarks.peers import answer


@activity.with_attributes(task_list="default", version="1")
def step(n):
    return n + 1


class Steps(Workflow):
    name, version, task_list = "steps", "1", "default"

    def run(self, count):
        n = 0
        for _ in range(count):
            n = self.submit(step, n).result
        return n


def main():
    model = botocore.session.get_session().get_service_model("swf")
    shape = model.operation_model("PollForDecisionTask").output_shape
    parser, domain = botocore.parsers.create_parser("json"), Domain("bench")
    poller = DeciderPoller([Executor(domain, Steps)], domain, "default", is_standalone=False)

    def decide(pages):
        bodies = iter([page.encode() for page in pages])
        poller.poll_for_decision_task = lambda *_, **__: parser.parse(
            {"status_code": 200, "headers": {}, "body": next(bodies)}, shape
        )
        began = time.process_time()
        decisions = poller.decide(poller.poll()).decisions
        return time.process_time() - began, decisions

    answer(decide=decide)


if __name__ == "__main__":
    main()
