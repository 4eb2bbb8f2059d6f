"""Where the brokers are, how to log in, and with which client."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated, Literal, Self, cast

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, FilePath, SecretStr, model_validator
from pydantic_settings import NoDecode

from w2v_stream.errors import InputError
from w2v_stream.events.kafka.client import Client

CLIENTS = {"kafka-python": "pure", "confluent-kafka": "confluent"}  # and their modules


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _check_address(address: str) -> str:
    if not re.fullmatch(r"([\w.-]+|\[[0-9A-Fa-f:.]+\]):\d{1,5}", address):
        raise ValueError("a broker's address is HOST:PORT")
    return address


Commas = BeforeValidator(_split_commas)
Address = Annotated[str, AfterValidator(_check_address)]


class Brokers(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    servers: Annotated[list[Address], NoDecode, Commas] = []
    client: Literal["auto", "kafka-python", "confluent-kafka"] = "auto"
    api_version: Annotated[str, Field(pattern=r"^\d+(\.\d+){1,2}$")] | None = None
    tls: bool = False
    tls_ca: FilePath | None = None
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    tls_key_password: SecretStr | None = None
    sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    username: str | None = None
    password: SecretStr | None = None

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        if len({bool(self.sasl), bool(self.username), bool(self.password)}) > 1:
            raise ValueError("sasl, username and password go together")
        if (self.tls_ca or self.tls_cert or self.tls_key) and not self.tls:
            raise ValueError("certificates are given, but tls is not true")
        return self

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT")

    def checked_client(self) -> str:
        """The name of the client to use. Raises unless it is installed and has a broker to call."""
        if not self.servers:
            raise InputError("no Kafka broker is named: give --kafka HOST:PORT, or set kafka.servers")
        if self.client != "kafka-python" and find_spec("confluent_kafka"):
            return "confluent-kafka"
        if self.client == "confluent-kafka":
            raise InputError("confluent-kafka is not installed: in a clone, run pip install '.[confluent]'")
        return "kafka-python"

    def load_client(self) -> Client:
        return cast(Client, import_module(f"{__package__}.{CLIENTS[self.checked_client()]}"))
