"""The legs agree, or reads keep to the one that is current. The disks are files on the host."""

import random

import pytest
from guest_checks import (
    BLOCK,
    MIB,
    SMALL,
    assert_clean_log,
    assert_every_policy_reads,
    assert_legs_become,
    disk,
    filled,
    put,
    write,
)

from integrations.linnos_kernel.guest.machine import IN_FILES, table

DATA = random.Random(0).randbytes(SMALL * 512)
EITHER_LEG = pytest.mark.parametrize(
    ("bad", "good"), [("primary", "replica"), ("replica", "primary")]
)
FLUSH = "dd if=/dev/null of=/dev/mapper/pair conv=notrunc,fsync"
RELOAD = f"dmsetup reload pair --table '{table(SMALL)}'; dmsetup resume pair"
RECREATE = f"dmsetup remove pair; dmsetup create pair --table '{table(SMALL)}'; dmsetup mknodes"


@pytest.fixture
def disks(machine):
    """The primary has DATA, the replica has something else, and the state device is blank."""
    put(machine, "primary", 0, DATA)
    put(machine, "replica", 0, DATA[::-1])
    put(machine, "state", 0, bytes(MIB))
    machine.add_disks(IN_FILES)
    yield machine
    machine.remove_all()
    assert_clean_log(machine)


@pytest.fixture
def guest(disks):
    disks.add_pair(SMALL)
    disks.settle()
    return disks


def data_with(content, at=0):
    return DATA[:at] + content + DATA[at + len(content) :]


def fails(guest, command):
    return guest.attempt(command)[0] != 0


def pin(guest):
    status = guest.status()
    return status["pinned"], status["stale_regions"]


def read(at):
    return f"dd if=/dev/mapper/pair of=seen bs={BLOCK} skip={at // BLOCK} count=1 iflag=direct"


def begin(guest, name, command):
    guest.run(f"rm -f /tmp/{name}; ({command} && touch /tmp/{name}) >/dev/null 2>&1 &")


def await_success(guest, name):
    guest.run(f"timeout 30 sh -c 'until [ -e /tmp/{name} ]; do sleep 0.05; done'")


def await_writes_in_flight(guest, count):
    guest.run(f"""
        file=/sys/block/dm-$(dmsetup info -c --noheadings -o minor pair)/inflight
        timeout 30 sh -c "until grep -q ' {count}$' $file; do sleep 0.05; done" """)


def test_a_new_pair_reads_the_primary_until_it_is_copied(disks):
    disks.tell("replica", "hold 1")
    disks.add_pair(SMALL)
    assert pin(disks) == ("primary", 8)
    assert_every_policy_reads(disks, DATA)
    disks.tell("replica", "release")
    assert_legs_become(disks, DATA)


def test_a_pair_that_was_closed_cleanly_is_not_copied(guest):
    guest.run(write(guest, "A"))
    guest.tell("replica", "fail writes 1")
    for restart in (RELOAD, RECREATE):
        guest.run(restart)
        assert pin(guest) == ("no", 0)


def test_a_region_becomes_clean_once_it_is_left_alone(guest):
    guest.run(RELOAD)
    guest.settle()
    guest.run(write(guest, "A", 2 * MIB))
    assert disk(guest, "state")[1024] == 0b11111011  # The log's bits, which are 1 for clean.
    guest.wait_for("writes=2", "state")
    assert guest.status("primary")["flushes"] == guest.status("replica")["flushes"] == 1
    guest.run("""
        timeout 30 sh -c 'until dd if=/dev/vdc iflag=direct skip=2 count=1 | od -An -tx1 -N1 |
            grep -q ff; do sleep 0.05; done'""")


@EITHER_LEG
def test_a_failed_write_is_remembered_by_the_next_table(guest, bad, good):
    guest.tell(bad, "fail writes 1")
    assert fails(guest, write(guest, "A", MIB))
    assert guest.status()["failed_writes"] == 1
    for restart in ("true", RELOAD, RECREATE):
        guest.run(restart)
        assert pin(guest)[0] == good
    assert pin(guest) == (good, 1)
    assert_every_policy_reads(guest, data_with(filled("A"), MIB))
    assert guest.status(bad)["reads"] == 0 and guest.status()["failed_copies"] > 0
    guest.tell(bad, "fail writes 0")
    assert_legs_become(guest, data_with(filled("A"), MIB))


def test_pinning_and_its_end_each_raise_an_event(guest):
    events = "events=$(dmsetup info -c --noheadings -o events pair)"
    for cause in (
        f"dmsetup message replica 0 fail writes 1; {write(guest, 'A')}",
        "dmsetup message replica 0 fail writes 0",
    ):
        guest.run(f"""
            {events}; rm -f /tmp/woke
            (dmsetup wait pair $events && touch /tmp/woke) >/dev/null 2>&1 &
            sleep 0.2; [ ! -e /tmp/woke ]
            {cause} || true""")
        await_success(guest, "woke")
    assert pin(guest) == ("no", 0)


def test_the_pin_does_not_move_to_a_stale_leg(guest):
    guest.tell("primary", "fail writes 1")
    assert fails(guest, write(guest, "A"))
    guest.run("dmsetup message replica 0 fail reads 1; dmsetup message replica 0 fail writes 1")
    guest.tell("primary", "fail writes 0")
    assert fails(guest, write(guest, "B", MIB))
    assert pin(guest) == ("replica", 2)
    guest.run("dmsetup message replica 0 fail writes 0; dmsetup message replica 0 fail reads 0")
    assert_legs_become(guest, data_with(filled("A")))


def test_a_write_that_fails_on_both_pins_the_primary(guest):
    guest.run("dmsetup message primary 0 fail writes 1; dmsetup message replica 0 fail writes 1")
    assert fails(guest, write(guest, "A"))
    assert pin(guest) == ("primary", 1)


@EITHER_LEG
def test_a_failed_flush_has_the_unflushed_regions_copied(guest, bad, good):
    guest.run(f"{RELOAD}; dmsetup message {bad} 0 fail flushes 1; {write(guest, 'A', MIB)}")
    put(guest, bad, MIB, filled("X"))  # As if its cache had been lost.
    assert fails(guest, FLUSH)
    guest.run(RELOAD)
    assert pin(guest) == (good, 1)
    guest.tell(bad, "fail flushes 0")
    assert_legs_become(guest, data_with(filled("A"), MIB))


def test_a_flush_that_fails_in_the_background_is_reported(disks):
    disks.tell("primary", "fail flushes 1")
    disks.add_pair(SMALL)
    disks.wait_for("failed_copies=[1-9]")
    disks.tell("primary", "fail flushes 0")
    disks.settle()
    assert fails(disks, FLUSH) and not fails(disks, FLUSH)


def test_a_failed_read_goes_to_the_other_leg_only_where_it_is_current(guest):
    guest.tell("primary", "fail writes 1")
    assert fails(guest, write(guest, "A"))
    guest.tell("replica", "fail reads 1")
    assert fails(guest, read(0))
    guest.run(read(MIB))
    assert (guest.folder / "seen").read_bytes() == DATA[MIB : MIB + BLOCK]


@pytest.mark.parametrize("kind", ["writes", "flushes"])
def test_no_leg_is_written_until_the_log_is_durable(guest, kind):
    guest.run(f"{RELOAD}; dmsetup message state 0 fail {kind} 1")
    assert fails(guest, write(guest, "A")) and fails(guest, write(guest, "A"))
    assert guest.status("primary")["writes"] == guest.status("replica")["writes"] == 0
    assert guest.status()["failed_saves"] >= 2
    guest.run(f"dmsetup suspend pair; dmsetup resume pair; {read(0)}")
    guest.run(f"dmsetup message state 0 fail {kind} 0; {write(guest, 'A')}")
    assert_legs_become(guest, data_with(filled("A")))


def test_nothing_is_acknowledged_until_the_pin_is_saved(guest):
    guest.run(f"""
        {write(guest, "A")}
        dmsetup message state 0 fail writes 1; dmsetup message primary 0 fail writes 1""")
    assert fails(guest, write(guest, "B"))
    guest.run("dmsetup message replica 0 fail reads 1; dmsetup message primary 0 fail writes 0")
    assert fails(guest, write(guest, "C")) and fails(guest, FLUSH)
    guest.run(f"dmsetup message state 0 fail writes 0; {write(guest, 'D', BLOCK)}; {RECREATE}")
    assert pin(guest)[0] == "replica"
    guest.tell("replica", "fail reads 0")
    assert_legs_become(guest, data_with(filled("B") + filled("D")))


def test_a_write_waits_for_the_copy_of_its_sectors(disks):
    disks.tell("replica", "hold 2")  # dm-kcopyd copies a MiB in two halves.
    disks.add_pair(SMALL)
    disks.wait_for("held=2", "replica")
    disks.run(write(disks, "B", MIB))
    begin(disks, "written", write(disks, "A"))
    await_writes_in_flight(disks, 1)
    disks.tell("replica", "release")
    await_success(disks, "written")
    assert_legs_become(disks, data_with(filled("A") + DATA[BLOCK:MIB] + filled("B")))


def test_overlapping_writes_land_in_one_order(guest):
    guest.tell("replica", "hold 1")
    begin(guest, "first", write(guest, "A"))
    guest.wait_for("held=1", "replica")
    begin(guest, "second", write(guest, "B"))
    await_writes_in_flight(guest, 2)
    guest.tell("replica", "release")
    await_success(guest, "second")
    assert_legs_become(guest, data_with(filled("B")))


def test_a_buffer_that_changes_during_its_write_reaches_both_legs_alike(guest):
    guest.run(f"""
        exec 3</dev/mapper/pair  # The last close would write the page again.
        {write(guest, "A", flags="conv=notrunc")}
        dmsetup message replica 0 hold 1
        {FLUSH} &
        until dmsetup status replica | grep -q held=1; do sleep 0.05; done
        {write(guest, "B", flags="conv=notrunc")}
        dmsetup message replica 0 release; wait
        dd if=/dev/vda of=one bs=4k count=1 iflag=direct
        dd if=/dev/vdb of=other bs=4k count=1 iflag=direct""")
    assert (guest.folder / "one").read_bytes() == (guest.folder / "other").read_bytes()


def test_verified_writes_survive_copies_and_reloads(guest):
    faults = f"""
        dmsetup suspend pair
        dd if=/dev/zero of=/dev/mapper/state bs=8k count=1 oflag=direct
        {RELOAD}; dmsetup message pair 0 policy round-robin; sleep 0.3"""
    job = "--rw=randrw --iodepth=16 --bsrange=512-256k --time_based --runtime=4"
    report = guest.fio(f"{job} --verify=crc32c --verify_fatal=1 --verify_backlog=16", faults)
    assert report["error"] == 0 and report["write"]["total_ios"] > 0
    assert_legs_become(guest, disk(guest, "primary"))


def test_a_discard_leaves_zeros_on_both(guest):
    guest.run(f"/bin/blkdiscard -f -o {MIB // 2} -l {2 * MIB} /dev/mapper/pair")
    assert guest.status("primary")["zeros"] == guest.status("replica")["zeros"] > 0
    assert_legs_become(guest, data_with(bytes(2 * MIB), MIB // 2))


@EITHER_LEG
def test_zeros_that_a_leg_refuses_pin_the_other_and_come_again_as_writes(guest, bad, good):
    guest.run(f"dmsetup message {bad} 0 fail zeros 1; dmsetup message {good} 0 fail reads 1")
    guest.run(f"/bin/blkdiscard -f -z -l {MIB} /dev/mapper/pair")
    assert pin(guest) == (good, 1)
    guest.run(f"/bin/blkdiscard -f -z -o {MIB} -l {MIB} /dev/mapper/pair")
    guest.tell(good, "fail reads 0")
    assert guest.status(bad)["zeros"] == 1
    assert_legs_become(guest, data_with(bytes(2 * MIB)))


def test_a_pair_that_grows_is_copied_again(disks):
    disks.add_pair(SMALL // 2 + 3)
    disks.settle()
    assert disk(disks, "replica")[4 * MIB + 1536 :] == DATA[::-1][4 * MIB + 1536 :]
    disks.run(RELOAD)
    assert_legs_become(disks, DATA)


def test_a_large_pair_has_larger_regions(disks):
    sectors = 64 * 1024 * MIB // 512
    for role in ("primary", "replica"):
        disks.run(f"""
            echo 0 {SMALL} linear /dev/mapper/{role} 0 >/tmp/table
            echo {SMALL} {sectors - SMALL} zero >>/tmp/table
            dmsetup create large-{role} /tmp/table; dmsetup mknodes""")
    create = f"create pair --table '{table(sectors, ('large-primary', 'large-replica', 'state'))}'"
    disks.run(f"dmsetup {create} --readonly")
    assert pin(disks) == ("primary", 16384)
    disks.run("dmsetup remove pair")
    assert disks.status("replica")["writes"] == 0
    put(disks, "state", 1024, b"\xfc" + b"\xff" * 2047)  # Only two regions of 4 MiB are dirty.
    disks.run(f"dmsetup {create}")
    assert_legs_become(disks, DATA)


def refusal(guest, line):
    assert fails(guest, f"dmsetup create bad --table '{line}'")
    return guest.run("dmesg | tail -4")


def test_a_table_with_no_state_device_is_refused_with_the_way_forward(disks):
    assert "add a spare device" in refusal(disks, table(SMALL, ("primary", "replica")))
    assert (disk(disks, "primary"), disk(disks, "replica")) == (DATA, DATA[::-1])


@pytest.mark.parametrize("at", [0, BLOCK, MIB - 1])
def test_a_device_with_other_data_does_not_become_the_state_device(disks, at):
    put(disks, "state", at, b"x")
    assert "holds other data" in refusal(disks, table(SMALL))
    assert disks.status("state")["writes"] == 0


def test_a_state_device_is_refused_where_it_would_mislead(guest):
    assert "another pair" in refusal(guest, table(SMALL))
    guest.tell("primary", "fail writes 1")
    assert fails(guest, write(guest, "A"))
    guest.run("dmsetup remove pair")
    assert "changed places" in refusal(guest, table(SMALL, ("replica", "primary", "state")))
    put(guest, "state", BLOCK + 16, b"\x02")
    assert "later release" in refusal(guest, table(SMALL))
    guest.tell("state", "fail reads 1")
    assert "cannot read the state device" in refusal(guest, table(SMALL))
