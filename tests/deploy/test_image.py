"""The Dockerfile. test_compose.py and test_chart.py run what its steps install."""

import pytest

from tests.deploy.containers import run, stages
from tests.deploy.monitoring import ROOT


def test_the_builder_gets_just_what_is_copied():
    build, _ = stages()
    copied = {source for instruction, argument in build if instruction == "COPY" for source in argument.split()[:-1]}
    patterns = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert patterns[0] == "*"
    assert {pattern[1:] for pattern in patterns if pattern.startswith("!")} == copied


def test_it_runs_as_a_numbered_user_on_the_python_that_it_was_built_with():
    build, final = map(dict, stages())
    assert build["FROM"] == f"{final['FROM']} AS build"
    user = int(final["USER"].partition(":")[0])  # Kubernetes cannot tell that a name is not root's
    assert user > 0
    assert f"--uid {user} " in final["RUN"]


@pytest.mark.deploy
def test_every_file_of_the_package_is_installed(image):
    def files(package):
        return {path.relative_to(package) for path in package.rglob("*.*") if "__pycache__" not in path.parts}

    (installed,) = image.installed.glob("lib/*/site-packages/w2v_stream")
    assert files(installed) == files(ROOT / "w2v_stream")
    assert "learn" in run(image.installed / "bin/w2v-stream", "--help", env={}).stdout
