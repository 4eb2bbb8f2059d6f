"""What an event's name says about its item, where no setting says otherwise."""

import re
from functools import lru_cache

from w2v_stream.events.batch import Role

# Beside the values of `Role`, two for events that are counted and then left out.
IGNORED, SHORT = len(Role), len(Role) + 1
ROLE_NAMES = (*(role.name.lower() for role in Role), "ignored", "short")

LONGEST_NAME = 200  # characters that count

_DONE = r"(complet(e|ed|ion)|confirm(ed|ation)?|success(ful)?|succeeded|placed|made|created|paid|done|finished)"
_GOODS = r"(item|product|listing)s?"
_DEAL = (
    r"purchase[ds]?|bookings?|\bbook(ed)?|(\b|place|pre|re)order(s|ed)?|transactions?|conversions?|\bconverted"
    rf"|\bbuys?|bought|reserv(ations?|ed?)|\bsales?|\bsold|(checkout|payment) ?{_DONE}|{_DONE} ?(checkout|payment)"
)

# Patterns over the name's lower-case words. The first that is found decides, and with none the event is a view.
_RULES = [
    (Role.VIEW, r"(result|impression)s? ?click|click.*result"),
    (IGNORED, r"cancel|refund|charge ?back|returned|\breturns?\b(?! (visit|flight|trip|to))|\bvoid|fail|abandon"),
    (IGNORED, r"remov|delet|\bun ?(like|fav|save|follow|subscrib|wish|book)|(payment|card|transaction) ?(decl|reject)"),
    (IGNORED, r"impression|exposure|\b(shown|displayed|served|skip|ignored)|view ?item ?list\b|\blist ?viewed"),
    (IGNORED, r"\b(sort|filter)"),
    (Role.REJECTION, r"reject|declin|\bden(y|ied)|dislike|thumbs? ?down|not ?interested"),
    # Looking at an order or setting out on one is no conversion, and picking what a search found is no search.
    (Role.VIEW, r"view|click|\b(tap|open|select|show|see|start|begin|init\w*|add|edit|update|track|request)(ed)?\b"),
    (Role.CONVERSION, rf"({_DEAL})( ?({_DONE}|{_GOODS}|accepted|now|event|v? ?\d+))*$"),
    (Role.VIEW, rf"result|for ?{_GOODS}$"),
    (Role.QUERY, r"(?<!re)search|\bquer(y|ies)"),
]


@lru_cache(maxsize=4096)
def default_role(name: str) -> int:
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()
    return next((role for role, pattern in _RULES if re.search(pattern, words)), Role.VIEW)
