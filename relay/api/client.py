"""Calls the API over HTTP, for Python programs."""

import contextlib
import http.client
import os
import re
import ssl
import uuid
from typing import Any, cast
from urllib.parse import urlencode, urlsplit

from pydantic import ValidationError
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_delay

from relay.api.base import KEY_HEADER, KEY_PATTERN, LONGEST_WAIT_SECONDS, Error, Operation, R
from relay.api.messages import FileData, UploadFile
from relay.common.urls import API_PREFIX, hub_address
from relay.errors import CallRefused, SetUpError

_TEMPORARY_CODES = ("unavailable", "too_frequent")


def _is_temporary(error: BaseException) -> bool:
    return isinstance(error, CallRefused) and error.code in _TEMPORARY_CODES


def _backoff_seconds(attempt: RetryCallState) -> float:
    return min(0.25 * 2.0**attempt.attempt_number, 2)


class Client:
    """A client for one hub. `client(Publish(...))` returns the result, or raises `CallRefused` with the API's code."""

    def __init__(self, hub: str = "", token: str = "", *, ca_file: str = "", patience: float = 30) -> None:
        """Take any of `hub`, `token` and `ca_file` that is not given from RELAY_HUB, RELAY_TOKEN and RELAY_CA_FILE.

        `patience` is for how many seconds a call is retried while the hub is out of reach or busy.
        """
        self._token = (token or os.environ.get("RELAY_TOKEN", "")).strip()
        self._patience = patience
        if not re.fullmatch("[!-~]+", self._token):
            raise SetUpError(
                "Set RELAY_TOKEN to a token from `relay token create NAME --kind agent --channel CHANNEL`."
            )
        try:
            self._hub = urlsplit(hub_address(hub or os.environ.get("RELAY_HUB") or "http://127.0.0.1:8787"))
        except ValueError as error:
            raise SetUpError(f"The hub's address is wrong: {error}.") from None
        try:
            ca_file = ca_file or os.environ.get("RELAY_CA_FILE", "")
            self._tls = ssl.create_default_context(cafile=ca_file or None) if self._hub.scheme == "https" else None
        except OSError as error:
            raise SetUpError(f"Cannot read {ca_file} as a CA's certificates in PEM: {error.strerror}.") from None

    def __call__(self, operation: Operation[R], key: str | None = None) -> R:
        """Send an operation and return its result. Give your own `key` if another process may repeat a change."""
        if key is not None and not re.fullmatch(KEY_PATTERN, key):
            raise CallRefused("malformed", "An idempotency key has 1 to 200 printable ASCII characters.")
        retrying = Retrying(
            retry=retry_if_exception(_is_temporary),
            wait=_backoff_seconds,
            stop=stop_after_delay(self._patience),
            reraise=True,
        )
        body = retrying(self._send, operation, key or uuid.uuid4().hex)
        if operation.gives is FileData:
            return cast(R, FileData(data=body))
        try:
            return cast(R, operation.gives.model_validate_json(body))
        except ValidationError:
            raise self._not_from_the_api(200) from None

    def _not_from_the_api(self, status: int) -> CallRefused:
        """Return the refusal for an answer from something else, such as a proxy or another server."""
        code = {413: "too_large", 429: "too_frequent"}.get(status, "unavailable" if status >= 500 else "not_found")
        message = f"{self._hub.geturl()} answered {status}, and not as the API. Check the hub's address."
        return CallRefused(code, message)

    def _encode(self, operation: Operation[Any], key: str) -> tuple[str, bytes | None, dict[str, str]]:
        """Return the path, the body and the headers of an operation's HTTP request."""
        in_path = set(re.findall(r"{(\w+)}", operation.path))
        path = self._hub.path + API_PREFIX + operation.path.format(**dict(operation))
        headers = {"Authorization": f"Bearer {self._token}"}
        body = None
        if isinstance(operation, UploadFile):
            path += "?" + urlencode({"name": operation.name})
            body = operation.data
            headers |= {KEY_HEADER: key, "Content-Type": "application/octet-stream"}
        elif operation.is_change():
            body = operation.model_dump_json(exclude=in_path).encode()
            headers |= {KEY_HEADER: key, "Content-Type": "application/json"}
        else:
            path += "?" + urlencode(operation.model_dump(exclude=in_path, exclude_none=True))
        return path, body, headers

    def _connect(self) -> http.client.HTTPConnection:
        timeout = LONGEST_WAIT_SECONDS + 30
        if self._tls:
            return http.client.HTTPSConnection(self._hub.netloc, timeout=timeout, context=self._tls)
        return http.client.HTTPConnection(self._hub.netloc, timeout=timeout)

    def _send(self, operation: Operation[Any], key: str) -> bytes:
        """Make one attempt at an operation, and return the body of its result."""
        path, body, headers = self._encode(operation, key)
        connection = self._connect()
        try:
            with contextlib.closing(connection):
                with contextlib.suppress(BrokenPipeError):  # A refusal may have come before the whole body was sent.
                    connection.request(operation.method, path, body, headers)
                response = connection.getresponse()
                answer = response.read()
        except ssl.SSLCertVerificationError as error:
            raise SetUpError(
                f"The hub's certificate is not trusted ({error.verify_message}). Set RELAY_CA_FILE."
            ) from None
        except (OSError, http.client.HTTPException) as error:
            fix = "Start `relay serve`, or set RELAY_HUB to its address."
            raise CallRefused("unavailable", f"Cannot reach the hub at {self._hub.geturl()} ({error}). {fix}") from None
        if response.status == 200:
            return answer
        try:
            refusal = Error.model_validate_json(answer)
        except ValidationError:
            raise self._not_from_the_api(response.status) from None
        raise CallRefused(refusal.code, refusal.error)
