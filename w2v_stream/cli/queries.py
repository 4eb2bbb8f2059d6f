"""What the commands that list items share: their filters, and how they print."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from w2v_stream.cli.options import Json
from w2v_stream.cli.output import print_json, print_table

if TYPE_CHECKING:
    from w2v_stream.retrieval.filters import Filters
    from w2v_stream.retrieval.snapshot import Snapshot

log = logging.getLogger(__name__)

Texts = Annotated[tuple[str, ...], Parameter(json_list=False, json_dict=False)]
Ids = Annotated[Texts, Parameter(consume_multiple=True)]


@Parameter(name="*", group="Results")
@dataclass(frozen=True, kw_only=True)
class Listing:
    where: Texts = ()
    """A filter: market=Paris, price=50..200, or JSON. Give it again for more; under one name, either may hold."""
    allow: Ids = ()
    """The only items that may be listed."""
    deny: Ids = ()
    """Items that may not be listed."""
    attributes: bool = False
    """Show each item's attributes."""
    as_json: Json = False

    def filters(self, snapshot: "Snapshot") -> "Filters":
        from w2v_stream.retrieval.asking import typed_ids
        from w2v_stream.retrieval.conditions import where_of

        allow, deny = typed_ids(self.allow, snapshot), typed_ids(self.deny, snapshot)
        return {"where": where_of(self.where), "allow": allow, "deny": deny}

    def show(
        self, snapshot: "Snapshot", results: list[tuple[str, float]], session: tuple[str, ...] | None = None
    ) -> None:
        """With a session, the scores are explained."""
        ids = [item for item, _ in results]
        parts: dict[str, list[Any]] = {"id": ids, "score": [score for _, score in results]}
        if session is not None:
            parts["signals"] = snapshot.explain(ids, session)
        if self.attributes:
            parts["attributes"] = snapshot.attributes(ids)
        items = [dict(zip(parts, values, strict=True)) for values in zip(*parts.values(), strict=True)]
        if self.as_json:
            print_json({"items": items})
        elif not items:
            hint = ": values keep their letter case, and each needs a --where of its own" if self.where else ""
            log.warning("no item was found%s", hint)
        else:
            names = sorted({name for item in items for name in item.get("attributes", ())})
            print_table(
                [["item", "score", *items[0].get("signals", ()), *names], *(_line(item, names) for item in items)]
            )


PLAIN = Listing()


def _line(item: dict[str, Any], names: list[str]) -> list[Any]:
    scores = [f"{score:.3f}" for score in [item["score"], *item.get("signals", {}).values()]]
    return [item["id"], *scores, *(item["attributes"].get(name, "") for name in names)]
