"""A library is listed, split among children, and fingerprinted clip by clip."""

import asyncio
import hashlib
from dataclasses import dataclass, field

import swfkit
from swfkit import activity, workflow
from swfkit.codecs import Compress, S3Offload

BUCKET = "media-payloads"

# The list of clips and the report outgrow SWF's 32 KB, so they travel through S3.
app = swfkit.App(domain="media", task_list="pipeline", codecs=[Compress(), S3Offload(BUCKET)])


@dataclass
class Clip:
    key: str
    frames: int


@dataclass
class Progress:
    frame: int = 0
    digest: bytes = b""


@dataclass
class Report:
    fingerprints: dict[str, str] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)


@app.activity
async def list_clips(count: int) -> list[Clip]:
    """Stands in for a catalogue, in which every 1,000th clip is damaged."""
    return [
        Clip(f"clips/{hashlib.sha256(b'%d' % n).hexdigest()}.mp4", frames=0 if n % 1000 == 1 else 5)
        for n in range(count)
    ]


# With a task list of its own, the backlog waits in SWF while every core is busy.
@app.activity(process=True, task_list="cpu")
def fingerprint(clip: Clip) -> str:
    if not clip.frames:
        raise swfkit.ApplicationError("The clip has no frames", type="DamagedClip", retryable=False)
    progress = activity.info().progress_as(Progress) or Progress()
    while progress.frame < clip.frames:
        digest = hashlib.pbkdf2_hmac("sha256", progress.digest, clip.key.encode(), 2000)
        progress = Progress(progress.frame + 1, digest)
        activity.heartbeat_sync(progress)
    return progress.digest.hex()


@app.workflow
async def process_batch(clips: list[Clip]) -> Report:
    report = Report()

    async def process(clip: Clip) -> None:
        try:
            report.fingerprints[clip.key] = await fingerprint(clip)
        except swfkit.ActivityError as error:
            report.errors[clip.key] = error.cause.message

    await asyncio.gather(*(process(clip) for clip in clips))
    return report


@app.workflow
async def process_library(count: int, batch_size: int = 500) -> Report:
    """A history holds about 4,000 activities, so each batch gets a child with a history of its own."""
    clips = await list_clips(count)
    batches = [process_batch.start(clips[at : at + batch_size]) for at in range(0, len(clips), batch_size)]
    report = Report()
    for finished in asyncio.as_completed(batches):
        part = await finished
        report.fingerprints |= part.fingerprints
        report.errors |= part.errors
        workflow.publish({"done": len(report.fingerprints) + len(report.errors), "of": len(clips)})
    return report
