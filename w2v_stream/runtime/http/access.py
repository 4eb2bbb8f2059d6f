"""Who may ask."""

import hmac
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from pydantic import SecretStr

from w2v_stream.runtime.ports import is_loopback


def denial(scope: Any, key: SecretStr | None) -> tuple[int, str] | None:
    """The status and the message for a request that may not read."""
    headers = dict(scope["headers"])
    if key is not None:
        if not bears(headers.get(b"authorization", b""), key):
            return 401, "send the API key as 'Authorization: Bearer KEY'"
    elif not _names_loopback(headers.get(b"host", b"localhost")):
        # A foreign web page can point its own host name at 127.0.0.1, and a proxy can open the port to anyone.
        return 403, "without an API key only localhost is served: set W2V_API_KEY to use another host name"
    return None


def bears(authorization: bytes, key: SecretStr) -> bool:
    scheme, _, given = authorization.partition(b" ")
    return scheme.lower() == b"bearer" and hmac.compare_digest(given, key.get_secret_value().encode())


@lru_cache(maxsize=16)
def _names_loopback(host_header: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host_header.decode()).hostname or "")
    except ValueError:
        return False
