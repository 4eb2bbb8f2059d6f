import pytest

from tests.cli.conftest import refusal, run  # noqa: F401
from tests.faults.conftest import broker, client, folder, kafka, learn, shop, variables  # noqa: F401


@pytest.fixture
def operate(run, variables, monkeypatch):  # noqa: F811
    """Runs a command with the learner's settings, as in its container."""

    def operate(*arguments):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(f"W2V_{name.upper()}", str(value))
            return run(*arguments)

    return operate
