import shlex
import subprocess

import pytest

from tests.support import program


def test_bash_completes_commands_flags_and_choices(run, tmp_path):
    (script := tmp_path / "completion").write_text(run("completion", "bash"))

    def offered(*words):
        typed = f"COMP_WORDS=(w2v-stream {shlex.join(words)}); COMP_CWORD={len(words)}"
        asking = f'source "$0"; {typed}; set -- $(complete -p w2v-stream); "${{@: -2:1}}"; echo "${{COMPREPLY[@]}}"'
        return subprocess.check_output([program("bash"), "-c", asking, script], text=True).split()

    assert offered("ro") == ["rollback"]
    assert offered("rollback", "--sk") == ["--skip"]
    assert offered("train", "--preset", "w") == ["word2vec"]


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_script(shell, run):
    assert "rollback" in run("completion", shell)
