import swfkit
from swfkit.protocol.events import attributes


def of(events, kind):
    """The attributes of each event of one type."""
    return [attributes(event) for event in events if event["eventType"] == kind]


def story(events):
    """What happened to each activity, such as "ship canceled", in order."""
    names, lines = {}, []
    for event in events:
        kind, facts = event["eventType"], attributes(event)
        if kind == "ActivityTaskScheduled":
            names[event["eventId"]] = names[facts["activityId"]] = facts["activityType"]["name"]
            lines.append(f"{facts['activityType']['name']} scheduled")
        elif kind.startswith("ActivityTask") and kind != "ActivityTaskStarted":
            name = names[facts.get("scheduledEventId") or facts["activityId"]]
            lines.append(f"{name} {kind.removeprefix('ActivityTask').lower()}")
    return lines


def while_deciding(swf, number, action):
    """Call `action` once, while the given decision task (1 for the first) is open."""
    count = 0

    def listener(run, event):
        nonlocal count
        if event["eventType"] == "DecisionTaskStarted":
            count += 1
            if count == number:
                action(run)

    swf.local.listen(listener)


def send(swf, workflow_id, name, text=""):
    """Signal as any other sender would."""
    params = {"domain": "test", "workflowId": workflow_id, "signalName": name}
    swf.local.call("SignalWorkflowExecution", {**params, "input": text} if text else params)


def jump(swf, seconds):
    """Fire what falls due, and give no worker a turn."""
    swf.clock.move_to(swf.clock.now() + seconds)
    swf.local.tick()


async def ending(run):
    """A run's result, or else how it closed."""
    try:
        return await run.result()
    except swfkit.WorkflowError as error:
        return error.status
