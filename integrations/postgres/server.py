"""A private server with the extension, on a Unix socket, for tests and benchmarks. It needs
Debian's PostgreSQL, whose `extension_destdir` finds an extension outside the system's folders."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

from ouroboros import installation

_AS_ROOT = os.geteuid() == 0  # The server refuses to run as root.
_SETTINGS = """
listen_addresses = ''
unix_socket_directories = '{folder}'
extension_destdir = '{folder}/root'
dynamic_library_path = '{folder}/root{libraries}:$libdir'
shared_preload_libraries = 'ouroboros'
autovacuum = off
fsync = off
jit = off
timezone = 'UTC'
"""


def _configured(option: str) -> str:
    return subprocess.check_output(["pg_config", option], text=True).strip()


@dataclass(frozen=True)
class Server:
    folder: Path

    def address(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"host={self.folder} port=5432 dbname={database} user={user}"

    def connect(
        self, database: str = "postgres", user: str = "postgres"
    ) -> psycopg.Connection[Any]:
        return psycopg.connect(
            self.address(database, user), autocommit=True, prepare_threshold=None
        )

    def run(self, program: str, *words: str | Path, given: str | None = None) -> str:
        """One of PostgreSQL's programs."""
        command = [Path(_configured("--bindir"), program), *words]
        user = "postgres" if _AS_ROOT else None
        done = subprocess.run(
            command, user=user, cwd=self.folder, input=given, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr + self.log()[-2000:])
        return done.stdout

    def control(self, action: str, settings: str = "") -> None:
        places = "-D", self.folder / "data", "-l", self.folder / "log"
        self.run("pg_ctl", action, "-w", "-m", "fast", *places, "-o", f"-p 5432 {settings}")

    def log(self) -> str:
        path = self.folder / "log"
        return path.read_text(errors="replace") if path.exists() else ""


def _build(folder: Path) -> None:
    (folder / "build").mkdir()
    settings = {
        "OURO_CFLAGS": shlex.join(installation.compiler_flags()),
        "OURO_LIBS": shlex.join(installation.linker_flags(static=True)),
        "DESTDIR": folder / "root",
        "COPT": "-Werror",
    }
    make = ["make", "-s", "-j2", "-C", folder / "build", "-f", Path(__file__).with_name("Makefile")]
    words = [*make, *(f"{name}={value}" for name, value in settings.items()), "install"]
    subprocess.run(list(map(str, words)), check=True, env=os.environ | {"MAKEFLAGS": ""})


@contextmanager
def running() -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="ouro-pg-") as name:
        server = Server(folder := Path(name))
        _build(folder)
        if _AS_ROOT:
            shutil.chown(folder, "postgres")
        server.run(
            "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N", "data"
        )
        with (folder / "data/postgresql.conf").open("a") as file:
            file.write(_SETTINGS.format(folder=folder, libraries=_configured("--pkglibdir")))
        server.control("start")
        try:
            yield server
        finally:
            server.control("stop")
