"""Programs outside the project build against what is installed, and run.

Nothing here compiles the runtime again. `cmake --install` takes it from the sanitized build.
"""

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hosts.commands import run

import ouroboros
from ouroboros import installation
from ouroboros.cli import main

ROOT = Path(__file__).parents[2]
HEADERS = list(ROOT.glob("runtime/cpp/include/*"))
OUTSIDE = Path(__file__).with_name("outside")
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
CC, CXX = (shlex.split(os.environ.get(*each)) for each in [("CC", "cc"), ("CXX", "c++")])


@dataclass(frozen=True)
class Prefix:
    folder: Path
    flags: tuple[str, ...] = ()  # That the way it was built asks of a host.

    @property
    def lib(self) -> Path:
        (archive,) = self.folder.rglob("libouroboros.a")
        return archive.parent

    def pkg_config(self, *options: str) -> list[str]:
        if shutil.which("pkg-config") is None:
            pytest.skip("pkg-config is not installed")
        found = run("pkg-config", *options, "ouroboros", PKG_CONFIG_PATH=self.lib / "pkgconfig")
        return shlex.split(found)


@pytest.fixture(scope="module")
def cmake_install(tmp_path_factory):
    """It is moved after the install, to a path with a space."""
    build = os.environ.get("OURO_SANITIZED_BUILD")
    if not build:
        pytest.skip("`make test` sets OURO_SANITIZED_BUILD to a build that can be installed")
    folder = tmp_path_factory.mktemp("prefixes")
    run("cmake", "--install", build, "--prefix", folder / "first")
    return Prefix(
        (folder / "first").rename(folder / "moved here"), ("-fsanitize=address,undefined",)
    )


@pytest.fixture(scope="module")
def package():
    return Prefix(installation.prefix())


@pytest.fixture(params=["cmake_install", "package"])
def prefix(request):
    return request.getfixturevalue(request.param)


def confirm_host(program, samples, shared, **environment):
    names = ["first", "damaged", "wider", "second"]
    lines = run(program, *(samples / f"{name}.ouro" for name in names), **environment)
    first, second = (
        ouroboros.load(samples / f"{name}.ouro").predict([[0, 0, 0]])[0, 0]
        for name in ("first", "second")
    )
    assert first != second
    assert lines.splitlines() == [f"kept {first:.9g}"] * 2 + [f"replaced {second:.9g}"]
    assert bool(re.search(r"NEEDED.*libouroboros", run("readelf", "-d", program))) == shared


def flags(capsys, *options):
    assert main(["flags", *options]) == 0
    return capsys.readouterr().out


def defined_symbols(*arguments):
    lines = run("nm", "--defined-only", "--portability", *arguments).splitlines()
    return {
        words[0]: words[1] for line in lines if len(words := line.split()) > 2 and line[-1] != ":"
    }


def test_every_header_is_installed(prefix):
    def contents(paths):
        return {path.name: path.read_bytes() for path in paths}

    assert contents(prefix.folder.glob("include/*")) == contents(HEADERS)


def test_each_c_header_compiles_alone_and_all_headers_together(package):
    check = [*STRICT, "-fsyntax-only", *installation.compiler_flags()]
    installed = sorted(package.folder.glob("include/*"))

    def including(paths, language):
        return [*(f"-include{path.name}" for path in paths), "-x", language, os.devnull]

    for path in installed:
        if path.suffix == ".h":
            run(*CC, "-std=c99", *check, *including([path], "c"))
    run(*CXX, "-std=c++17", *check, *including(installed, "c++"))


def test_the_shared_library_exports_the_headers_and_nothing_else(prefix):
    text = "".join(path.read_text() for path in HEADERS)
    declared = re.findall(r"^OURO_API [^(]*?(ouro_\w+)\(", text, re.M)
    assert "ouro_load" in declared
    assert set(defined_symbols("--dynamic", prefix.lib / "libouroboros.so")) == set(declared)


def test_the_static_library_takes_no_name_from_its_host(package):
    symbols = defined_symbols("--extern-only", package.lib / "libouroboros.a")
    strong = [name for name, kind in symbols.items() if kind in "BDRT"]
    assert "ouro_load" in strong
    # A C name that starts with ouro_, or a C++ name inside the namespace ouro or a type ouro_*.
    assert [name for name in strong if not re.match(r"ouro_|_Z[A-Z]*(4ouro|\d+ouro_)", name)] == []


def test_the_installed_library_has_a_versioned_name(cmake_install):
    assert "[libouroboros.so.0]" in run("readelf", "-d", cmake_install.lib / "libouroboros.so")


def test_find_package(prefix, samples, tmp_path):
    run("cmake", "-S", OUTSIDE, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix.folder}")
    run("cmake", "--build", tmp_path)
    confirm_host(tmp_path / "host_static", samples, shared=False)
    confirm_host(tmp_path / "host_shared", samples, shared=True)


def test_pkg_config(prefix, samples, tmp_path):
    found = prefix.pkg_config("--cflags", "--libs")
    run(
        *CC, "-std=c99", *STRICT, *prefix.flags, OUTSIDE / "host.c", *found, "-o", tmp_path / "host"
    )
    confirm_host(tmp_path / "host", samples, shared=True, LD_LIBRARY_PATH=prefix.lib)


def test_pkg_config_for_the_static_library(prefix, samples, tmp_path):
    found = prefix.pkg_config("--static", "--cflags", "--libs")
    found[found.index("-louroboros")] = "-l:libouroboros.a"
    run(*CC, *prefix.flags, OUTSIDE / "host.c", *found, "-o", tmp_path / "host")
    confirm_host(tmp_path / "host", samples, shared=False)


def test_every_package_file_has_the_same_version(package):
    (version,) = package.pkg_config("--modversion")
    for name in ("pyproject.toml", "bindings/cffi/pyproject.toml", "bindings/julia/Project.toml"):
        assert f'\nversion = "{version}"\n' in (ROOT / name).read_text()


@pytest.mark.parametrize("static", [False, True])
def test_flags_pass_through_a_shell(static, samples, tmp_path, capsys, monkeypatch):
    odd = tmp_path / "it's a, b; `false` & c"
    for part in ("include", "lib"):
        shutil.copytree(installation.prefix() / part, odd / part)
    monkeypatch.setattr(installation, "prefix", lambda: odd)
    options = ["--static"] if static else []
    printed = flags(capsys, *options)
    assert printed == f"{flags(capsys, '--cflags').strip()} {flags(capsys, '--libs', *options)}"
    assert flags(capsys, "--prefix") == f"{odd}\n"
    start = shlex.join([*CC, str(OUTSIDE / "host.c"), "-o", str(tmp_path / "host")])
    run("sh", "-c", f"{start} {printed}")
    confirm_host(tmp_path / "host", samples, shared=not static)
