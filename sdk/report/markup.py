"""HTML in which all text is escaped, unless it is already Markup."""

import html
from collections.abc import Iterable, Sequence

from ouroboros.specs.names import printable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff; margin: 0 auto;
  max-width: 62rem; padding: 1.5rem; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 1.7rem } h3 { margin: 1.2rem 0 .2rem; font-size: 1.05rem }
h2 { margin: 1.8rem 0 .5rem; font-size: 1.25rem; border-bottom: 1px solid #d8dee5 }
p, ul { margin: .4rem 0 } img { max-width: 100% } .aside { color: #566270; font-size: .9rem }
table { border-collapse: collapse; display: block; overflow-x: auto; overflow-wrap: normal }
th, td { text-align: left; padding: .15rem 1.2rem .15rem 0; border-bottom: 1px solid #eaeef2 }
.proved, .violated, .unknown { color: #fff; border-radius: .3rem; padding: 0 .45rem;
  font-size: .85em; white-space: nowrap }
.proved { background: #1a7f4b } .violated { background: #c0362c } .unknown { background: #96640a }
"""


class Markup(str):
    __slots__ = ()


def tag(name: str, *children: str, kind: str = "", **attributes: str) -> Markup:
    attributes |= {"class": kind} if kind else {}
    opening = "".join(f' {key}="{_escaped(value)}"' for key, value in attributes.items())
    closing = "" if name in ("img", "meta") else f"{''.join(map(_escaped, children))}</{name}>"
    return Markup(f"<{name}{opening}>{closing}")


def _escaped(text: str) -> str:
    return text if isinstance(text, Markup) else html.escape(printable(text))


def aside(text: str) -> Markup:
    return tag("p", text, kind="aside")


def listed(items: Iterable[str]) -> Markup:
    return tag("ul", *(tag("li", item) for item in items))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table", tag("tr", *(tag("th", cell) for cell in header)), *body)


def document(title: str, body: Iterable[Markup]) -> bytes:
    """The browser is told to run no script and to fetch nothing."""
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", title),
        tag("style", Markup(_STYLE)),
    )
    page = tag("html", head, tag("body", Markup("\n".join(body))), lang="en")
    return f"<!doctype html>\n{page}\n".encode()
