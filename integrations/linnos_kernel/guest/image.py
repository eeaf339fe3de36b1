"""Fetches a kernel of Debian's, builds the modules against it, and packs an initramfs.

Nothing is installed, and nothing is loaded into this machine's kernel.
"""

import lzma
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ouroboros.installation import prefix

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
WORK = ROOT / "build" / "kernel"
DEFAULT_KERNEL = "linux-image-amd64"

_IN_GUEST = ("blkdiscard", "dmsetup", "fio")
_NEEDED = ("apt-get", "cpio", "depmod", "modprobe", "qemu-system-x86_64", *_IN_GUEST)
_MODULES = ("dm_log", "dm_zero", "null_blk", "virtio_pci", "virtio_blk", "9pnet_virtio", "9p")
_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


@dataclass(frozen=True)
class Image:
    kernel: Path
    initramfs: Path


class Missing(Exception):
    """This machine lacks a program, or cannot get a kernel."""


def _run(*command: object, cwd: Path = WORK, given: str | None = None) -> str:
    words, environment = list(map(str, command)), os.environ | {"PATH": _PATH, "MAKEFLAGS": ""}
    return subprocess.check_output(words, cwd=cwd, env=environment, input=given, text=True)


def build_tool() -> Path:
    folder = WORK / "tool"
    folder.mkdir(parents=True, exist_ok=True)
    _run("cmake", "-S", HERE.parent, "-B", folder, "-DOURO_WERROR=ON", f"-DOURO_PREFIX={prefix()}")
    _run("cmake", "--build", folder)
    return folder / "ouro-linnos"


def newer_kernel() -> str:
    """The package of the newest series that apt offers beside the default one, from 6.12 on."""
    pattern = r"^linux-image-([0-9]+)\.([0-9]+)-amd64"
    offered = _run("apt-cache", "search", "--names-only", f"{pattern}$", cwd=ROOT)
    series = [(int(major), int(minor)) for major, minor in re.findall(pattern, offered, re.M)]
    if not series or max(series) < (6, 12):
        raise Missing("apt offers no second kernel of 6.12 or later")
    return "linux-image-{}.{}-amd64".format(*max(series))


def build_image(package: str = DEFAULT_KERNEL) -> Image:
    if absent := [name for name in _NEEDED if not shutil.which(name, path=_PATH)]:
        raise Missing(
            f"{', '.join(absent)} not found. On Debian for x86-64, run: "
            "apt-get update && apt-get install qemu-system-x86 cpio kmod fio dmsetup libelf1"
        )
    tool = build_tool()
    version, debian = _fetch_kernel(package)
    root = WORK / "initramfs"
    shutil.rmtree(root, ignore_errors=True)
    for folder in ("bin", "dev", "modules", "proc", "shared", "sys", "tmp"):
        (root / folder).mkdir(parents=True)
    shutil.copy(HERE / "init", root)
    shutil.copy(debian / "bin/busybox", root / "bin")
    for program in (tool, *(shutil.which(name, path=_PATH) for name in _IN_GUEST)):
        _add_program(Path(str(program)), root)
    # The runtime opens it only when it is asked for a signer, so ldd does not list it.
    for library in re.findall(r"=> (/\S+/libsodium\.so\.\d+)", _run("/sbin/ldconfig", "-p")):
        _add_library(library, root)
    depends = _run("modprobe", "-d", debian, "-S", version, "-a", "--show-depends", *_MODULES)
    order = dict.fromkeys(map(Path, re.findall(r"^insmod (\S+)", depends, re.MULTILINE)))
    for k, module in enumerate(order):
        content = module.read_bytes()
        plain = lzma.decompress(content) if module.suffix == ".xz" else content
        (root / "modules" / f"{k:02}-{module.name.removesuffix('.xz')}").write_bytes(plain)
    for source in (HERE.parent / "module", HERE / "moody"):
        shutil.copy(_build_module(source, debian / f"usr/src/linux-headers-{version}"), root)
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    initramfs = WORK / f"initramfs-{version}.cpio"
    _run("cpio", "--quiet", "-o", "-H", "newc", "-O", initramfs, cwd=root, given=names)
    return Image(debian / f"boot/vmlinuz-{version}", initramfs)


def _fetch_kernel(series: str) -> tuple[str, Path]:
    def depends(package: str, pattern: str) -> list[str]:
        return re.findall(rf"Depends: ({pattern}\S+)", _run("apt-cache", "depends", package))

    if not (images := depends(series, "linux-image-")):
        raise Missing(f"apt has no kernel for {series}; run apt-get update")
    image = images[0]
    version = image.removeprefix("linux-image-")
    debian, headers = WORK / version, f"linux-headers-{version}"
    if debian.exists():
        return version, debian
    partial = WORK / "partial"
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        more = depends(headers, "linux-(?:headers|kbuild)-")
        _run("apt-get", "download", "-qq", image, headers, "busybox-static", *more, cwd=partial)
    except subprocess.CalledProcessError as error:
        raise Missing(f"cannot download {image} and its headers; run apt-get update") from error
    for package in partial.glob("*.deb"):
        _run("dpkg", "-x", package, partial)
        package.unlink()
    makefile = partial / "usr/src" / headers / "Makefile"  # It includes another by its full path.
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{debian}/usr/src/"))
    if not (partial / "lib").exists():  # Later packages have only /usr/lib.
        (partial / "lib").symlink_to("usr/lib")
    _run("depmod", "-b", partial, version)
    return version, partial.rename(debian)


def _build_module(source: Path, headers: Path) -> Path:
    """In a copy, since Kbuild writes beside the sources."""
    folder = shutil.copytree(source, WORK / headers.name / source.name, dirs_exist_ok=True)
    include = f"OURO_INCLUDE={ROOT}/runtime/cpp/include"
    _run(
        "make",
        "-s",
        f"-j{os.cpu_count()}",
        "-C",
        headers,
        f"M={folder}",
        include,
        "KCFLAGS=-Werror",
        "CONFIG_DEBUG_INFO_BTF_MODULES=",  # It would need pahole.
    )
    return next(folder.glob("*.ko"))


def _add_program(program: Path, root: Path) -> None:
    shutil.copy(program, root / "bin")
    for library in re.findall(r"(/\S+) \(0x", _run("ldd", program)):
        _add_library(library, root)


def _add_library(path: str, root: Path) -> None:
    target = root / path.lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, target)
