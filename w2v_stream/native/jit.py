"""How functions are compiled, and cached on disk."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching

Function = TypeVar("Function", bound=Callable[..., Any])

# No `nnan` or `ninf`: kernels compare against infinities, and a NaN must stay visible.
# No `reassoc`: a callee is optimised again inside each caller, and would give other bits once loaded from the cache.
FAST_MATH = ("contract", "nsz", "arcp")
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": set(FAST_MATH), "no_cfunc_wrapper": True}

_PACKAGE = Path(__file__).parent.parent
_SOURCES = sorted(path for part in ("native", "retrieval", "learning") for path in (_PACKAGE / part).rglob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


class _CacheFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Numba misses edits to a callee in another file, so the names of cache files carry a digest of them all."""

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}-{_DIGEST}"


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _CacheFiles

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Two processes that saved different signatures at once would give both the same file."""
        from filelock import FileLock

        with FileLock(Path(self.cache_path, "kernels.lock")):
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL."""
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def piece(function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined and counts no references, so it cannot allocate."""
    return cast(Function, numba.njit(**_OPTIONS, forceinline=True, no_cpython_wrapper=True, _nrt=False)(function))
