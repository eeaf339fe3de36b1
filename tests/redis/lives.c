/* Objects of known lifetimes through one wrapper, from stacks of the same height. With an argument,
 * it allocates only under `keep`, in ways that a run without one never does. */
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

void* volatile latest;

APART void wrapper(size_t size) { latest = malloc(size > 0 ? size : 1); }

APART void keep(size_t size, void (*through)(size_t)) { through(size); }

APART void scratch(size_t size, void (*through)(size_t)) { through(size); }

APART void growing(size_t size) { latest = realloc(malloc(1), size); }

APART void by_scratch(size_t size) { scratch(size, wrapper); }

APART void deep(size_t size) { /* NOLINT(misc-no-recursion) */
  size % 300 == 0 ? wrapper(size) : deep(size - 1);
}

APART void never_called(void) { wrapper(1); }

/* More stacks than the cache of call sites can hold. */
APART void maze(size_t path) { /* NOLINT(misc-no-recursion) */
  if (path == 1) {
    scratch(32, wrapper);
    free(latest);
  } else if (path % 2 == 0) {
    maze(path / 2);
  } else {
    maze(path / 2);
    latest = NULL;
  }
}

int main(int count, char** words) {
  if (count > 1 && strcmp(words[1], "maze") == 0) {
    for (size_t path = 1 << 16; path < 1 << 17; ++path) maze(path);
  }
  for (size_t k = 0; k < 3000; ++k) {
    if (count > 1) {
      keep(1 + k * k / 5, k % 3 == 0 ? deep : k % 3 == 1 ? by_scratch : wrapper);
      free(latest);
      continue;
    }
    keep(64, k % 2 == 0 ? wrapper : growing);
    for (int n = 0; n < 3; ++n) {
      scratch(64, wrapper);
      free(latest);
    }
  }
  return 0;
}
