"""Servers and child processes on this machine, which end when their `with` block does."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from w2v_stream.errors import W2VError

# kafka-python cannot negotiate with the embedded broker, and must be told a version that it speaks.
EMBEDDED_API_VERSION = "2.3"
_STOP_SECONDS = 10


class Child:
    """A process whose output goes to a file."""

    def __init__(self, name: str, command: Sequence[str], log: Path, variables: Mapping[str, str]) -> None:
        self.name, self._log = name, log
        # The user's own W2V_ variables may name a live system, which these processes must never touch.
        inherited = {key: value for key, value in os.environ.items() if not key.upper().startswith("W2V_")}
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=inherited | dict(variables)
            )

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop()
        except subprocess.TimeoutExpired:
            pass
        finally:
            self.process.kill()
            self.process.wait()

    def stop(self) -> int:
        """Send SIGTERM and give the exit status."""
        self.process.terminate()
        return self.process.wait(_STOP_SECONDS)

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def check(self) -> None:
        """Raise if the process has ended."""
        status = self.process.poll()
        if status is not None:
            last = self.output().strip().rpartition("\n")[2]
            raise W2VError(f"{self.name} ended with status {status}; its last line was: {last}")


def service(command: Sequence[str], log: Path, variables: Mapping[str, str]) -> Child:
    """Run `w2v-stream COMMAND`."""
    return Child(f"w2v-stream {command[0]}", [sys.executable, "-P", "-m", "w2v_stream", *command], log, variables)


def redis_server(program: str, port: int, folder: Path, password: str) -> Child:
    """A Redis on loopback that writes nothing to disk. The password is in a file, out of sight of `ps`."""
    config = folder / "redis.conf"
    config.write_text(f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\n')
    return Child("Redis", [program, str(config), "--dir", str(folder)], folder / "redis.log", {})


@contextmanager
def embedded_broker() -> Iterator[str]:
    """The address of librdkafka's mock cluster, which speaks Kafka's protocol and keeps about 5 MB a partition."""
    try:
        from confluent_kafka import Producer
    except ImportError:
        raise W2VError("the embedded broker needs the 'demo' extra: in a clone, run pip install '.[demo]'") from None
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 3})  # the cluster lives as long as this object
    try:
        (broker,) = owner.list_topics(timeout=10).brokers.values()
        yield f"{broker.host}:{broker.port}"
    finally:
        owner.close()
