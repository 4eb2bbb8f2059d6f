"""The `w2v-stream` command. A command's module is imported only when it runs."""

import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from w2v_stream.errors import InputError, W2VError, printable

if TYPE_CHECKING:
    from cyclopts import App

_COMMANDS = {
    "demo": "Run the whole product on this machine.",
    "learn": "Learn from Kafka or files, and publish snapshots.",
    "serve": "Answer over HTTP from Redis or a model folder.",
    "mirror": "Keep similar items in Redis, for backends in any language.",
    "status": "Show a learner's lag, ages, quality, problems and checkpoints.",
    "pause": "Have a learner read no events.",
    "resume": "Have a paused learner read on.",
    "pin": "Keep serving the present model, or an earlier checkpoint.",
    "unpin": "Serve the newest model again.",
    "rollback": "Learn on from an earlier checkpoint, without the bad events.",
    "produce": "Send event files to Kafka.",
    "simulate": "Send a simulated marketplace to Kafka, until stopped.",
    "sample": "Write the files of a simulated marketplace, to try things on.",
    "inspect": "Show how event or text files are read, and what they hold.",
    "train": "Learn a model from event or text files, or from a graph.",
    "similar": "List the items most like an item, or answer an analogy.",
    "similarity": "Print the cosine of two items' vectors.",
    "recommend": "List the items to show next in a session.",
    "search": "List the items nearest to a search query.",
    "features": "Compare candidates with a user's histories, for a ranker.",
    "evaluate": "Replay event files, and compare the recommender with baselines.",
    "score": "Score word vectors on analogy and word-similarity files.",
    "export": "Write a model's vectors for other tools.",
    "completion": "Print a script that completes commands and flags in a shell.",
}
_MODULES = dict.fromkeys(("pause", "resume", "pin", "unpin"), "orders")  # any other command has its own


class _OneLine(logging.StreamHandler):  # type: ignore[type-arg]
    """Prints warnings until a command sets up logging of its own."""

    def emit(self, record: logging.LogRecord) -> None:
        print(f"warning: {printable(record.getMessage())}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A mistake ends it with one line on standard error."""
    logging.lastResort = _OneLine()
    try:
        _run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would complain
        sys.exit(141)
    except (W2VError, OSError) as error:
        message = " ".join(str(error).splitlines())
        if any(handler.name == "json" for handler in logging.root.handlers):
            logging.getLogger(__name__).error("%s", message)  # a log of JSON lines ends with one too
        else:
            print(f"error: {printable(message)}", file=sys.stderr)
        sys.exit(1)


def make_app() -> "App":
    from cyclopts import App, Parameter  # here, so that Ctrl-C is quiet during the import too

    app = App(
        name="w2v-stream",
        help="A streaming item2vec recommender.",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for place, (name, summary) in enumerate(_COMMANDS.items()):
        app.command(f"{__name__}.{_MODULES.get(name, name)}:{name}", name=name, help=summary, sort_key=place)
    return app


def _run(arguments: Sequence[str] | None) -> None:
    from cyclopts import CycloptsError

    try:
        make_app()(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        cause = error.__cause__  # pydantic's own text for a bad value runs over many lines
        problems = cause.errors() if cause and hasattr(cause, "errors") else []
        flags = [f"--{str(bad['loc'][0]).replace('_', '-')}: {bad['msg']}" for bad in problems if bad["loc"]]
        raise InputError("; ".join(flags) or str(error)) from None
