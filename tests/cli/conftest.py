import json

import pytest

from w2v_stream.cli import main


@pytest.fixture
def run(capsys):
    def run(*arguments):
        capsys.readouterr()
        main(list(map(str, arguments)))
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in arguments else out

    return run


@pytest.fixture
def refusal(run, capsys):
    def refusal(*arguments):
        with pytest.raises(SystemExit) as stopped:
            run(*arguments)
        assert stopped.value.code == 1
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return refusal
