"""The page's own files, and plotly.js from its Python package. They hold no data, so they need no key."""

import gzip
import zlib
from asyncio import to_thread
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from litestar import Request, Response, get

_STATIC = Path(__file__).parent / "static"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    "/": _STATIC / "index.html",
    "/static/plotly.js": Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js"))),
    **{f"/static/{path.name}": path for path in _STATIC.iterdir() if path.suffix in (".css", ".js", ".svg")},
}
_HEADERS = {
    # plotly.js adds style elements of its own.
    "content-security-policy": "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; "
    "style-src 'self'; style-src-elem 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",  # kept, and checked by its tag at each visit
    "vary": "accept-encoding",
}


@get(list(_FILES), opt={"open": True})
async def file(request: Request[Any, Any, Any]) -> Response[bytes]:
    path = _FILES[request.scope["path_template"] or "/"]
    packed, tag = await to_thread(_packed, path)
    headers, kind = _HEADERS | {"etag": tag}, _TYPES[path.suffix]
    if tag in request.headers.get("if-none-match", ""):
        return Response(b"", status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(packed, media_type=kind, headers=headers | {"content-encoding": "gzip"})
    return Response(await to_thread(path.read_bytes), media_type=kind, headers=headers)


@cache
def _packed(path: Path) -> tuple[bytes, str]:
    """Once: the framework's own compression would do it for each request, on the event loop."""
    content = path.read_bytes()
    return gzip.compress(content, 6), f'W/"{zlib.crc32(content):x}"'
