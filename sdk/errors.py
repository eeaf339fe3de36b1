"""The package's exceptions, and helpers that make their messages name a place and a remedy."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class InputError(ValueError):
    """A file, spec, row or argument is wrong."""


class Rejected(Exception):
    """The checker did not accept a bundle. `reason` is the name of the runtime's status, in lower
    case: `format`, `version`, `digest`, `limit`, `proof`, `requirement`, `arithmetic` or
    `signature`."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message, reason)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[0])


class NotProved(Exception):
    """What was asked for has no proof, in a call that has no verdict to give."""


@contextmanager
def place(where: object) -> Iterator[None]:
    """Puts `where` in front of the message of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def unknown(what: str, name: object, known: Collection[str]) -> InputError:
    import difflib

    by_case = {each.casefold(): each for each in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_case, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"unknown {what} {name!r}; did you mean {by_case[nearest[0]]!r}?")
    listed = ", ".join(list(known)[:20]) + (", ..." if len(known) > 20 else "")
    return InputError(f"unknown {what} {name!r}; expected one of: {listed}")


def choice(what: str, word: object, known: Collection[str]) -> str:
    """One of a fixed set of lower-case words, typed in any case."""
    plain = str(word).strip().lower().replace("_", "-")
    if plain not in known:
        raise unknown(what, word, known)
    return plain


def confirm_torch() -> None:
    """Without importing it, which takes seconds."""
    if find_spec("torch") is None:
        raise InputError("training needs torch: install this package with its extra, `train`")
