"""What an engine would do with the Dockerfile and a container's settings, done with folders and plain processes."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx

from tests.deploy.monitoring import ROOT
from tests.servers import SERVERS
from tests.support import eventually
from w2v_stream.runtime.local import Child

TOOLS = {"helm": "kubernetes-helm", "docker-compose": "docker-compose"}  # and their packages


def run(*command, check=True, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0 or not check, result.stdout + result.stderr
    return result


def tool(name, *arguments, **options):
    """Run a tool of `make check-deploy`, with no engine, cluster or password of the user's in reach."""
    path = SERVERS / TOOLS[name] / "bin" / name
    assert path.exists(), f"{path} is missing: `make check-deploy` installs it"
    nothing = {"HOME": SERVERS / "none", "DOCKER_HOST": f"unix://{SERVERS}/none"}
    return run(path, *arguments, env=nothing, **options)


def swapped(text, swaps):
    return re.sub("|".join(map(re.escape, sorted(swaps, key=len, reverse=True))), lambda old: str(swaps[old[0]]), text)


def stages():
    """The Dockerfile's stages, each as pairs of an instruction and its argument."""
    text = re.sub(r"(?m)^#.*|\\\n", "", (ROOT / "deploy/Dockerfile").read_text())
    return [re.findall(r"(?m)^([A-Z]+) (.+)", stage) for stage in re.split(r"(?m)^(?=FROM )", text)[1:]]


class Image:
    """The build stage is run under `folder`, with a new environment of this Python for the base image's."""

    def __init__(self, folder):
        self._folder, self.installed = folder, folder / "opt/w2v-stream"
        build, final = stages()
        run(sys.executable, "-m", "venv", folder / "base")
        self._build(build)

        self.final = dict(final)
        assert self.final["COPY"] == "--from=build /opt/w2v-stream /opt/w2v-stream"
        self.variables = _assignments(self.final["ENV"].replace("$PATH", os.defpath))
        self.kernels = folder / "kernels"
        self.kernels.mkdir()

    def _build(self, steps):
        variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        variables["PATH"] = f"{self._folder}/base/bin:{os.defpath}"
        for instruction, argument in steps:
            argument = argument.replace("/opt/w2v-stream", str(self.installed))
            match instruction:
                case "WORKDIR":
                    (work := self._folder / argument.lstrip("/")).mkdir()
                case "ENV":
                    variables |= _assignments(argument)
                case "COPY":
                    *sources, target = argument.split()
                    for source in map(ROOT.joinpath, sources):
                        if source.is_dir():
                            shutil.copytree(source, work / target, ignore=shutil.ignore_patterns("__pycache__"))
                        else:
                            shutil.copy(source, work / target)
                case "RUN":
                    run("sh", "-c", argument, cwd=work, env=variables)
                case other:
                    assert other == "FROM"
        shutil.rmtree(work)  # the last stage does not have it


class Container(Child):
    """The image's entry point. `files` are mounted texts by path, and `swaps` put loopback addresses for the real."""

    def __init__(self, image, folder, arguments, variables, files, swaps):
        self.data = folder / "data"
        self.data.mkdir(parents=True)
        paths = {"/opt/w2v-stream": image.installed, "/data": self.data, "/etc/w2v-stream": folder / "etc/w2v-stream"}
        self._swaps = swaps | paths
        mount(files, folder, self._swaps)
        variables = {name: swapped(value, self._swaps) for name, value in (image.variables | variables).items()}
        Path(variables["NUMBA_CACHE_DIR"]).symlink_to(image.kernels)  # so that they are compiled once for all tests
        self._enter = ["sh", "-c", 'cd "$0" && exec env -i "$@"', swapped(image.final["WORKDIR"], paths)]
        self._enter += [f"{name}={value}" for name, value in (variables | {"HOME": self.data}).items()]
        command = self._command([*json.loads(image.final["ENTRYPOINT"]), *arguments])
        super().__init__(arguments[0], command, folder / "log", {})

    def passes(self, command):
        """Whether a command, such as a health check, succeeds in here."""
        self.check()
        return run(*self._command(command), check=False).returncode == 0

    def answers(self, port, path, **request):
        """The response, once it is a success. `port` is the container's own."""

        def attempt():
            self.check()
            url, method = f"http://127.0.0.1:{self._swaps[str(port)]}{path}", "POST" if "json" in request else "GET"
            try:
                response = httpx.request(method, url, trust_env=False, verify=False, **request)
            except httpx.TransportError:
                return None
            assert response.status_code not in (401, 403), response.text
            return response if response.is_success else None

        return eventually(attempt)

    def _command(self, words):
        return [*self._enter, *(swapped(word, self._swaps) for word in words)]


def mount(files, folder, swaps):
    for path, text in files.items():
        (file := folder / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(swapped(text, swaps))


def bearing(key):
    return {"authorization": f"Bearer {key}"}


def _assignments(text):
    return dict(word.split("=", 1) for word in shlex.split(text))
