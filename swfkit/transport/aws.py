"""The wire to SWF, through aiobotocore."""

import dataclasses
import ipaddress
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import msgspec
from aiobotocore.config import AioConfig
from aiobotocore.session import AioSession
from botocore import exceptions, xform_name
from botocore.configprovider import ConfiguredEndpointProvider

from swfkit.errors import ConfigurationError, ServiceError
from swfkit.protocol import limits
from swfkit.protocol.local import END_POLLS
from swfkit.transport.calls import POLLS, NoReplyError

_BODY = "swfkit_body"
_CALL_SECONDS = 15
_CONNECT_SECONDS = 5


def is_loopback(url: str | None) -> bool:
    """Whether an endpoint is on this machine."""
    host = urlsplit(url or "").hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Aws:
    """Where AWS is and how to sign in. What is left out comes from the standard AWS settings."""

    session: Any = None
    endpoint_url: str | None = None
    region: str | None = None

    def resolved(self, service: str) -> "Aws":
        """These settings with a session. For a local endpoint it never asks a metadata service."""
        if self.session is not None:
            if not isinstance(self.session, AioSession):
                raise TypeError("session must be an aiobotocore session: aiobotocore.session.get_session().")
            return self
        session = AioSession()
        with _settings_errors():
            configured = ConfiguredEndpointProvider(session.full_config, session.get_scoped_config(), service)
            if is_loopback(self.endpoint_url or configured.provide()):
                for provider in ("iam-role", "container-role"):
                    session.get_component("credential_provider").remove(provider)
        return dataclasses.replace(self, session=session)

    @asynccontextmanager
    async def client(self, service: str, **config: Any) -> AsyncIterator[Any]:
        """An aiobotocore client. `config` adds to the session's default client config."""
        session = self.resolved(service).session
        with _settings_errors():
            if await session.get_credentials() is None:
                raise exceptions.NoCredentialsError
            manager = session.create_client(
                service, endpoint_url=self.endpoint_url, region_name=self.region, config=AioConfig(**config)
            )
            client = await manager.__aenter__()
        try:
            yield client
        finally:
            await manager.__aexit__(None, None, None)


@contextmanager
def _settings_errors() -> Iterator[None]:
    try:
        yield
    except exceptions.NoRegionError:
        raise ConfigurationError("No AWS region is set. Set AWS_DEFAULT_REGION, or use a profile.") from None
    except exceptions.NoCredentialsError:
        raise ConfigurationError(
            "No AWS credentials were found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (any "
            "values do for a local server), or AWS_PROFILE."
        ) from None
    except (exceptions.BotoCoreError, ValueError) as error:
        raise ConfigurationError(f"The AWS settings are wrong: {error}") from error


def _keep_body(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any) -> None:
    # botocore's parser takes ten times as long as msgspec on a page of history.
    if response_dict["status_code"] == 200:
        customized_response_dict[_BODY] = response_dict["body"]
        response_dict["body"] = b""


def _keep_alive_socket(address: tuple[Any, ...]) -> socket.socket:
    sock = socket.socket(*address[:3])
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return sock


class AwsWire:
    """Two clients, so that open polls can never keep a heartbeat waiting for a connection."""

    def __init__(self, aws: Aws, polls: Any, calls: Any) -> None:
        self.aws = aws
        self.endpoint: str = calls.meta.endpoint_url
        self._methods = {
            operation: getattr(polls if operation in POLLS else calls, xform_name(operation))
            for operation in calls.meta.service_model.operation_names
        }
        for client in (polls, calls):
            client.meta.events.register("before-parse.swf", _keep_body)

    async def send(self, operation: str, params: dict[str, Any]) -> dict[str, Any]:
        """Send one request, once."""
        try:
            body = (await self._methods[operation](**params))[_BODY]
        except exceptions.ClientError as error:
            details = error.response.get("Error", {})
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            code, message = details.get("Code") or str(status), details.get("Message") or ""
            if status >= 500:
                raise NoReplyError(f"HTTP {status} {code}") from error
            raise ServiceError(message, code=code) from None
        except (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            aiohttp.ClientError,
            OSError,
        ) as error:
            cause = getattr(error, "kwargs", {}).get("error", error)
            never_sent = isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            raise NoReplyError(str(cause) or type(error).__name__, sent=not never_sent) from error
        except (exceptions.BotoCoreError, RuntimeError) as error:
            # Credentials that cannot be refreshed now; botocore raises RuntimeError for some.
            raise NoReplyError(str(error), sent=False) from error
        try:
            return msgspec.json.decode(body or b"{}", type=dict)
        except msgspec.DecodeError as error:
            raise NoReplyError("the reply is not SWF's JSON") from error

    async def end_polls(self) -> bool:
        """Ask a server on this machine to answer its held polls now. SWF itself has no such call."""
        if not is_loopback(self.endpoint):
            return False
        url, timeout = self.endpoint.rstrip("/") + END_POLLS, aiohttp.ClientTimeout(1)
        try:
            async with aiohttp.request("DELETE", url, timeout=timeout, allow_redirects=False) as reply:
                return reply.status == 204
        except (aiohttp.ClientError, OSError):
            return False


@asynccontextmanager
async def open_wire(aws: Aws) -> AsyncIterator[AwsWire]:
    """Connect to SWF."""
    aws = aws.resolved("swf")
    config = {
        "retries": {"total_max_attempts": 1},
        "parameter_validation": False,
        "connect_timeout": _CONNECT_SECONDS,
        "connector_args": {"socket_factory": _keep_alive_socket, "keepalive_timeout": 12},
    }
    async with (
        aws.client("swf", read_timeout=limits.POLL_SECONDS + 15, max_pool_connections=0, **config) as polls,
        aws.client("swf", read_timeout=_CALL_SECONDS, max_pool_connections=100, **config) as calls,
    ):
        yield AwsWire(aws, polls, calls)
