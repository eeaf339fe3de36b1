"""Boots the image, and runs commands in it. The guest has no network, and shares one folder."""

import json
import re
import select
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from integrations.linnos_kernel.guest.image import Image

SECTORS = 65536  # Of each leg: 32 MiB.
ROLES = ("primary", "replica", "state")
IN_MEMORY = ("/dev/nullb0", "/dev/nullb1", "/dev/nullb2")
IN_FILES = ("/dev/vda", "/dev/vdb", "/dev/vdc")  # ROLE.img in the folder. They outlast the guest.

_PATIENCE = 180  # Seconds, for any one command.


class Guest:
    def __init__(self, process: subprocess.Popen[bytes], folder: Path) -> None:
        self._process, self.folder = process, folder

    def attempt(self, script: str) -> tuple[int, str]:
        """The exit status and the output of a script, which stops at its first failure."""
        assert self._process.stdin
        (self.folder / "script").write_text(script)
        self._process.stdin.write(b"\n")
        return int(self.next_line()), (self.folder / "output").read_text()

    def run(self, script: str) -> str:
        status, output = self.attempt(script)
        if status:
            raise RuntimeError(f"{script}\nfailed with {status}:\n{output}")
        return output

    def next_line(self) -> bytes:
        port = self._process.stdout
        assert port
        if select.select([port], [], [], _PATIENCE)[0] and (line := port.readline()):
            return line
        raise RuntimeError(f"the guest stopped answering:\n{self.console()[-6000:]}")

    def console(self) -> str:
        return (self.folder / "console").read_text(errors="replace")

    def status(self, device: str = "pair") -> dict[str, Any]:
        fields = re.findall(r"(\w+)=(\S+)", self.run(f"dmsetup status {device}"))
        return {key: int(text) if text.isdigit() else text for key, text in fields}

    def fio(self, options: str, meanwhile: str = "true") -> dict[str, Any]:
        """Runs one job on the pair, and repeats `meanwhile` until it ends. Returns its report."""
        job = "--name=job --filename=/dev/mapper/pair --direct=1 --ioengine=libaio"
        script = f"fio {job} {options} --group_reporting --output-format=json --output=fio.json"
        if meanwhile != "true":
            script += f" & job=$!\nwhile kill -0 $job 2>/dev/null; do {meanwhile}; done\nwait $job"
        self.run(script)
        report: dict[str, Any] = json.loads((self.folder / "fio.json").read_text())["jobs"][0]
        return report

    def tell(self, device: str, message: str) -> None:
        self.run(f"dmsetup message {device} 0 {message}")

    def wait_for(self, field: str, device: str = "pair") -> None:
        """Returns once the device's status has a field that matches, such as `pinned=no`."""
        self.run(f"""
            for _ in $(seq 600); do
                dmsetup status {device} | grep -qw '{field}' && exit
                sleep 0.05
            done
            dmsetup status; exit 1""")

    def add_disks(self, devices: tuple[str, str, str], sectors: int = SECTORS) -> None:
        """Loads the module, and makes `primary`, `replica` and `state`, which fail on demand."""
        creations = (
            f"dmsetup create {role} --table '0 {sectors} moody {device}'"
            for role, device in zip(ROLES, devices, strict=True)
        )
        self.run(f"insmod /dm-linnos.ko; {'; '.join(creations)}; dmsetup mknodes")

    def add_pair(self, sectors: int = SECTORS, options: str = "") -> None:
        self.run(f"dmsetup create pair {options} --table '{table(sectors)}'; dmsetup mknodes")

    def settle(self) -> None:
        """Waits until the legs agree, and leaves the copy out of the disks' counts."""
        self.wait_for("pinned=no")
        self.run("; ".join(f"dmsetup message {role} 0 recount" for role in ROLES))

    def remove_all(self) -> None:
        releases = "; ".join(f"dmsetup message {role} 0 release" for role in ROLES)
        self.run(f"{releases}; dmsetup remove_all; dmsetup mknodes; rmmod dm_linnos")

    @contextmanager
    def pair(self) -> Iterator[None]:
        """A new target `pair` over the disks in memory, with its first copy done."""
        self.run(f"dd if=/dev/zero of={IN_MEMORY[2]} bs=8k count=1 conv=fsync")
        self.add_disks(IN_MEMORY)
        try:
            self.add_pair()
            self.settle()
            yield
        finally:
            self.remove_all()


def table(sectors: int = SECTORS, roles: tuple[str, ...] = ROLES) -> str:
    return f"0 {sectors} linnos " + " ".join(f"/dev/mapper/{role}" for role in roles)


@contextmanager
def booted(image: Image, folder: Path, debugging: bool = False) -> Iterator[Guest]:
    """With `debugging`, the kernel poisons freed memory and guards its allocations.

    The guest is killed at the end, with no warning, as by a power cut.
    """
    share = str(folder).replace(",", ",,")
    command = ["qemu-system-x86_64", "-accel", "tcg", "-cpu", "qemu64", "-smp", "2", "-m", "1024"]
    command += ["-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
    command += ["-serial", f"file:{folder}/console", "-serial", "stdio"]
    command += ["-virtfs", f"local,path={share},mount_tag=shared,security_model=none"]
    for role in ROLES:
        with (folder / f"{role}.img").open("ab") as disk:
            disk.truncate(SECTORS * 512)
        drive = f"file={share}/{role}.img,format=raw,if=virtio,cache=unsafe,discard=unmap"
        command += ["-drive", drive]
    command += ["-kernel", str(image.kernel), "-initrd", str(image.initramfs), "-append"]
    command += ["console=ttyS0 quiet panic=-1 mitigations=off" + " slub_debug=FZP" * debugging]
    with subprocess.Popen(command, bufsize=0, stdin=-1, stdout=-1) as process:
        try:
            guest = Guest(process, folder)
            guest.next_line()
            yield guest
        finally:
            process.kill()
