"""`w2v-stream inspect`"""

from pathlib import Path

import numpy as np

from w2v_stream.cli.options import Columns, Config, Json, Text, given, read_text_or_events
from w2v_stream.cli.output import print_json, print_table, progress_bars
from w2v_stream.runtime.settings import load_settings


def inspect(
    files: list[Path], /, *, text: Text = False, as_json: Json = False, config: Config = None, columns: Columns = None
) -> None:
    """Show how event or text files are read, and what they hold.

    Args:
        files: CSV, JSON Lines or Parquet files, read as one log; or text files.
    """
    settings = load_settings(config, columns=given(columns))
    with progress_bars() as bars:
        summary = read_text_or_events(files, text, settings.columns, bars).summary()
    if as_json:
        print_json(summary)
        return
    counts = [(name, f"{summary[name]:,}") for name in ("events", "sessions", "items", "skipped")]
    if largest := summary.get("largest_session"):
        counts.append(("largest session", f"{largest['events']:,} events, of {largest['id'][:40]!r}"))
    ends = [(end, summary[f"{end}_ts"]) for end in ("first", "last")]
    times = [(end, f"{np.datetime64(ts, 'ms')}Z") for end, ts in ends if ts is not None]
    print_table([*counts, *times, *((f"--{role}", name) for role, name in summary["mapping"].items())])
    names = summary.get("event_names", [])
    if any(row["name"] or row["role"] != "view" for row in names):
        rows = [(row["name"] or "(none)", f"{row['events']:,}", row["role"], row["example"][:40]) for row in names]
        print()
        print_table([("name", "events", "role", "example"), *rows])
        print("\nThe model gets {events:,} events, of {items:,} items.".format(**summary["learnt"]))
        print("To change a name's role, give it to --views, --conversions, --rejections, --queries or --ignored.")
