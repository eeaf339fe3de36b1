#include "postgres.h"

#include "usage.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"

#define MOST_TABLES 4096

typedef struct AllUsage {
  slock_t lock; /* For `count`. The keys of the entries before that never change. */
  int count;
  Usage each[MOST_TABLES];
} AllUsage;

static AllUsage local;
static AllUsage* all = &local;
static shmem_request_hook_type earlier_request;
static shmem_startup_hook_type earlier_startup;

static void request_memory(void) {
  if (earlier_request != NULL) earlier_request();
  RequestAddinShmemSpace(sizeof(AllUsage));
}

static void find_memory(void) {
  if (earlier_startup != NULL) earlier_startup();
  bool found = false;
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  all = ShmemInitStruct("ouroboros", sizeof(AllUsage), &found);
  if (!found) {
    SpinLockInit(&all->lock);
    all->count = 0;
  }
  LWLockRelease(AddinShmemInitLock);
}

void prepare_usage(void) {
  SpinLockInit(&local.lock);
  if (!process_shared_preload_libraries_in_progress) return;
  earlier_request = shmem_request_hook;
  shmem_request_hook = request_memory;
  earlier_startup = shmem_startup_hook;
  shmem_startup_hook = find_memory;
}

/* It searches without the lock, and adds an entry only if none has come meanwhile. */
Usage* usage_of(Oid relation) {
  for (int searched = 0; searched < MOST_TABLES;) {
    SpinLockAcquire(&all->lock);
    if (all->count == searched) {
      Usage* added = &all->each[all->count++];
      added->database = MyDatabaseId;
      added->relation = relation;
      pg_atomic_init_u64(&added->estimates, 0);
      pg_atomic_init_u64(&added->fallbacks, 0);
    }
    const int count = all->count;
    SpinLockRelease(&all->lock);
    for (; searched < count; ++searched) {
      Usage* usage = &all->each[searched];
      if (usage->database == MyDatabaseId && usage->relation == relation) return usage;
    }
  }
  return NULL;
}
