/* Stacks that are easy to take for each other. Each pair has one call site and one height, and the
 * argument names the pair. */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

void* volatile latest;
volatile size_t depth, gaps[2];

/* NOLINTNEXTLINE(bugprone-signal-handler): the signal is raised outside the allocator. */
APART void leaf(void) { latest = malloc(64); }

APART void deep(size_t left) { /* NOLINT(misc-no-recursion) */
  left == 0 ? leaf() : deep(left - 1);
}

APART void down(void) { deep(depth); }

/* Leaves the words of earlier calls as they are. */
APART void hollow(size_t bytes, void (*then)(void)) {
  void* volatile gap = alloca(bytes);
  (void)gap;
  then();
}

APART void across(void) { hollow(gaps[1], leaf); }

void on_signal(int number) {
  (void)number;
  leaf();
}

APART void signalled(void) { (void)raise(SIGUSR1); }

void (*volatile inner)(void);

APART void forever(void) { inner(); }
APART void fleeting(void) { inner(); }

int main(int count, char** words) {
  const char* pair = count > 1 ? words[1] : "0";
  (void)signal(SIGUSR1, on_signal);
  depth = strtoul(pair, NULL, 10);
  inner = strcmp(pair, "stale") == 0 ? across : strcmp(pair, "signal") == 0 ? signalled : down;
  for (int k = 0; k < 3000; ++k) {
    /* The frames of `fleeting` lie far down, in what is then a gap above those of `forever`. */
    gaps[0] = inner == across ? 4096 : 64, gaps[1] = 64;
    hollow(gaps[0], fleeting);
    free(latest); /* NOLINT(clang-analyzer-unix.Malloc): each pass allocates it anew. */
    gaps[1] = gaps[0];
    hollow(64, forever);
  }
  return 0;
}
