import pytest

from tests.integration.client import shop
from tests.integration.client.rig import Rig


@pytest.fixture
def rig():
    return Rig()


@pytest.fixture
async def client(rig):
    client = rig.client(shop.app)
    await client.register()
    return client


@pytest.fixture
async def run(client):
    return await client.start(shop.order.options(id="o"), shop.Order(1))
