/* Gives back an object of the size in the second argument twice, in the way that the first names.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { kOthers = 5000 };

static void* free_there(void* object) {
  free(object);
  return NULL;
}

/* NOLINTBEGIN(clang-*) */
int main(int count, char** words) {
  static void* others[kOthers];
  if (count != 3) return 2;
  const char* way = words[1];
  const size_t size = strtoul(words[2], NULL, 10), many = size < 1000 ? kOthers : 3;
  void* object = malloc(size);
  for (size_t k = 0; k < many; ++k) others[k] = malloc(size);
  if (strcmp(way, "thread") == 0) {
    pthread_t thread;
    pthread_create(&thread, NULL, free_there, object);
    pthread_join(thread, NULL);
  } else {
    free(object);
  }
  const size_t between = strcmp(way, "later") == 0 ? 2 : strcmp(way, "last") == 0 ? many : 0;
  for (size_t k = 0; k < between; ++k) free(others[k]);
  if (strcmp(way, "realloc") == 0) return realloc(object, size) == NULL;
  if (strcmp(way, "copied") == 0) { /* No fault: a new object that looks like a free one. */
    char old[16];
    memcpy(old, object, sizeof old);
    for (void* next = NULL; next != object;) next = malloc(size);
    memcpy(object, old, sizeof old);
  }
  free(object);
  return 0;
}
/* NOLINTEND(clang-*) */
