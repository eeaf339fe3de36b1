"""The `ouroboros` command."""

from ouroboros.cli.running import main

__all__ = ["main"]
