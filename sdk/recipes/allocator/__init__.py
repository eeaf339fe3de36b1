"""From allocations to the task of a lifetime model (docs/applications/allocator.md)."""
