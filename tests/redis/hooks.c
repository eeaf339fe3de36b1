/* A library that replaces what a malloc might call, as tracers and libfaketime do. Each replacement
 * allocates. It ends the program if the allocator calls one between start-up and exit. */
#define _GNU_SOURCE /* NOLINT */
#include <dlfcn.h>
#include <stddef.h>

/* NOLINTBEGIN */
void* malloc(size_t);
void free(void*);
void _exit(int);
int dprintf(int, const char*, ...);
char* strstr(const char*, const char*);

static int in_main;
static __thread int inside __attribute__((tls_model("initial-exec")));

static void note(const char* name, void* caller) {
  if (inside) return;
  inside = 1;
  Dl_info from;
  if (in_main && dladdr(caller, &from) && strstr(from.dli_fname, "ouroboros_malloc")) {
    dprintf(2, "the allocator called %s\n", name);
    _exit(9);
  }
  free(malloc(3000));
  inside = 0;
}

typedef long Any(long, long, long, long, long, long, long);

#define REPLACE(name)                                                 \
  long name(long a, long b, long c, long d, long e, long f, long g) { \
    static Any* next;                                                 \
    if (next == NULL) next = (Any*)dlsym(RTLD_NEXT, #name);           \
    note(#name, __builtin_return_address(0));                         \
    return next(a, b, c, d, e, f, g);                                 \
  }

/* clang-format off */
REPLACE(mmap) REPLACE(munmap) REPLACE(mremap) REPLACE(madvise) REPLACE(mincore) REPLACE(syscall)
REPLACE(clock_gettime) REPLACE(sched_yield) REPLACE(nanosleep) REPLACE(getpagesize) REPLACE(sysconf)
REPLACE(open) REPLACE(write) REPLACE(close) REPLACE(memset) REPLACE(memcpy) REPLACE(memmove)
REPLACE(pthread_getattr_np) REPLACE(_Unwind_Backtrace)
    /* clang-format on */

    static int (*real_main)(int, char**, char**);

static int watched_main(int count, char** words, char** environment) {
  in_main = 1;
  const int status = real_main(count, words, environment);
  in_main = 0;
  return status;
}

int __libc_start_main(void* main, int count, long a, long b, long c, long d, long e) {
  real_main = (int (*)(int, char**, char**))main;
  return (int)((Any*)dlsym(RTLD_NEXT, "__libc_start_main"))((long)watched_main, count, a, b, c, d,
                                                            e);
}
/* NOLINTEND */
