"""The size of the runtime, checker included, as `cmake --install --strip` leaves it."""

import os
import subprocess
from pathlib import Path

from bench.common import ROOT, report, work

TARGET_BYTES = 1_000_000


def run() -> None:
    build, prefix = work("size"), work("size-prefix")
    _quietly("cmake", "-S", ROOT / "runtime/cpp", "-B", build, "-DCMAKE_INSTALL_LIBDIR=lib")
    _quietly("cmake", "--build", build)
    _quietly("cmake", "--install", build, "--prefix", prefix, "--strip")
    host = work("size-host")
    _quietly(
        *(os.environ.get("CXX", "c++"), "-O2", "-s", "-Wl,--gc-sections", f"-I{prefix}/include"),
        *("-x", "c", ROOT / "tests/hosts/outside/host.c", "-x", "none"),
        *(prefix / "lib/libouroboros.a", "-pthread", "-ldl", "-o", host),
    )
    files = {"libouroboros.so": prefix / "lib/libouroboros.so", "a C host, linked statically": host}
    sizes = {name: path.stat().st_size for name, path in files.items()}
    report(
        "size",
        [
            {"file": name, "kB": size / 1000, "share of 1 MB": f"{size / TARGET_BYTES:.0%}"}
            for name, size in sizes.items()
        ],
    )


def _quietly(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
