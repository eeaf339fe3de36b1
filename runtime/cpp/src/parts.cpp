#include <forward_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "bundle/container.h"
#include "bundle/sha256.h"
#include "loading.h"
#include "model.h"
#include "ouroboros_parts.h"

struct ouro_parts {
  std::forward_list<std::string> kept;  // The file, if it was read here, and the texts taken.
  ouro::Container container;
};

namespace {

using ouro::Error;

void confirm_given(bool given) {
  if (!given) throw Error(OURO_ERROR_ARGUMENT, "an argument is null");
}

ouro_parts open(std::forward_list<std::string> kept, std::string_view file, const char* kind,
                const ouro_options& options) {
  confirm_given(kind != nullptr);
  ouro_parts parts{std::move(kept), ouro::open_bundle(file, options)};
  parts.container.confirm_kind(kind);
  return parts;
}

std::size_t size_of(const std::string& type) {
  const std::map<std::string, std::size_t> sizes{{"U8", 1},  {"I32", 4}, {"U32", 4}, {"F32", 4},
                                                 {"I64", 8}, {"U64", 8}, {"F64", 8}};
  const auto found = sizes.find(type);
  if (found == sizes.end()) throw Error(OURO_ERROR_ARGUMENT, "unknown type " + type);
  return found->second;
}

}  // namespace

extern "C" {

ouro_status ouro_parts_load(const char* path, const char* kind, const ouro_options* options,
                            ouro_parts** parts, ouro_error* error) {
  return ouro::guarded(path, options, parts, error, [&](const ouro_options& all) {
    std::forward_list<std::string> kept;
    const std::string_view file = kept.emplace_front(ouro::read_file(path, all));
    return open(std::move(kept), file, kind, all);
  });
}

ouro_status ouro_parts_load_memory(const void* bytes, size_t size, const char* kind,
                                   const ouro_options* options, ouro_parts** parts,
                                   ouro_error* error) {
  return ouro::guarded(bytes, options, parts, error, [&](const ouro_options& all) {
    return open({}, {static_cast<const char*>(bytes), size}, kind, all);
  });
}

ouro_status ouro_parts_take(ouro_parts* parts, const char* name, const char* type,
                            const void** data, size_t* count, ouro_error* error) {
  return ouro::reported(error, [&] {
    confirm_given(parts != nullptr && name != nullptr && data != nullptr && count != nullptr);
    if (type == nullptr) {
      const std::string& text = parts->kept.emplace_front(parts->container.take_text(name));
      *data = text.data();
      *count = text.size();
      return;
    }
    std::vector<std::size_t> shape(1);
    *data = parts->container.take_bytes(name, type, size_of(type), shape).data();
    *count = shape[0];
  });
}

const char* ouro_parts_own_digest(const ouro_parts* parts) {
  return parts != nullptr ? parts->container.digest().c_str() : nullptr;
}

ouro_status ouro_parts_finish(const ouro_parts* parts, ouro_error* error) {
  return ouro::reported(error, [&] {
    confirm_given(parts != nullptr);
    parts->container.finish();
  });
}

void ouro_parts_free(ouro_parts* parts) { delete parts; }

const float* ouro_centre_of(const ouro_model* model) {
  const bool has = model != nullptr && model->bundle.arithmetic == ouro::Arithmetic::kFloat32 &&
                   model->bundle.network.is_chain() && model->bundle.encoder.empty() &&
                   model->intake && model->intake->assumptions().empty();
  return has ? model->bundle.network.centre.data() : nullptr;
}

ouro_status ouro_layer_of(const ouro_model* model, size_t index, ouro_layer* layer) {
  if (ouro_centre_of(model) == nullptr || layer == nullptr ||
      index >= model->bundle.network.nodes.size()) {
    return OURO_ERROR_ARGUMENT;
  }
  const ouro::Layer& own = model->bundle.network.nodes[index];
  *layer = {own.inputs, own.outputs, own.weight.data(), own.bias.data(),
            ouro::name_of(own.activation)};
  return OURO_OK;
}

ouro_status ouro_parts_digest(const void* bytes, size_t size, char* digits, ouro_error* error) {
  return ouro::reported(error, [&] {
    confirm_given(bytes != nullptr && digits != nullptr);
    ouro::Sha256 digest;
    digest.add({static_cast<const char*>(bytes), size});
    digest.finish().copy(digits, OURO_DIGEST_DIGITS);
  });
}

}  // extern "C"
