import asyncio
import copy

from swfkit.payloads.codecs import Codec, Codecs
from swfkit.payloads.history import AT_ONCE
from swfkit.timeline import Timeline, decode_events, decoding
from tests.unit.timeline.histories import History, failure


class Backwards(Codec):
    name = "backwards"
    running = most = calls = 0

    async def encode(self, data, room):
        return data[::-1]

    async def decode(self, data):
        self.calls += 1
        self.running += 1
        self.most = max(self.most, self.running)
        await asyncio.sleep(0)
        self.running -= 1
        if data == b"tsol":
            raise KeyError("no such object")
        return data[::-1]


async def test_payloads_state_and_errors_are_decoded_in_copies():
    codecs = Codecs([Backwards()])
    texts = ['{"a":1}', '"packing"', failure("KeyError", "sku"), "lost"]
    given, state, error, lost = [await codecs.encode(text, "x") for text in texts]
    history = History(input=given)
    history.decide(state=state)
    history.attempt("ship", "1", "Completed", lost, result="swfkit1:unknown:AAAA")
    history.decide(status="stalled", error=error)
    before = copy.deepcopy(history.events)
    timeline = Timeline.read(await decode_events(history.events, codecs))
    assert (timeline.input, timeline.state, timeline.stall.failure.message) == ('{"a":1}', '"packing"', "sku")
    assert (timeline.spans[0].input, timeline.spans[0].result) == (lost, "swfkit1:unknown:AAAA")
    assert history.events == before


async def signals(codecs, values):
    history = History()
    for value in values:
        history.add("WorkflowExecutionSignaled", signalName="s", input=await codecs.encode(value, "x"))
    return [mark.payload for mark in Timeline.read(await decode_events(history.events, codecs)).marks]


async def test_each_payload_is_decoded_once_and_a_few_at_a_time():
    codec = Backwards()
    values = [str(number) for number in range(100)] * 2
    assert await signals(Codecs([codec]), values) == values
    assert (codec.calls, codec.most) == (100, AT_ONCE)


async def test_past_the_budget_the_oldest_payloads_stay_encoded(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_TOTAL", 20)
    payloads = await signals(Codecs([Backwards()]), [f"value {number}" for number in range(100)])
    assert payloads[-1] == "value 99" and payloads[0].startswith("swfkit1:")
