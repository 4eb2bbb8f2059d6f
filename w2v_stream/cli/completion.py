"""`w2v-stream completion`"""

from typing import Literal

from w2v_stream.cli import make_app


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that completes commands and flags in a shell."""
    print(make_app().generate_completion(shell=shell))
