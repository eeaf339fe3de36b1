"""A Redis server on a Unix socket, for the tests and the benchmark."""

import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import environ
from pathlib import Path

Command = Sequence[str | int]


class Missing(Exception):
    """Redis is not installed."""


def encoded(commands: Iterable[Command]) -> bytes:
    return "".join(
        f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in map(str, words))
        for words in commands
    ).encode("ascii")


@dataclass(frozen=True)
class Server:
    socket: Path
    pid: int = 0

    def _client(self, *words: str, given: bytes = b"") -> str:
        command = ["redis-cli", "-s", str(self.socket), *words]
        done = subprocess.run(command, input=given, capture_output=True, check=True, timeout=300)
        return done.stdout.decode().strip()

    def call(self, line: str) -> str:
        return self._client("-e", *line.split())

    def send(self, commands: bytes) -> None:
        """Pipelined. Raises if any of them fails."""
        self._client("--pipe", given=commands)

    def info(self, key: str) -> str:
        return str(re.findall(rf"^{key}:(\S*)", self.call("info"), re.MULTILINE)[0])

    def memory(self) -> dict[str, int]:
        """Bytes, as the kernel counts them: `Anonymous`, `AnonHugePages` and others."""
        text = Path(f"/proc/{self.pid}/smaps_rollup").read_text()
        return {key: 1024 * int(size) for key, size in re.findall(r"(\w+): +(\d+) kB", text)}


@contextmanager
def started(
    folder: Path,
    environment: Mapping[str, str] = {},
    launcher: Sequence[str] = (),
    program: str | Path = "redis-server",
) -> Iterator[Server]:
    """Its data set and its standard error, as `errors`, go in `folder`."""
    if not shutil.which(program):
        raise Missing("redis-server is missing: install Debian's package of that name")
    folder.mkdir(parents=True, exist_ok=True)
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as short, (folder / "errors").open("w") as errors:
        socket = Path(short, "socket")
        settings = {"port": "0", "unixsocket": str(socket), "save": "", "logfile": "log"}
        settings |= {"enable-debug-command": "yes", "disable-thp": "no"}
        words = [word for key, value in settings.items() for word in (f"--{key}", value)]
        process = subprocess.Popen(
            [*launcher, program, *words],
            cwd=folder,
            env={**environ, **environment},
            stderr=errors,
        )
        try:
            yield Server(socket, _wait_for(Server(socket), process))
            Server(socket).call("shutdown nosave")
            if process.wait(60):
                raise RuntimeError(f"Redis ended with status {process.returncode}; see {folder}")
        finally:
            process.terminate()
            try:
                process.wait(10)
            finally:
                process.kill()


def _wait_for(server: Server, process: subprocess.Popen[bytes]) -> int:
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        if server.socket.exists() and server.info("loading") == "0":
            return int(server.info("process_id"))
        time.sleep(0.02)
    raise RuntimeError("Redis did not start")
