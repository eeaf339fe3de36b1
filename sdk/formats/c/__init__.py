"""Writes a checked model as freestanding C99, which is also C++11 (docs/guide/export-c.md)."""

import hashlib
import re
from pathlib import Path

from ouroboros.bundles.model import Model
from ouroboros.errors import InputError
from ouroboros.files import PathLike, confirm_writable, start_of, write_together
from ouroboros.formats.c.float_form import float_form
from ouroboros.formats.c.inputs import category_lookup
from ouroboros.formats.c.integer_form import integer_form
from ouroboros.formats.c.memory import memory_checks, memory_needs
from ouroboros.formats.c.tables import Tables
from ouroboros.formats.c.text import comment
from ouroboros.graph.integers import IntegerNetwork

_MARK = "Written by `ouroboros export`"
_QUIET = """\
/* Not every model uses every function below, floats are meant to be compared exactly, and the casts
 * and null pointers are those that C and C++ share. */
#ifdef __GNUC__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wfloat-equal"
#ifdef __cplusplus
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#endif
#endif
"""
_NO_LONGER_QUIET = "#ifdef __GNUC__\n#pragma GCC diagnostic pop\n#endif\n"


def c_paths(path: PathLike) -> tuple[Path, Path]:
    """The source and the header, from the name of either. Nobody named the other one, so it must be
    new, or an earlier export."""
    confirm_writable(path)
    given = Path(path)
    is_header = given.suffix.lower() == ".h"
    other = given.with_suffix(".c" if is_header else ".h")
    confirm_writable(other, sources=[given])
    if (start := start_of(other, 200)) and _MARK.encode() not in start:
        raise InputError(
            f"cannot write {other} beside {given}: it exists, and no export wrote it. Move it, or "
            "choose another name"
        )
    return (other, given) if is_header else (given, other)


def save_c(model: Model, path: PathLike) -> None:
    source_path, header_path = c_paths(path)
    name = re.sub(r"[^A-Za-z0-9]+", "_", source_path.stem).strip("_")
    if not re.match(r"(?!(?i:ouro)(_|$))[A-Za-z]", name):  # `ouro_` is the runtime's.
        name = f"model_{name}".rstrip("_")
    network, tables = model.network, Tables(name)
    lookup = category_lookup(model.served.inputs, name, tables)
    form = (
        integer_form(model, network, name, tables)
        if isinstance(network, IntegerNetwork)
        else float_form(model, network, name, tables)
    )
    about = [
        f"{_MARK} from a bundle whose proof the checker accepted.",
        "A change to this file voids the proof.",
        f"The bundle's digest: {model.digest}",
        f"sha256sum of its file: {hashlib.sha256(bytes(model)).hexdigest()}",
        "",
        model.describe(),
    ]
    upper = name.upper()
    # The source repeats the header, so that no file name is written into C.
    interface = f"""
#ifndef {upper}_EXPORTED_H
#define {upper}_EXPORTED_H

{form.includes}

#define {upper}_INPUTS {network.widths[0]}
#define {upper}_OUTPUTS {network.widths[-1]}
#define {upper}_DIGEST "{model.digest}"

/* The functions return 0, or an error with its number in ouro_status. After an error the outputs
 * are untouched. */
#define {upper}_ERROR_DOMAIN 12
{form.constants}

{memory_needs(upper, form, tables)}

#ifdef __cplusplus
extern "C" {{
#endif

{form.declarations}{lookup[0]}

#ifdef __cplusplus
}}
#endif

#endif
"""
    specs = comment([*about, "", "The canonical text of the specs:", model.spec_text])
    code = "\n".join(
        [memory_checks(upper, tables), form.types, tables.text, form.definitions + lookup[1]]
    )
    source = f"{specs}{interface}\n{_QUIET}\n{code}\n{_NO_LONGER_QUIET}"
    header = f"{comment(about)}{interface}"
    write_together({source_path: source.encode("ascii"), header_path: header.encode("ascii")})
