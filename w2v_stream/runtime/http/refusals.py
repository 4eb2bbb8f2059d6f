"""From an exception to an answer."""

import logging
from collections.abc import Callable
from typing import Any

from litestar import Request, Response
from litestar.exceptions import HTTPException

from w2v_stream.errors import InputError, NotReadyError, UnknownItemError
from w2v_stream.runtime.http.messages import Refusal
from w2v_stream.runtime.replica import Replica

log = logging.getLogger(__name__)


def generation_of(replica: Replica) -> int | None:
    return current[0].generation if (current := replica.current) else None


def refusals(replica: Replica) -> Callable[[Request[Any, Any, Any], Exception], Response[Refusal]]:
    def refuse(_: Request[Any, Any, Any], error: Exception) -> Response[Refusal]:
        status, message = _status_and_message(error)
        refusal = Refusal(message, generation_of(replica))
        return Response(refusal, status_code=status, headers=getattr(error, "headers", None))

    return refuse


def _status_and_message(error: Exception) -> tuple[int, str]:
    match error:
        case UnknownItemError():
            return 404, str(error)
        case InputError():
            return 400, str(error)
        case NotReadyError():
            return 503, str(error)
        case RecursionError():
            return 400, "the body is nested too deeply"
        case HTTPException(extra=list(fields)) if fields:
            return error.status_code, "; ".join(f"{field.get('key')}: {field.get('message')}" for field in fields)
        case HTTPException():
            return error.status_code, error.detail
    log.error("a request failed", exc_info=error)
    return 500, "internal error; the log has the cause"
