"""From a program's allocations to the task of its lifetime model (docs/allocator.md)."""
