"""Ids as callers give them."""

from collections.abc import Container, Iterable
from numbers import Integral, Real

from w2v_stream.errors import InputError

Id = str | int


def typed_ids(texts: Iterable[str] | None, known: Container[str]) -> list[str] | None:
    """Ids from a command line or a URL, where commas part them unless the whole is an id that the model knows."""
    return [item for text in texts for item in ([text] if text in known else text.split(","))] if texts else None


def one_or_more(items: Id | Iterable[Id]) -> Iterable[Id]:
    if type(items) is list or type(items) is tuple:  # asking an abstract class takes longer
        return items
    return items if isinstance(items, Iterable) and not isinstance(items, str | bytes) else [id_text(items)]


def id_texts(items: Iterable[Id]) -> list[str]:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise InputError(f"expected a list of ids, not {items!r}")
    return [item if type(item) is str else id_text(item) for item in items]


def id_text(item: object) -> str:
    """42 and 42.0 are the id "42", as they are in events."""
    if type(item) is str:
        return item
    if isinstance(item, Real) and item % 1 == 0:
        return str(int(float(item)) if not isinstance(item, Integral) else item)
    if isinstance(item, list | tuple | set | dict):
        raise InputError(f"expected an id, not a {type(item).__name__}")
    return str(item)
