import pytest
import structlog

import swfkit
from tests.integration.client import shop
from tests.integration.client.rig import DOMAIN, schedule

REGISTERING = {"RegisterDomain", "RegisterWorkflowType", "RegisterActivityType"}
LISTING = {"ListWorkflowTypes", "ListActivityTypes"}


async def test_types_have_the_defaults_that_a_plain_start_and_schedule_need(rig, client):
    rig.start("plain")
    rig.decide("plain", schedule("ship"))
    assert rig.events("plain", "WorkflowExecutionStarted")[0]["taskList"] == {"name": "orders"}
    assert rig.events("plain", "ActivityTaskScheduled")[0]["taskList"] == {"name": "warehouse"}
    domain = rig.swf.call("DescribeDomain", {"name": DOMAIN})
    assert domain["configuration"]["workflowExecutionRetentionPeriodInDays"] == "30"


async def test_hundreds_of_types_register_unthrottled_and_then_cost_one_call(rig):
    app = swfkit.App(domain=DOMAIN)
    for number in range(400):
        app.activity(name=f"step{number}")(lambda: None)
    rig.behave(throttle_calls=True)
    await rig.client(app).register()
    assert rig.count("RegisterActivityType") == 400
    rig.sent.clear()
    await rig.client(app).register()
    assert [operation for _, operation, _ in rig.sent] == ["ListActivityTypes"]


@pytest.mark.parametrize("denied", [REGISTERING, REGISTERING | LISTING])
async def test_a_role_need_not_be_allowed_to_register_what_exists(rig, client, denied):
    rig.behave(denied=frozenset(denied))
    await client.register()
    app = swfkit.App(domain=DOMAIN)
    app.activity(name="new")(lambda: None)
    with pytest.raises(swfkit.ConfigurationError, match=r"Activity new .* swf:RegisterActivityType"):
        await client.register(app)


async def test_a_role_that_can_see_nothing_carries_on_with_a_warning(rig, client):
    describing = {"DescribeDomain", "DescribeWorkflowType", "DescribeActivityType"}
    rig.behave(denied=frozenset(REGISTERING | LISTING | describing))
    with structlog.testing.capture_logs() as logs:
        await client.register()
    assert {entry["log_level"] for entry in logs} == {"warning"}


async def test_start_registers_the_declared_defaults_and_not_one_calls_options(rig):
    await rig.client(shop.app).start(shop.order.options(task_list="once", priority=9), shop.Order(1))
    rig.start("plain")
    started = rig.events("plain", "WorkflowExecutionStarted")[0]
    assert (started["taskList"]["name"], started.get("taskPriority", "0")) == ("orders", "0")


async def test_a_stub_is_never_registered(rig, client):
    with pytest.raises(swfkit.ConfigurationError, match="'elsewhere' version '1' is not registered"):
        await client.start(shop.elsewhere)


async def test_deprecation_stops_starts_and_can_be_repeated_and_undone(rig, client):
    for _ in range(2):
        await client.deprecate(shop.order)
    await client.register()
    with pytest.raises(swfkit.ServiceError, match="is deprecated"):
        await client.start(shop.order, shop.Order(1))
    for _ in range(2):
        await client.undeprecate(shop.order)
    run = await client.start(shop.order, shop.Order(1))
    assert rig.run_ids(run.id) == [run.run_id]
