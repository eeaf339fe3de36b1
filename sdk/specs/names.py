"""Users' names: when two are the same, and how to show one so that it stays a name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from ouroboros.errors import InputError

BARE_NAME = r"[^\W\d][\w.]*"
KEYWORDS = ("and", "or")
SECOND = "\t"  # After a name, it stands for the second of two runs. No name has one of its own.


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
    if name.endswith(SECOND):
        return f"{shown(name[:-1])}'"
    is_word = re.fullmatch(BARE_NAME, name) and name.isprintable() and name.lower() not in KEYWORDS
    return name if is_word else quoted(name, "`")


def listed(texts: Sequence[str], most: int) -> str:
    more = [f"and {len(texts) - most + 1:,} more"] if len(texts) > most else []
    return ", ".join([*texts[: most - len(more)], *more])


def as_text(what: str, text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"{what} must be text, not {text!r}")
    if any(letter < " " or "\ud800" <= letter <= "\udfff" for letter in text):
        raise InputError(f"{what} {text!r} holds a control character")
    return text


def as_names(what: str, names: object) -> tuple[str, ...]:
    """One name, or a list of different ones."""
    if isinstance(names, str):
        names = [names]
    if not isinstance(names, Iterable):
        raise InputError(f"{what}: expected a list of names, not {names!r}")
    seen: dict[str, None] = {}
    for name in names:
        if not as_text(f"{what}: the name", name) or name in seen:
            raise InputError(f"{what}: the name {name!r} is empty or repeated")
        seen[name] = None
    return tuple(seen)


def confirm_same_names(what: str, own: Sequence[str], given: Sequence[str]) -> None:
    """Other names altogether, as in VNN-LIB, go by position. A mixture is a mistake."""
    both = [*own, *given]
    from_vnnlib = all(re.fullmatch(r"[XY]_\d+", name) for name in given)
    case_counts = from_vnnlib or len(set(map(loosely, own))) < len(own)
    names = both if case_counts else list(map(loosely, both))
    has, asks = names[: len(own)], names[len(own) :]
    if has != asks and set(has) & set(asks):
        raise InputError(f"the spec must name {what}, in order: {', '.join(map(shown, own))}")
