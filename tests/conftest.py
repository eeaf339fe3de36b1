import os

from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The slowest file starts first, so that no worker is left alone with it at the end."""
    items.sort(key=lambda item: item.path.name != "test_install.py")
