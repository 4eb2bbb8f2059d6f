"""Settings checked against their schema, with mistakes told in one line."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from w2v_stream.errors import InputError

Schema = TypeVar("Schema", bound=BaseModel)
_GENSIM_NAMES = {
    "vector_size": "dim",
    "size": "dim",
    "alpha": "learning_rate",
    "ns_exponent": "noise_exponent",
    "sg": "architecture",
    "hs": "objective",
    "iter": "epochs",
}


def validated(schema: type[Schema], values: Mapping[str, Any]) -> Schema:
    """Build `schema`, or raise an InputError that names each bad setting but not its value, which may be secret."""
    try:
        return schema(**values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            name = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                problems.append(f"unknown setting {name!r}{_suggestion(schema, problem['loc'])}")
            else:
                problems.append(f"bad setting {name!r}: {problem['msg'].removeprefix('Value error, ')}")
        raise InputError("; ".join(problems)) from None


def _suggestion(schema: Any, path: tuple[int | str, ...]) -> str:
    for part in path[:-1]:
        schema = schema.model_fields[part].annotation
    name, known = str(path[-1]), list(getattr(schema, "model_fields", ()))
    likely = get_close_matches(_GENSIM_NAMES.get(name, name), known, 1)
    return f" (did you mean {likely[0]!r}?)" if likely else ""
