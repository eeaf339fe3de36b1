import ctypes.util
import itertools
import os
import signal

import pytest
from hypothesis import settings

from ouroboros import generate_key

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def ctrl_c_after(monkeypatch):
    """Interrupts a kind of trainer after these steps, counted over all its runs."""

    def arrange(kind, *steps):
        take_step, counted = kind._take_step, itertools.count(1)

        def step(self, rate):
            take_step(self, rate)
            if next(counted) in steps:
                signal.raise_signal(signal.SIGINT)

        monkeypatch.setattr(kind, "_take_step", step)

    # A shell starts background jobs with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield arrange
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session")
def key_pairs(tmp_path_factory):
    """A folder with the secret keys `ours` and `other`, and their public ones."""
    if ctypes.util.find_library("sodium") is None:
        pytest.skip("signatures need libsodium")
    folder = tmp_path_factory.mktemp("keys")
    for name in ("ours", "other"):
        generate_key(folder / name)
    return folder


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A folder of bundles for hosts."""
    from hosts.samples import write_samples

    folder = tmp_path_factory.mktemp("samples")
    write_samples(folder)
    return folder
