"""The module in a real kernel, under QEMU. `make test-kernel` runs these."""

import itertools
import shutil
from dataclasses import replace

import numpy as np
import pytest
from guest_checks import HEAD, constant_model

import ouroboros
from integrations.linnos_kernel.guest.machine import SECTORS, table
from integrations.linnos_kernel.guest.workload import trace_and_log
from ouroboros import Reachability, SpecSet, sign
from ouroboros.cli import main
from ouroboros.recipes import collect_reads, linnos_task
from ouroboros.train import train
from ouroboros.verify import verify

VERIFIED = "--verify=crc32c --verify_fatal=1 --verify_backlog=64 --size=8m --bsrange=512-64k"
MIXED = f"--rw=randrw --iodepth=16 --time_based {VERIFIED}"


@pytest.fixture(scope="module")
def models(machine):
    if not (machine.folder / "b.ouro").exists():
        train_models(machine)
    return {name: ouroboros.load(machine.folder / name) for name in ("a.ouro", "b.ouro")}


def train_models(machine):
    """The guide's steps: collect in the guest, then train and prove on the host."""
    folder = machine.folder
    with machine.pair():
        logs = trace_and_log(machine)
    assert (
        main(["linnos", "collect", str(folder / "trace.csv"), "-o", str(folder / "rows.csv")]) == 0
    )
    assert main(["linnos", "train", str(folder / "rows.csv"), "-o", str(folder / "a.ouro")]) == 0
    task = linnos_task(collect_reads(logs), hidden=(12, 6))
    train(replace(task, steps=1500), arithmetic="int").model.save(folder / "b.ouro")


def same_on_both(guest):
    return (
        guest.attempt(f"echo 3 >/proc/sys/vm/drop_caches; cmp -n {SECTORS * 512} /dev/nullb[01]")[0]
        == 0
    )


@pytest.mark.parametrize("name", ["a.ouro", "b.ouro"])
def test_predictions_equal_the_sdks(models, guest, name):
    model, random = ouroboros.load(guest.folder / name, clamp=True), np.random.default_rng(0)
    high = np.array([int(side.high) for side in model.specs.inputs.values()])
    rows = np.r_[
        np.array(list(itertools.product(*((0, end) for end in high)))),
        random.integers(high + 1, size=(20_000, 9)),
        np.floor((high + 1.0) ** random.random((30_000, 9))).astype(int),
        random.choice([-(2**62), -1, 5, 2**32 - 1, 2**62], (200, 9)),
    ]
    np.savetxt(guest.folder / "rows", rows, "%d", ",")
    scores = guest.run(f"ouro-linnos load pair {name} 2>/dev/null; ouro-linnos predict pair <rows")
    expected = model.predict(rows)[:, 0].astype(float) * 2.0**model.network.output_bits
    np.testing.assert_array_equal(np.array(scores.split(), np.int64), expected)
    assert (expected > 0).any() and (expected <= 0).any()


def test_the_whole_cycle_steers_reads_round_a_slow_spell(models, guest):
    guest.run("ouro-linnos load /dev/mapper/pair a.ouro")
    assert guest.status()["model"] == models["a.ouro"].digest
    guest.run("dmsetup message primary 0 spells 1000 1000 60")
    guest.fio("--rw=randread --iodepth=16 --rate_iops=300 --number_ios=900")
    slow = guest.status()
    assert slow["reads"] == 900 and slow["predicted_slow"] == slow["redirected"] > 750
    assert guest.status("replica")["reads"] == slow["redirected"]
    assert guest.status("primary")["reads"] == 900 - slow["redirected"] + slow["probes"]

    guest.run("dmsetup message primary 0 spells 0 0 0")
    guest.fio("--rw=randread --iodepth=16 --rate_iops=300 --number_ios=900")
    recovered = guest.status()
    assert recovered["redirected"] - slow["redirected"] < 300
    assert recovered["mispredicted"] > slow["mispredicted"] > 0


def test_fio_logs_and_the_trace_tell_the_same_story(models, machine):
    traced = collect_reads(machine.folder / "trace.csv")
    logged = collect_reads(sorted(machine.folder.glob("*_clat.*.log")))
    assert 0 <= len(traced) - len(logged) < 100
    slow = [rows[rows[:, -1] > 15_000] for rows in (traced, logged)]
    assert len(slow[0]) == pytest.approx(len(slow[1]), rel=0.2)
    assert slow[0][:, 4].mean() == pytest.approx(slow[1][:, 4].mean(), rel=0.3)


def test_data_is_right_during_swaps_and_spells(models, guest):
    guest.run("dmsetup message primary 0 spells 600 300 30")
    swaps = f"""
        {constant_model(7)}; sleep 0.5
        ouro-linnos load pair b.ouro; sleep 0.5
        dmsetup suspend pair; dmsetup resume pair
        dmsetup message pair 0 model none; sleep 0.5"""
    report = guest.fio(f"{MIXED} --runtime=10 --fsync=32", meanwhile=swaps)
    status = guest.status()
    assert report["error"] == 0
    assert 0 < status["redirected"] < status["reads"] and same_on_both(guest)


@pytest.mark.parametrize(("disk", "every"), [("primary", 3), ("primary", 1), ("replica", 1)])
def test_a_failed_read_is_retried_on_the_other(guest, disk, every):
    guest.run(
        f"dmsetup message {disk} 0 fail reads {every}; dmsetup message pair 0 policy round-robin"
    )
    assert guest.fio(f"{MIXED} --runtime=2")["error"] == 0
    assert guest.status()["retried"] > 10


def test_a_read_fails_only_on_both(guest):
    guest.run("dmsetup message primary 0 fail reads 1; dmsetup message replica 0 fail reads 1")
    assert guest.attempt("dd if=/dev/mapper/pair of=/dev/null count=1")[0] != 0


def test_writes_and_flushes_reach_both(guest):
    guest.run("dd if=/dev/urandom of=/dev/mapper/pair bs=1M count=4 oflag=direct conv=fsync")
    assert all(guest.status(leg)["flushes"] > 0 for leg in ("primary", "replica"))
    assert same_on_both(guest)


def test_without_a_model_it_reads_the_primary_at_the_right_place(guest):
    guest.run(f"""
        dmsetup message primary 0 spells 1000 1000 20
        echo 0 8 linear /dev/nullb0 {SECTORS} >/tmp/table
        echo 8 64 linnos /dev/mapper/primary /dev/mapper/replica /dev/mapper/state >>/tmp/table
        dmsetup suspend pair
        dmsetup create shifted /tmp/table
        dmsetup mknodes
        head -c 32768 /dev/urandom >/tmp/data
        dd if=/tmp/data of=/dev/mapper/shifted bs=4096 seek=1 conv=fsync
        dmsetup remove shifted
        dmsetup resume pair
        until dmsetup status pair | grep -q pinned=no; do sleep 0.05; done
        dd if=/dev/mapper/pair bs=4096 count=8 | cmp - /tmp/data""")
    assert guest.status("replica")["reads"] == 0 and guest.status()["model"] == "none"


def test_a_rejected_bundle_leaves_the_old_model(models, guest, key_pairs):
    model, folder = models["a.ouro"], guest.folder
    weak = SpecSet(model.specs.inputs, "slow", [Reachability("slow < 1e30")])
    monotone = SpecSet(model.specs.inputs, "slow", model.specs.specs[:1])
    for name, specs in (("weak", weak), ("monotone", monotone)):
        (proved := verify(model, specs).model).save(folder / f"{name}.ouro")
        (folder / f"{name}.json").write_text(proved.spec_text)
    (folder / "damaged.ouro").write_bytes(bytes(model)[:-1] + bytes([bytes(model)[-1] ^ 1]))
    (folder / "signed.ouro").write_bytes(sign(models["b.ouro"], key_pairs / "ours"))
    shutil.copy(key_pairs / "ours.pub", folder)
    guest.run("ouro-linnos load pair signed.ouro --signer ours.pub")
    for line, status, words in [
        ("load pair weak.ouro", 1, "rejected"),
        ("load pair damaged.ouro", 1, "rejected"),
        ("load pair a.ouro --signer ours.pub", 1, "not signed"),
        (f"load pair a.ouro --digest {models['b.ouro'].digest}", 1, "not the pinned"),
        ("load pair absent.ouro", 2, "cannot read"),
        ("load nowhere a.ouro", 2, "no mapped device"),
        ("load primary a.ouro", 2, "refused"),
        ("load pair a.ouro --threshold 0", 2, "not a whole number above 0"),
        ("check monotone.ouro", 1, "rejected"),
        ("check monotone.ouro --require monotone.json", 0, "accepted"),
        ("check weak.ouro --require weak.json", 1, "rejected"),
    ]:
        found, output = guest.attempt(f"ouro-linnos {line}")
        assert found == status and words in output, (line, output)
    assert guest.status()["model"] == models["b.ouro"].digest


def test_the_module_validates_what_it_is_given(guest):
    guest.run(constant_model(7))
    assert guest.run("echo 1 2 3 4 5 6 7 8 9 | ouro-linnos predict pair") == "7\n"
    start = f"dmsetup create bad --table '0 {SECTORS} linnos /dev/mapper/primary"
    for line, words in [
        (f"{HEAD} 1 0 0 7 {'0 ' * 8}", "cut short"),
        (f"{HEAD} 1 0 0 7 {'0 ' * 10}", "after the model"),
        (f"{HEAD} 1000000 0 0", "256 wide"),
        (f"{HEAD} 1 0 0 x", "not a number"),
        ("dmsetup message pair 0 model m.ouro", "with ouro-linnos"),
        ("dmsetup message pair 0 predict 1 2", "9 numbers"),
        ("dmsetup message pair 0 policy threshold", "the policies are"),
        (f"{start}'", "three devices"),
        (f"{start} /dev/mapper/primary /dev/mapper/state'", "the same device"),
        (f"{start} /dev/mapper/replica /dev/mapper/replica'", "the same device"),
        (f"{start} /dev/none /dev/mapper/state'", "cannot open the replica"),
        (f"{start} /dev/mapper/replica /dev/none'", "cannot open the state device"),
        (f"dmsetup create bad --table '{table(SECTORS + 8)}'", "small"),
    ]:
        assert guest.attempt(line)[0] != 0 and words in guest.run("dmesg | tail -3"), line
    assert guest.status()["model"] == "a" * 64
