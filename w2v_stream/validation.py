"""Settings checked against their schema, with mistakes told in one line."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from w2v_stream.errors import InputError

Schema = TypeVar("Schema", bound=BaseModel)


def validated(schema: type[Schema], values: Mapping[str, Any]) -> Schema:
    """Build `schema`, or raise an InputError that names each bad setting but not its value, which may be secret."""
    try:
        return schema(**values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            name = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                problems.append(f"unknown setting {name!r}")
            else:
                problems.append(f"bad setting {name!r}: {problem['msg'].removeprefix('Value error, ')}")
        raise InputError("; ".join(problems)) from None
