"""Debian 13's Redis and Valkey, unpacked under build/ with their libraries."""

import shutil
import subprocess
from pathlib import Path

from integrations.redis_allocator.server import Missing

SUITE = "trixie"
NAMES = ("redis", "valkey")
WORK = Path(__file__).resolve().parents[2] / "build" / "servers"


def _run(*words: object, cwd: Path = WORK) -> str:
    try:
        command = list(map(str, words))
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        why = getattr(error, "stderr", "") or error
        raise Missing(f"Debian {SUITE}'s servers need apt and patchelf: {why}") from None


def current_server(name: str) -> Path:
    root = WORK / SUITE
    if not root.exists():
        partial = WORK / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        (partial / "lists/partial").mkdir(parents=True)
        _unpack(partial)
        _point_at(root, partial)
        partial.rename(root)
    return root / f"{name}-server"


def _unpack(folder: Path) -> None:
    """From the archive that this system uses, with lists of its own."""
    asked = ["Origin: Debian", "Label: Debian", "Identifier: Packages"]
    archives = _run("apt-get", "indextargets", "--format", "$(REPO_URI)", *asked).split()
    if not archives:
        raise Missing("this system's apt knows no Debian archive")
    (folder / "sources.list").write_text(f"deb {archives[0]} {SUITE} main\n")
    (folder / "status").touch()
    settings = {
        "Etc::SourceList": folder / "sources.list",
        "Etc::SourceParts": "-",
        "State::Lists": folder / "lists",
        "State::status": folder / "status",
        "Cache": folder,
    }
    apt = ["apt-get", "-q", *(f"-oDir::{key}={value}" for key, value in settings.items())]
    _run(*apt, "update")
    tools = [f"{name}-tools" for name in NAMES]  # They hold the programs.
    plan = _run(*apt, "install", "--simulate", "--no-install-recommends", *tools).splitlines()
    needed = [line.split()[1] for line in plan if line.startswith(("Inst lib", "Inst zlib"))]
    _run(*apt, "download", *tools, *needed, cwd=folder)
    for package in folder.glob("*.deb"):
        _run("dpkg", "-x", package, folder)
        package.unlink()
    shutil.rmtree(folder / "lists")


def _point_at(root: Path, folder: Path) -> None:
    """They need their own glibc. The server is the program that checks a dump, by another name."""
    loader = next(folder.glob("usr/lib/*/ld-linux-*.so.*")).relative_to(folder)
    for name in NAMES:
        program = shutil.copy(folder / f"usr/bin/{name}-check-rdb", folder / f"{name}-server")
        paths = ["--set-interpreter", root / loader, "--set-rpath", root / loader.parent]
        _run("patchelf", "--force-rpath", *paths, program)
