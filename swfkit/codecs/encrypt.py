"""Authenticated encryption.

A message is a header, then AES-256-GCM's ciphertext and tag. The header, which is authenticated, is:

    version (1) | length of the key id (1) | key id | key fingerprint (8) | salt (24)

Each message has its own key, derived from the named key and the header with HKDF-SHA256. Random
nonces under one key would be safe for only 2**32 messages, which a busy domain sends within months.
"""

import hmac
import re
import secrets
from collections.abc import Mapping

from swfkit.codecs.threads import off_loop
from swfkit.errors import CodecUnavailableError, ConfigurationError, PayloadError
from swfkit.payloads.codecs import Codec

_VERSION = 1
_KEY = 32
_FINGERPRINT = 8
_SALT = 24
_TAG = 16
_NONCE = bytes(12)
_KEY_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")


class Encrypt(Codec):
    """Encrypts every payload with the `current` key, and decrypts with any of `keys`.

    `keys` maps ids, which are stored in the clear, to 32 random bytes each. With one key, `current`
    may be left out.
    """

    name = "aes"
    confidential = True

    def __init__(self, keys: Mapping[str, bytes], *, current: str | None = None) -> None:
        try:
            import cryptography  # noqa: F401
        except ImportError:
            raise ConfigurationError("Encrypt needs an extra: pip install 'swfkit[encryption]'.") from None
        # No message here quotes its argument, which may be a key in the wrong place.
        if not isinstance(keys, Mapping) or not keys:
            raise TypeError('keys must map at least one id to a key, as in {"2027-01": key}.')
        for key_id, key in keys.items():
            if not isinstance(key_id, str) or not _KEY_ID.fullmatch(key_id):
                raise ValueError("A key id must be 1 to 64 letters, digits, dots, dashes and underscores.")
            if not isinstance(key, bytes) or len(key) != _KEY:
                raise ValueError(
                    f"The key {key_id!r} must be {_KEY} random bytes, as from secrets.token_bytes({_KEY}). "
                    "If it is stored as text, decode it first."
                )
        if current is None and len(keys) == 1:
            [current] = keys
        if current is None or current not in keys:
            raise ValueError(f"Name the key to encrypt with: current= one of {', '.join(map(repr, keys))}.")
        self._keys = dict(keys)
        self._fingerprints = {
            key_id: _derive(key, b"fingerprint")[:_FINGERPRINT] for key_id, key in keys.items()
        }
        self._current = current

    async def encode(self, data: bytes, room: int) -> bytes:
        return await off_loop(self._seal, data)

    async def decode(self, data: bytes) -> bytes:
        return await off_loop(self._unseal, data)

    def _seal(self, data: bytes) -> bytes:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        key_id = self._current
        header = bytes([_VERSION, len(key_id)]) + key_id.encode() + self._fingerprints[key_id]
        header += secrets.token_bytes(_SALT)
        return header + AESGCM(_derive(self._keys[key_id], header)).encrypt(_NONCE, data, header)

    def _unseal(self, data: bytes) -> bytes:
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        if len(data) < 2 + _FINGERPRINT + _SALT + _TAG:
            raise PayloadError("An encrypted payload is cut short.")
        if data[0] > _VERSION:
            raise CodecUnavailableError("A payload was encrypted by a newer swfkit. Upgrade this process.")
        id_end = 2 + data[1]
        header = data[: id_end + _FINGERPRINT + _SALT]
        key_id = data[2:id_end].decode("latin-1")
        if not _KEY_ID.fullmatch(key_id) or len(data) < len(header) + _TAG:
            raise PayloadError("An encrypted payload has a damaged header.")
        if key_id not in self._keys:
            raise CodecUnavailableError(f"A payload needs the key {key_id!r}. Add it to Encrypt's keys.")
        # Otherwise a deploy with the wrong secret would look like tampering, and fail sound runs.
        if not hmac.compare_digest(header[id_end:-_SALT], self._fingerprints[key_id]):
            raise CodecUnavailableError(
                f"This process's key {key_id!r} is not the one that encrypted a payload. Restore the "
                "original, and give a new key a new id."
            )
        cipher = AESGCM(_derive(self._keys[key_id], header))
        try:
            return cipher.decrypt(_NONCE, memoryview(data)[len(header) :], header)
        except InvalidTag:
            raise PayloadError("An encrypted payload was changed after it was written.") from None


def _derive(key: bytes, purpose: bytes) -> bytes:
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

    return HKDFExpand(SHA256(), _KEY, b"swfkit " + purpose).derive(key)
