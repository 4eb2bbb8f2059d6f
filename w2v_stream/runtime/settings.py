"""Every setting of the services. Flags win over `W2V_*` variables, which win over the TOML file."""

import os
import re
import tomllib
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    WrapValidator,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from w2v_stream.errors import InputError
from w2v_stream.events.kafka.brokers import Brokers, Commas
from w2v_stream.events.mapping import Mapping
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.validation import validated

MAX_CONFIG, MAX_DOTS = 1 << 16, 200

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
Port = Annotated[int, Field(ge=1, le=65535)]
Key = Annotated[SecretStr, Field(min_length=16)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def _checked_start(value: Any, check: Callable[[Any], Any]) -> Any:
    try:
        start = check(value)
    except ValidationError:
        raise ValueError('give "auto", "oldest", or a time with its zone, such as 2026-03-01T14:00:00Z') from None
    if isinstance(start, datetime) and start > datetime.now(UTC):
        raise ValueError("that time is in the future")
    return start


class KafkaSettings(Brokers):
    topics: Annotated[list[Name], NoDecode, Commas] = Field(["events"], min_length=1)
    items_topic: Name | None = None
    users_topic: Name | None = None
    group: str | None = None
    start: Annotated[Literal["auto", "oldest"] | AwareDatetime, WrapValidator(_checked_start)] = "auto"
    on_expired: Literal["earliest", "stop"] = "earliest"
    max_reject_share: float = Field(0.9, gt=0, le=1)
    dead_letter_topic: Name | None = None
    dead_letter_file: Path | None = None
    dead_letter_bytes: int = Field(256 << 20, ge=8 << 20)

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        if self.catalogues.keys() & self.topics or (self.items_topic and self.items_topic == self.users_topic):
            raise ValueError("events, items and users need a topic each")
        if self.dead_letter_topic in (*self.topics, *self.catalogues):
            raise ValueError("dead_letter_topic must not be one that is read")
        if self.dead_letter_topic and self.dead_letter_file:
            raise ValueError("give dead_letter_topic or dead_letter_file, not both")
        return self

    @property
    def catalogues(self) -> dict[str, Literal["item", "user"]]:
        """The compacted topics, and whose attributes each holds."""
        named: dict[str | None, Literal["item", "user"]] = {self.items_topic: "item", self.users_topic: "user"}
        return {topic: key for topic, key in named.items() if topic}


class RedisSettings(Section):
    url: SecretStr | None = None


class LearnerSettings(Section):
    checkpoint_seconds: Seconds = 30
    keep_minutes: Annotated[list[Annotated[float, Field(gt=0)]], NoDecode, Commas] = [10, 60, 360, 1440]
    publish_seconds: Seconds = 0.5
    take_over: bool = False
    metrics_host: str = "127.0.0.1"
    metrics_port: Port = 9108


def _check_cluster(address: str) -> str:
    """Any other word might make Ray start a cluster here, on a routable address and open to all."""
    if not re.fullmatch(r"auto|([\w.-]+|\[[0-9A-Fa-f:.]+\]):\d{1,5}", address):
        raise ValueError("give the HOST:PORT of a running Ray cluster's head, or auto on one of its machines")
    return address


class RaySettings(Section):
    address: Annotated[str, AfterValidator(_check_cluster)] | None = None
    learners: int = Field(2, ge=1, le=1024)
    round_seconds: Seconds = 0.5

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if "learners" in self.model_fields_set and not self.address:
            raise ValueError("several learners need a Ray cluster: give --ray HOST:PORT, or set ray.address")
        return self


class ApiSettings(Section):
    host: str = "127.0.0.1"
    port: Port = 8000
    workers: int = Field(1, ge=1, le=64)
    key: Key | None = None
    write_key: Key | None = None
    max_k: int = Field(1000, ge=20)
    max_batch: int = Field(100, ge=1)
    max_list: int = Field(2000, ge=1)
    max_events: int = Field(10_000, ge=1)
    max_body_bytes: int = Field(1 << 20, ge=1024)

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.key and self.key == self.write_key:
            raise ValueError("write_key must differ from key, or all who read could write")
        return self


class MirrorSettings(Section):
    kind: Literal["auto", "vectors", "lists"] = "auto"
    items: int = Field(100_000, ge=1, le=10_000_000)
    rate: int = Field(1000, ge=2)
    k: int = Field(20, ge=1, le=200)
    expire_seconds: int = Field(3600, ge=60, le=2**31)
    metrics_host: str = "127.0.0.1"
    metrics_port: Port = 9109


class LogSettings(Section):
    format: Literal["text", "json"] = "text"
    level: Literal["debug", "info", "warning", "error"] = "info"


class Settings(BaseSettings):
    """docs/configuration.md says what each setting does."""

    model_config = SettingsConfigDict(
        env_prefix="W2V_", env_nested_delimiter="_", env_nested_max_split=1, env_ignore_empty=True, frozen=True
    )

    name: Name = "default"
    folder: Path = Path("w2v-model")
    model: ModelSettings = ModelSettings()
    columns: Mapping = Mapping()
    kafka: KafkaSettings = KafkaSettings()
    redis: RedisSettings = RedisSettings()
    learner: LearnerSettings = LearnerSettings()
    ray: RaySettings = RaySettings()
    api: ApiSettings = ApiSettings()
    mirror: MirrorSettings = MirrorSettings()
    log: LogSettings = LogSettings()

    @classmethod
    def settings_customise_sources(cls, settings_cls: type[BaseSettings], *_: Any, **sources: Any) -> tuple[Any, ...]:
        return sources["init_settings"], _Variables(settings_cls)


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Join the three sources. `flags` is nested like the file, and None in it stands for a flag not given."""
    values = _merged(_merged(_from_file(config), _from_variables()), flags)
    for key in values.keys() - Settings.model_fields.keys():  # the library would take some as its own options
        raise InputError(f"unknown setting {key!r}")
    return validated(Settings, values)


def _from_file(config: Path | None) -> dict[str, Any]:
    if config is None:
        return {}
    try:
        with config.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CONFIG + 1)
        # The parser's memory grows with the square of a dotted key's parts.
        if len(text) > MAX_CONFIG or any(line.count(".") > MAX_DOTS for line in text.split("\n")):
            raise ValueError(f"it may have {MAX_CONFIG:,} characters, and {MAX_DOTS} dots in a line")
        return tomllib.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read the config {config}: {error}") from None


class _Variables(EnvSettingsSource):
    def decode_complex_value(self, field_name: str, field: Any, value: Any) -> Any:
        """A list need not be JSON: a setting may split plain text itself."""
        return super().decode_complex_value(field_name, field, value) if value.lstrip()[:1] in "[{" else value


def _from_variables() -> dict[str, Any]:
    # The library passes over a variable that matches no section, which would hide a slip of the pen.
    for variable in os.environ:
        section, _, key = variable.removeprefix("W2V_").lower().partition("_")
        field = Settings.model_fields.get(section)
        if variable.startswith("W2V_") and (field is None or bool(key) != isinstance(field.default, BaseModel)):
            raise InputError(f"unknown setting {variable!r} in the environment")
    try:
        return _Variables(Settings)()
    except SettingsError as error:
        raise InputError(f"a W2V_ variable cannot be read: {error}") from None


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, dict):
            below = base.get(key, {})
            merged[key] = _merged(below, value) if isinstance(below, dict) else below
        elif value is not None:
            merged[key] = value
    return merged
