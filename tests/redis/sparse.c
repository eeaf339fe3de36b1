/* Takes: threads, objects for each, their size, the bytes of each to touch, and "malloc" or
 * "calloc". Prints its resident kB, and how many are in huge pages. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t objects, size, touched;
static int zeroed;
static pthread_barrier_t all_done;
void* volatile latest;

static void* work(void* unused) {
  for (size_t k = 0; k < objects; ++k) {
    const size_t own = size != 0 ? size : 16 + 97 * k;
    latest = memset(zeroed ? calloc(own, 1) : malloc(own), 1, touched < own ? touched : own);
  }
  pthread_barrier_wait(&all_done);
  pthread_barrier_wait(&all_done);
  return unused;
}

/* NOLINTBEGIN(clang-*) */
int main(int count, char** words) {
  if (count != 6) return 2;
  const unsigned threads = (unsigned)strtoul(words[1], NULL, 10);
  objects = strtoul(words[2], NULL, 10);
  size = strtoul(words[3], NULL, 10);
  touched = strtoul(words[4], NULL, 10);
  zeroed = words[5][0] == 'c';
  pthread_barrier_init(&all_done, NULL, threads + 1);
  pthread_t thread;
  for (unsigned k = 0; k < threads; ++k) pthread_create(&thread, NULL, work, NULL);
  pthread_barrier_wait(&all_done);
  char line[200];
  FILE* figures = fopen("/proc/self/smaps_rollup", "r");
  while (fgets(line, sizeof line, figures) != NULL) {
    if (strstr(line, "Rss:") == line || strstr(line, "AnonHugePages:") == line) {
      printf("%lu\n", strtoul(strchr(line, ':') + 1, NULL, 10));
    }
  }
  return 0;
}
/* NOLINTEND(clang-*) */
