"""The keys of the indexes and filters in tests/compatibility. The C++ tests make the same."""

import numpy as np

SORTED = np.array(
    [(k // 3) ** 5 for k in range(1500)] + [2**64 - 500 + k for k in range(500)], np.uint64
)
ROWS = np.array([(k % 80 / 4, (k % 80) ** 2 / 256 + k // 80 / 32) for k in range(4000)])
INTEGERS = np.array([2**63 + k % 2 * 2**50 + k * k * 977 for k in range(4000)], np.uint64)
TEXTS = [f"key {k}" for k in range(4000)]
FEATURES = np.array([(k % 50, k % 50 * 2 + k % 3) for k in range(4000)], float)

# Sorted and different, for each type of key but uint64.
TYPED = {
    "int64": [k**5 for k in range(-999, 1000)],
    "float64": [-np.inf, *(k**3 / 8 for k in range(-999, 1000)), np.inf],
    "text": sorted(f"https://example.org/{k % 7}/pages/of/{k * k}".encode() for k in range(2000)),
}
