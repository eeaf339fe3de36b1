"""The guest is killed in the middle of writes, and boots again on the same disks."""

from guest_checks import (
    BLOCK,
    MIB,
    SMALL,
    assert_clean_log,
    assert_every_policy_reads,
    assert_legs_become,
    differing_blocks,
    disk,
    filled,
    write,
)

from integrations.linnos_kernel.guest.machine import IN_FILES, booted

WRITER = (
    "fio --name=job --filename=/dev/mapper/pair --direct=1 --ioengine=libaio --rw=randwrite "
    "--iodepth=32 --offset=4m --size=4m --refill_buffers --time_based --runtime=600"
)


def start_without_copying(guest, stale):
    guest.add_disks(IN_FILES)
    guest.tell(stale, "fail writes 1")
    guest.add_pair(SMALL)


def test_every_block_reads_the_same_after_a_crash(image, tmp_path):
    with booted(image, tmp_path, debugging=True) as guest:
        guest.add_disks(IN_FILES)
        guest.add_pair(SMALL)
        guest.settle()
        guest.run(write(guest, "A", MIB, "conv=fsync"))
        guest.run(f"dmsetup suspend pair; dmsetup resume pair; {WRITER} >/dev/null 2>&1 &")
        guest.wait_for("writes=[0-9]\\{3,\\}", "replica")
        # Some writes have reached only the primary, and some only the replica.
        for role in ("primary", "replica"):
            guest.tell(role, "hold 8")
            guest.wait_for("held=8", role)
    primary = disk(guest, "primary")
    assert differing_blocks(primary, disk(guest, "replica"))
    assert primary[MIB : MIB + BLOCK] == filled("A")

    with booted(image, tmp_path, debugging=True) as guest:
        guest.run("dmesg -c")
        start_without_copying(guest, "replica")
        status = guest.status()
        assert status["pinned"] == "primary" and 0 < status["stale_regions"] <= 4
        assert_every_policy_reads(guest, primary)
        guest.tell("replica", "fail writes 0")
        assert_legs_become(guest, primary)
        assert_every_policy_reads(guest, primary)
        assert guest.status("replica")["reads"] > 0

        # The second crash comes while the replica is the current leg.
        guest.tell("primary", "fail writes 1")
        assert guest.attempt(write(guest, "B", MIB))[0] != 0
        assert_clean_log(guest)
    replica = disk(guest, "replica")
    assert differing_blocks(disk(guest, "primary"), replica) == [MIB // BLOCK]

    with booted(image, tmp_path, debugging=True) as guest:
        guest.run("dmesg -c")
        start_without_copying(guest, "primary")
        assert guest.status()["pinned"] == "replica"
        assert_every_policy_reads(guest, replica)
        guest.tell("primary", "fail writes 0")
        assert_legs_become(guest, replica)
        guest.remove_all()
        assert_clean_log(guest)
