"""What the tests in the guest have in common."""

import re

MIB = 1 << 20
BLOCK = 4096
SMALL = 8 * MIB // 512  # The sectors of a pair over files. It has eight regions.

TROUBLE = re.compile(r"WARNING|BUG|Oops|Call Trace|blocked for more|Objects remaining|leak")
HEAD = f"dmsetup message pair 0 model {'a' * 64} 800 1 1 {'0 9 0 0 ' * 9}"


def assert_clean_log(guest):
    log = guest.run("dmesg -c")
    assert not TROUBLE.search(log), log


def constant_model(score):
    return f"{HEAD} 1 0 0 {score} {'0 ' * 9}"


def disk(guest, role):
    """What the host sees in a disk's file."""
    with (guest.folder / f"{role}.img").open("rb") as file:
        return file.read(SMALL * 512)


def put(guest, role, at, content):
    with (guest.folder / f"{role}.img").open("r+b") as file:
        file.seek(at)
        file.write(content)


def filled(letter):
    return letter.encode() * BLOCK


def write(guest, letter, at=0, flags="oflag=direct"):
    """The command that fills the pair's block at byte `at` with a letter."""
    (guest.folder / letter).write_bytes(filled(letter))
    return f"dd if={letter} of=/dev/mapper/pair bs={BLOCK} seek={at // BLOCK} {flags}"


def assert_every_policy_reads(guest, expected):
    """Round-robin runs twice, one read apart, so that each block has both of its turns."""
    read = "dd if=/dev/mapper/pair iflag=direct"
    for choice in (
        "dmsetup message pair 0 policy primary",
        "dmsetup message pair 0 policy round-robin",
        f"{read} of=/dev/null bs={BLOCK} count=1",
        "dmsetup message pair 0 policy threshold 1",
        f"dmsetup message pair 0 policy model; {constant_model(7)}",
    ):
        guest.run(f"{choice}; {read} bs=256k of=seen")
        seen = (guest.folder / "seen").read_bytes()
        assert len(seen) == len(expected) and not differing_blocks(seen, expected), choice


def assert_legs_become(guest, expected):
    guest.settle()
    for role in ("primary", "replica"):
        assert not differing_blocks(disk(guest, role), expected), role


def differing_blocks(one, other):
    starts = range(0, len(one), BLOCK)
    return [at // BLOCK for at in starts if one[at : at + BLOCK] != other[at : at + BLOCK]]
