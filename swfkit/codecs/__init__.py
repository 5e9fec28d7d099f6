"""Compression, encryption and S3 storage for payloads: `App(codecs=[Compress(), Encrypt(keys), ...])`.

A codec raises `PayloadError` only for bytes that no process could ever read, since that fails a task.
Whatever a deploy or an operator can mend is `CodecUnavailableError`, which is waited for. Codecs see
bytes, and know nothing of types or runs.
"""

from swfkit.codecs.compress import Compress
from swfkit.codecs.encrypt import Encrypt
from swfkit.codecs.s3 import S3Offload
from swfkit.payloads.codecs import MAX_DECODED, Codec

__all__ = ["MAX_DECODED", "Codec", "Compress", "Encrypt", "S3Offload"]
