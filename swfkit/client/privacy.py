"""Whether a payload would go without the codecs that its run uses.

For senders that may not have the run's App, such as the command line. A history names a codec but
does not say what it does, so any that the client lacks is taken to encrypt.
"""

from swfkit.client import visibility
from swfkit.client.client import Client
from swfkit.client.visibility import Filter
from swfkit.errors import ConfigurationError, UnknownRunError
from swfkit.payloads.history import codecs_in
from swfkit.protocol.events import Event
from swfkit.transport.calls import backoff

_UNLISTED_SECONDS = 3
"""How long a new run is given to reach SWF's lists. A mistyped id takes as long to be reported."""


async def bypassed_in_run(client: Client, workflow_id: str, run_id: str | None, *, raw: bool) -> list[str]:
    """The codecs in a run's history that a message would miss. A `raw` one goes through none."""
    if client.codecs.confidential and not raw:
        return []
    clock, looks = client.transport.clock, 0
    deadline = clock.monotonic() + _UNLISTED_SECONDS
    while True:
        try:
            run = await client.run(workflow_id, run_id=run_id).latest()
            break
        except UnknownRunError:
            if run_id or clock.monotonic() > deadline:
                raise
        looks += 1
        await clock.sleep(backoff(looks, most=1))
    assert run.run_id
    return await _bypassed(client, workflow_id, run.run_id, raw)


async def bypassed_in_type(client: Client, name: str, version: str) -> list[str]:
    """The codecs that a start with raw text would miss, going by the latest run of its type."""
    try:
        run = await visibility.latest(client.transport, client.app.domain, Filter(type=name, version=version))
        return await _bypassed(client, run.id, run.run_id, True) if run else []
    except (ConfigurationError, UnknownRunError):
        return []  # The domain or the history is missing.


async def _bypassed(client: Client, workflow_id: str, run_id: str, raw: bool) -> list[str]:
    def missed(events: list[Event]) -> list[str]:
        return client.codecs.bypassed(codecs_in(events), foreign=raw)

    return missed(await client.histories.newest(workflow_id, run_id, enough=missed))
