// The C API of the filter.
#include <memory>

#include "common/writing.h"
#include "filter.h"
#include "plain.h"

using namespace ouro::filter;
using ouro::structure::fail;
using ouro::structure::loaded;
using ouro::structure::Parts;
using ouro::structure::reported;

namespace {

std::unique_ptr<ouro_filter> checked(Parts parts, const ouro_filter_keys* keys,
                                     const ouro_options* options) {
  const DefaultMode mode;
  return std::make_unique<ouro_filter>(Contents(std::move(parts)), keys, options);
}

}  // namespace

extern "C" {

ouro_status ouro_filter_load(const char* path, const ouro_filter_keys* keys,
                             const ouro_options* options, ouro_filter** filter, ouro_error* error) {
  return loaded(filter, error,
                [&] { return checked(Parts(path, "filter", options), keys, options); });
}

ouro_status ouro_filter_load_memory(const void* bytes, size_t size, const ouro_filter_keys* keys,
                                    const ouro_options* options, ouro_filter** filter,
                                    ouro_error* error) {
  return loaded(filter, error,
                [&] { return checked(Parts(bytes, size, "filter", options), keys, options); });
}

ouro_status ouro_filter_build(const ouro_filter_keys* keys, const ouro_filter_settings* settings,
                              ouro_filter** filter, ouro_error* error) {
  return loaded(filter, error, [&] {
    if (settings == nullptr) fail(OURO_ERROR_ARGUMENT, "the settings are null");
    const ouro_filter_keys all = keys != nullptr ? *keys : ouro_filter_keys{};
    const DefaultMode mode;
    const std::string file = plain_bundle(all, *settings);
    ouroboros::Options options;
    options.max_bytes = UINT64_MAX;
    return checked(Parts(file.data(), file.size(), "filter", &options), &all, &options);
  });
}

void ouro_filter_free(ouro_filter* filter) { delete filter; }

int ouro_filter_contains_row(const ouro_filter* filter, const double* row) {
  return filter->queries.contains_row(*filter, row);
}

int ouro_filter_contains_uint64(const ouro_filter* filter, uint64_t key) {
  return filter->queries.contains_uint64(*filter, key);
}

int ouro_filter_contains_bytes(const ouro_filter* filter, const void* key, size_t size,
                               const double* features) {
  return filter->queries.contains_bytes(*filter, static_cast<const unsigned char*>(key), size,
                                        features);
}

ouro_status ouro_filter_query(const ouro_filter* filter, const ouro_filter_keys* queries,
                              uint8_t* answers) {
  if (filter == nullptr || queries == nullptr || (answers == nullptr && queries->count > 0) ||
      fault_in(*queries, filter->kind, filter->width) != nullptr) {
    return OURO_ERROR_ARGUMENT;
  }
  filter->queries.query(*filter, *queries, answers);
  return OURO_OK;
}

ouro_status ouro_filter_insert(ouro_filter* filter, const ouro_filter_keys* keys,
                               ouro_error* error) {
  return reported(error, [&] {
    if (filter == nullptr || keys == nullptr) fail(OURO_ERROR_ARGUMENT, "an argument is null");
    const DefaultMode mode;
    filter->insert(*keys);
  });
}

ouro_status ouro_filter_serialize(const ouro_filter* filter, const void* source, size_t source_size,
                                  void* buffer, size_t* size, ouro_error* error) {
  return reported(error, [&] {
    if (filter == nullptr || size == nullptr) fail(OURO_ERROR_ARGUMENT, "an argument is null");
    const DefaultMode mode;
    std::optional<std::string_view> given;
    if (source != nullptr) given.emplace(static_cast<const char*>(source), source_size);
    ouro::structure::hand_over(filter->bundle(given, buffer != nullptr), buffer, *size);
  });
}

double ouro_filter_proved_share(const ouro_filter* filter) {
  return filter->is_share_checked ? filter->stated_share() : 1;
}
double ouro_filter_worst_rate(const ouro_filter* filter) { return filter->rate_if_passing(1); }
double ouro_filter_expected_rate(const ouro_filter* filter) {
  return filter->rate_if_passing(filter->stated_share());
}

int ouro_filter_keys_checked(const ouro_filter* filter) { return filter->keys_checked; }
size_t ouro_filter_width(const ouro_filter* filter) { return filter->width; }
size_t ouro_filter_bytes(const ouro_filter* filter) { return filter->bytes(); }
const char* ouro_filter_spec_text(const ouro_filter* filter) { return filter->spec_text.c_str(); }
const char* ouro_filter_digest(const ouro_filter* filter) { return filter->digest.c_str(); }
const char* ouro_filter_notes(const ouro_filter* filter) { return filter->notes.c_str(); }
const char* ouro_filter_kernel_name(const ouro_filter* filter) { return filter->kernel_name; }

}  // extern "C"
