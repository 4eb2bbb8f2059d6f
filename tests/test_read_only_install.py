import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import w2v_stream

NOBODY = 65534
COMMAND = ["inspect", "words.txt", "--json"]  # the least that compiles a kernel
# The interpreter may lie where only root can read, so root first uses all that the second run will import.
PROGRAM = f"""
import os, sys
if os.getuid() == 0:
    import numba
    from w2v_stream.cli import main
    numba.njit(lambda: 0)()
    main({COMMAND})
    for name in [name for name in sys.modules if name.startswith("w2v_stream")]:
        del sys.modules[name]
    os.setgroups([]), os.setgid({NOBODY}), os.setuid({NOBODY})
sys.path.insert(0, os.getcwd())
os.environ.update(HOME=os.getcwd(), XDG_CACHE_HOME=os.getcwd())
from w2v_stream import cli
assert cli.__file__.startswith(os.getcwd()) and not os.access(".", os.W_OK)
cli.main({COMMAND})
print("done")
"""


def test_a_command_runs_from_a_read_only_install_as_a_user_without_a_home():
    package = Path(w2v_stream.__file__).parent
    with tempfile.TemporaryDirectory() as name:  # only its owner may enter a tmp_path
        folder = Path(name)
        shutil.copytree(package, folder / package.name, ignore=shutil.ignore_patterns("__pycache__"))
        (folder / "words.txt").write_text("one two three\n")
        for path in (paths := {folder, *folder.rglob("*")}):
            path.chmod(0o555)
        environment = os.environ | {"PYTHONPATH": str(package.parent)}
        environment.pop("NUMBA_CACHE_DIR", None)
        command = [sys.executable, "-P", "-c", PROGRAM]
        child = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert (child.returncode, child.stderr) == (0, "")
        assert '"events": 3' in child.stdout.splitlines()[-2]
        assert {folder, *folder.rglob("*")} == paths
