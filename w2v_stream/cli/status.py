"""`w2v-stream status`"""

import sys
import time
from pathlib import Path
from typing import Any

from w2v_stream.cli.options import Config, Json
from w2v_stream.cli.orders import checkpoints_in, shown
from w2v_stream.cli.output import print_json, print_table
from w2v_stream.cli.services import Name, Redis
from w2v_stream.errors import InputError, printable
from w2v_stream.runtime.settings import load_settings
from w2v_stream.storage.checkpoints import Checkpoint, held, listed
from w2v_stream.storage.orders import read_orders
from w2v_stream.storage.report import Report
from w2v_stream.storage.snapshots import FolderStore, SnapshotStore

_FEWEST_PREDICTIONS = 2000  # the hit rates are over so many, so a younger model is not judged
_FIGURES = ("events", "items", "lag", "records", "rejects", "loss", "hit_rate", "trending_hit_rate", "paused", "pinned")


def status(
    folder: Path | None = None,
    /,
    *,
    redis: Redis = None,
    name: Name = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show how a learner is doing, and exit with 1 if something is wrong. A pause or a pin is not.

    Args:
        folder: The learner's folder, to ask in place of Redis.
    """
    if folder and redis:
        raise InputError("give either a folder or --redis, not both")
    settings = load_settings(config, name=name, folder=folder, redis={"url": redis})
    if settings.redis.url and not folder:
        from w2v_stream.storage.redis_store import RedisStore

        store: SnapshotStore = RedisStore(settings.redis.url.get_secret_value(), settings.name)
        found = _status(store, settings.folder, listed(settings.folder))
    else:
        found = _status(FolderStore(settings.folder), settings.folder, checkpoints_in(settings.folder))
    (print_json if as_json else _print)(found)
    if found["problems"]:
        sys.stdout.flush()
        sys.exit(1)


def _status(store: SnapshotStore, folder: Path, checkpoints: list[Checkpoint]) -> dict[str, Any]:
    head, report = store.head(), store.read_report()
    found: dict[str, Any] = {name: getattr(report, name, None) for name in _FIGURES}
    found |= {
        "generation": head and head.generation,
        "snapshot_age_seconds": _age(head.generation / 1000 if head else None),
        "checkpoint_age_seconds": _age(report.checkpoint_at if report else None),
        "report_age_seconds": _age(report.written_at if report else None),
        "problems": _problems(report) + ["No snapshot is published."] * (head is None),
    }
    # Beside Redis, the folder in the settings may be another model's.
    if checkpoints and (isinstance(store, FolderStore) or (head and head.model_id == checkpoints[0].about.model_id)):
        orders = read_orders(folder)
        found |= {"paused": orders.paused, "pinned": orders.pinned}
        if orders.number > (report.orders if report else 0):
            found["problems"].append("No learner has obeyed the latest orders yet.")
        reasons = held(orders, checkpoints)
        found["checkpoints"] = [
            {"number": number, "time": shown(about.taken_at), "events": about.events, "kept_as": reasons.get(number)}
            for number, _, about in checkpoints
        ]
    return found


def _problems(report: Report | None) -> list[str]:
    if report is None:
        return ["No learner has reported in the last hour."]
    problems = [f"The learner has not reported for {report.age:.0f} seconds."] * report.is_overdue + report.problems
    if report.predictions >= _FEWEST_PREDICTIONS and (report.hit_rate or 0) < (report.trending_hit_rate or 0):
        problems.append("The model predicts the next item less often than the trending list does.")
    return problems


def _age(since: float | None) -> float | None:
    return None if since is None else round(max(0.0, time.time() - since), 1)


def _print(found: dict[str, Any]) -> None:
    def line(form: str, *names: str) -> str:
        values = [found[name] for name in names]
        return "unknown" if None in values else form.format(*values)

    print_table(
        [
            ("Paused", {True: "yes", False: "no", None: "unknown"}[found["paused"]]),
            ("Pinned", line("to checkpoint {}", "pinned") if found["pinned"] else line("no", "paused")),
            ("Model", line("{:,} events, {:,} items", "events", "items")),
            ("Lag", line("{:,} records", "lag")),
            ("Rejected", line("{:,} of {:,} records", "rejects", "records")),
            ("Hit rate", line("{:.3f}, and {:.3f} for trending", "hit_rate", "trending_hit_rate")),
            ("Generation", line("{}, {:,.0f} s old", "generation", "snapshot_age_seconds")),
            ("Saved", line("{:,.0f} s ago", "checkpoint_age_seconds")),
            ("Reported", line("{:,.0f} s ago", "report_age_seconds")),
        ]
    )
    if checkpoints := found.get("checkpoints"):
        print()
        rows = [(each["number"], each["time"], f"{each['events']:,}", each["kept_as"] or "") for each in checkpoints]
        print_table([("Checkpoint", "Time", "Events", "Kept as"), *rows])
    print("", *map(printable, found["problems"] or ["No problems."]), sep="\n")
