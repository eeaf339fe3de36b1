"""The functions of an ELF file."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ouroboros.errors import InputError


class Function(NamedTuple):
    first: int
    last: int
    name: str


@lru_cache(64)
def read_functions(path: Path, build: str) -> list[Function]:
    """In order of address. A stripped file still names those that it exports."""
    try:
        from elftools.common.exceptions import ELFError
        from elftools.elf.elffile import ELFFile
    except ImportError:
        raise InputError("this needs pyelftools: install the package with `[train]`") from None
    try:
        with path.open("rb") as file:
            elf: Any = ELFFile(file)
            notes = (note for part in elf.iter_segments("PT_NOTE") for note in part.iter_notes())
            builds = [note["n_desc"] for note in notes if note["n_type"] == "NT_GNU_BUILD_ID"]
            if not any(each.startswith(build) for each in builds):
                raise InputError(f"{path} has changed since it was traced: record it again")
            tables = [*elf.iter_sections("SHT_SYMTAB"), *elf.iter_sections("SHT_DYNSYM")][:1]
            return sorted(
                {
                    Function(each["st_value"], each["st_value"] + each["st_size"] - 1, each.name)
                    for table in tables
                    for each in table.iter_symbols()
                    if each["st_info"]["type"] == "STT_FUNC"
                    and each["st_size"]
                    and each["st_shndx"] != "SHN_UNDEF"
                }
            )
    except (OSError, ELFError) as error:
        raise InputError(f"cannot read the functions of the traced {path}: {error}") from None
