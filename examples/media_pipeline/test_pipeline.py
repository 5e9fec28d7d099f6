import boto3
import pytest

import swfkit
from swfkit.testing import ActivityRun

from .pipeline import BUCKET, Clip, app, fingerprint, list_clips, process_library


@pytest.fixture
def s3(moto_url):
    client = boto3.client("s3")
    client.create_bucket(Bucket=BUCKET)
    return client


async def test_a_damaged_clip_is_reported_and_the_rest_are_fingerprinted_in_subprocesses(swf):
    client = await swf.serve(app)
    run = await client.start(process_library, 5, batch_size=2)

    report = await run.result()

    first, damaged, *rest = await list_clips.fn(5)
    assert report.errors == {damaged.key: "The clip has no frames"}
    assert report.fingerprints == {clip.key: await ActivityRun(fingerprint)(clip) for clip in [first, *rest]}
    assert len(swf.events(run, "ChildWorkflowExecutionCompleted")) == 3
    assert await run.state(dict[str, int]) == {"done": 5, "of": 5}


async def test_a_large_library_travels_through_s3(swf, s3):
    client = await swf.serve(app, fakes={fingerprint: lambda clip: clip.key})

    report = await client.execute(process_library, 1200, batch_size=400)

    assert len(report.fingerprints) == 1200
    assert s3.list_objects_v2(Bucket=BUCKET)["KeyCount"] == 2  # The list of clips, and the report.


async def test_an_interrupted_clip_resumes_at_its_last_frame():
    clip = Clip("clips/long.mp4", frames=10)
    first = ActivityRun(fingerprint)
    first.cancel(swfkit.CancelReason.WORKER_STOPPING, at_heartbeat=7)
    with pytest.raises(swfkit.CancellationRequested):
        await first(clip)

    second = ActivityRun(fingerprint, progress=first.heartbeats[-1])

    assert await second(clip) == await ActivityRun(fingerprint)(clip)
    assert len(second.heartbeats) == 3
