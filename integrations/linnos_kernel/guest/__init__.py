"""A QEMU guest with Debian's kernel, the module, and disks that misbehave on demand."""
