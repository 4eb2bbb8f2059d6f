"""Which field of a file, table or record holds what."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from w2v_stream.errors import InputError

# Recognised names, best first. Case and everything but letters and digits are ignored.
_NAMES = {
    "item": "itemid productid listingid articleid movieid trackid songid videoid contentid hotelid bookid skuid sku "
    "stockcode productcode itemcode productsku lineitemsku productnumber itemnumber itemno articlenumber "
    "asin isbn aid iid clickarticleid item product listing article reference",
    "session": "sessionid session sid sessionkey usersession visitid basketid cartid orderid "
    "ordernumber orderno invoiceno invoicenumber invoiceid invoice",
    "user": "userid visitorid customerid customernumber customerno clientid memberid uid user visitor customer "
    "anonymousid userpseudoid",
    "time": "ts timestamp eventtimestamp eventtime eventts clicktimestamp datetime timestampms unixtime occurredat "
    "createdat eventdatetime unixtimestamp timestamputc clicktime viewtime actiontime clickedat viewedat "
    "eventdate invoicedate orderdate date time",
    "clock": "timeofday timeframe time",
    "event": "event eventtype eventname actiontype action type",
    "query": "query searchquery searchterm querytext searchtext searchkeyword searchstring",
    "dwell": "dwell dwelltime dwellseconds dwellsec dwells dwellms dwelltimeseconds dwelltimems timeonpage timespent",
    "nested": "events items itemids products productids batch",
}
_RANKS = {role: {name: rank for rank, name in enumerate(names.split())} for role, names in _NAMES.items()}

_LIKE_A_TIME = re.compile(r"(?:^|[^A-Za-z]|(?<=[a-z])(?=[A-Z]))(?i:date|time|datetime|t(ime)?stamp|ts|at$)(?![a-z])")
_LIKE_A_DATE = re.compile(r"((19|20)\d\d([-/.])\d\d?\3\d\d?|\d\d?([-/.])\d\d?\4(19|20)\d\d)([ T,].*)?")

# What trackers and databases write for a visitor whom they do not know. As an item or an attribute, these are values.
_WORDS_FOR_NOBODY = ("none", "nil", "undefined", "unknown", "anonymous", "guest")
_NOBODY = ("-", "-1", *(form for word in _WORDS_FOR_NOBODY for form in (word, word.title(), word.upper())))

FieldPath = tuple[str, ...]  # a field's name, then the names of the fields inside it


def _split_names(value: object) -> object:
    parts = value if isinstance(value, list | tuple | set | frozenset) else [value]
    if not all(isinstance(part, str | int) for part in parts):
        return value
    return tuple(name.strip() for part in parts for name in str(part).split(",") if name.strip())


EventNames = Annotated[tuple[str, ...], BeforeValidator(_split_names)]


class Mapping(BaseModel):
    """How to read events. A field left unset is recognised by its name, and one set to "" is not read.

    `a.b` names field b inside field a. In a file without a header, columns go by their number, from 1.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True)

    item: str | None = None
    """Field with the item's id."""
    session: str | None = None
    """Field with the session's id."""
    user: str | None = None
    """Field with the user's id, which stands in where there is no session."""
    time: str | None = None
    """Field with the event's time or date."""
    clock: str | None = None
    """Field with the time of day, where the time field holds only a date."""
    event: str | None = None
    """Field with the event's name, which gives it its role."""
    query: str | None = None
    """Field with the text of a search."""
    dwell: str | None = None
    """Field with how long the item was looked at."""
    nested: str | None = None
    """Field with a list of events or of item ids."""
    views: EventNames = ()
    """Event names to learn as views, split by commas. Names that no setting lists keep their default role."""
    conversions: EventNames = ()
    """Event names to learn as conversions, as booking, purchase and order are by default."""
    rejections: EventNames = ()
    """Event names to learn as rejections."""
    queries: EventNames = ()
    """Event names of searches, whose text is in the query field or else in the item field."""
    ignored: EventNames = ()
    """Event names to leave out, as impressions, cancellations and removals are by default."""
    min_dwell_seconds: float = Field(default=0, ge=0, allow_inf_nan=False)
    """Leave out views with a shorter dwell time. Needs dwell_unit."""
    dwell_unit: Literal["s", "ms"] | None = None
    """Unit of the dwell field, which is never guessed."""
    time_unit: Literal["s", "ms", "us", "ns", "excel", "ymd"] | None = None
    """Unit of times given as numbers. By default their size tells. excel counts days, and ymd is 20240314."""
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether the day or the month comes first in a date such as 12/1/2010."""
    encoding: str = "utf-8-sig"
    """Encoding of text files, such as cp1252 or utf-16."""
    placeholders: tuple[str, ...] = (
        *("null", "NULL", "Null", "undefined", "None", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "\\N", " "),
        *("(null)", "(not set)", "[object Object]", "00000000-0000-0000-0000-000000000000"),
    )
    """Texts that mean "no value", as the empty one always does."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError as error:
            raise ValueError(error) from None
        return encoding

    @property
    def nobody(self) -> tuple[str, ...]:
        """The placeholders for a session or a user: more than for an item, unless they were given."""
        is_default = self.placeholders == Mapping.model_fields["placeholders"].default
        return self.placeholders + _NOBODY if is_default else self.placeholders

    def candidates(self, names: Collection[str]) -> dict[str, list[FieldPath]]:
        """For each role that one of `names` can play, the fields that can, best first."""
        return _candidates(self, frozenset(names))

    def columns(
        self, names: Sequence[str], lists: Collection[str] = (), dated: Collection[str] = ()
    ) -> dict[str, FieldPath]:
        """The column for each role in a table, whose columns named in `lists` hold lists, and in `dated`, dates.

        Raises InputError unless they are enough to make events.
        """
        found = {role: paths[0] for role, paths in self.candidates(names).items()}
        for role in _NAMES:
            if role in found and names.count(found[role][0]) > 1:
                raise InputError(f"two columns are named {found[role][0]!r}: rename one")
            if role not in found and getattr(self, role):
                raise InputError(f"no column {getattr(self, role)!r} for --{role} among {listed(names)}")
        nested = found.pop("nested", None)
        if "item" not in found and nested and nested[0] in lists:
            return found | {"nested": nested}
        if "item" not in found:
            raise InputError(f"no item column among {listed(names)}: name it with --item")
        if "session" not in found and "user" not in found and found["item"][0] not in lists:
            raise InputError(f"no session or user column among {listed(names)}: name one with --session or --user")
        if "time" not in found and found["item"][0] not in lists:
            self.check_untimed(names, dated)
        return found

    def check_untimed(self, names: Collection[str], dated: Collection[str] = ()) -> None:
        """Raises InputError if a field that is not read may hold the time, without which rows stay in their order.

        Its name may show that. `dated` are the fields whose values do, which tells in any language.
        """
        read = {path[0] for paths in self.candidates(names).values() for path in paths}
        likely = [name for name in names if (name in dated or _LIKE_A_TIME.search(name)) and name not in read]
        if likely and self.time is None:
            raise InputError(f'the time may be in {listed(likely)}: name it with --time, or give --time "" for none')


def dated_fields(row: object) -> list[str]:
    """The names under which a row or a document has a written date."""
    fields = row.items() if isinstance(row, dict) else ()
    return [name for name, value in fields if isinstance(value, str) and _LIKE_A_DATE.fullmatch(value)]


def listed(names: Collection[str]) -> str:
    """Field names for a message."""
    return ", ".join(repr(name[:40]) for name in list(names)[:30]) + (", ..." if len(names) > 30 else "") or "no fields"


def plain_name(name: str) -> str:
    """Only its letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", name.casefold())


@lru_cache(maxsize=64)
def _candidates(mapping: Mapping, names: frozenset[str]) -> dict[str, list[FieldPath]]:
    plain = {name: plain_name(name) for name in sorted(name for name in names if isinstance(name, str))}
    found: dict[str, list[FieldPath]] = {}
    for role, ranks in _RANKS.items():
        given = getattr(mapping, role)
        if given is None:
            known = [name for name in plain if plain[name] in ranks]
            found[role] = [(name,) for name in sorted(known, key=lambda name: ranks[plain[name]])]
        elif given:
            found[role] = [
                (name, *inner)
                for outer, *inner in dict.fromkeys([(given,), tuple(given.split("."))])
                for name in sorted(plain, key=outer.__ne__)
                if name.strip().casefold() == outer.strip().casefold()
            ]
    if found.get("clock") == found.get("time") or not found.get("time"):
        found.pop("clock", None)
    return {role: paths for role, paths in found.items() if paths}
