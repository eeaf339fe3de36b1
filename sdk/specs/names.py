"""Users' names: when two are the same, and how to show one so that it stays a name."""

import re
import unicodedata
from collections.abc import Sequence

from ouroboros.errors import InputError

BARE_NAME = r"[^\W\d][\w.]*"


def loosely(name: str) -> str:
    """Letter case is ignored, and spaces, hyphens and underscores are alike."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def printable(text: str) -> str:
    """With escapes for line breaks, control characters, and whatever else does not print."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def quoted(text: str, mark: str = '"') -> str:
    """On one line, and with no way to end the quotation early."""
    return mark + printable(text.replace("\\", "\\\\").replace(mark, f"\\{mark}")) + mark


def shown(name: str) -> str:
    """Of an input or an output. Any but one word is in backticks, as in a claim."""
    is_word = re.fullmatch(BARE_NAME, name) and name.isprintable() and name.lower() != "or"
    return name if is_word else quoted(name, "`")


def confirm_same_names(what: str, own: Sequence[str], given: Sequence[str]) -> None:
    """Other names altogether, as in VNN-LIB, go by position. A mixture is a mistake."""
    both = [*own, *given]
    from_vnnlib = all(re.fullmatch(r"[XY]_\d+", name) for name in given)
    case_counts = from_vnnlib or len(set(map(loosely, own))) < len(own)
    names = both if case_counts else list(map(loosely, both))
    has, asks = names[: len(own)], names[len(own) :]
    if has != asks and set(has) & set(asks):
        raise InputError(f"the spec must name {what}, in order: {', '.join(map(shown, own))}")
