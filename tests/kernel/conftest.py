import pytest
from guest_checks import assert_clean_log

from integrations.linnos_kernel.guest.image import Missing, build_image, newer_kernel
from integrations.linnos_kernel.guest.machine import booted


@pytest.fixture(scope="session", params=["default", "newer"])
def image(request):
    if request.param == "default":
        return build_image()
    try:
        return build_image(newer_kernel())
    except Missing as why:
        pytest.skip(f"no newer kernel: {why}")


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Shared by the kernels, so that the models are trained only once."""
    return tmp_path_factory.mktemp("guest")


@pytest.fixture(scope="module")
def machine(image, folder):
    with booted(image, folder, debugging=True) as guest:
        guest.run("dmesg -c")
        yield guest


@pytest.fixture
def guest(machine):
    """With a new target. Afterwards the module unloads, and the kernel's log must be clean."""
    with machine.pair():
        yield machine
    assert_clean_log(machine)
