// The C API of the map.
#include <memory>
#include <new>

#include "common/loading.h"
#include "map.h"
#include "ouroboros_map.h"

extern "C" {

ouro_status ouro_map_create(const uint64_t* keys, const uint64_t* values, size_t count,
                            const ouro_options* options, ouro_map** map, ouro_error* error) {
  return ouro::structure::loaded(
      map, error, [&] { return std::make_unique<ouro_map>(keys, values, count, options); });
}

void ouro_map_free(ouro_map* map) { delete map; }

ouro_status ouro_map_insert(ouro_map* map, uint64_t key, uint64_t value) try {
  map->insert(key, value);
  return OURO_OK;
} catch (const std::bad_alloc&) {
  return OURO_ERROR_MEMORY;
}

int ouro_map_erase(ouro_map* map, uint64_t key) { return map->erase(key); }

int ouro_map_find(const ouro_map* map, uint64_t key, uint64_t* value) {
  const uint64_t* found = map->find(key);
  if (found != nullptr && value != nullptr) *value = *found;
  return found != nullptr;
}

size_t ouro_map_scan(const ouro_map* map, uint64_t low, uint64_t high, uint64_t* keys,
                     uint64_t* values, size_t room) {
  return map->scan(low, high, keys, values, room);
}

size_t ouro_map_count(const ouro_map* map) { return map->count(); }
size_t ouro_map_bytes(const ouro_map* map) { return map->bytes(); }

}  // extern "C"
