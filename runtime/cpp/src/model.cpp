#include "model.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include "check/box.h"
#include "check/check.h"
#include "check/rounding.h"
#include "error.h"

namespace ouro {
namespace {

constexpr std::uint64_t kDefaultWorkLimit = 100'000'000'000;
constexpr std::uint64_t kDefaultMaxBytes = std::uint64_t{1} << 30;

Guard guard_of(const SpecSet& set, bool clamp) {
  Guard guard;
  for (const Input& input : set.inputs) {
    const auto [low, high] = admitted(input.range);
    guard.low.push_back(low);
    guard.high.push_back(high);
    guard.integer.push_back(input.integer);
  }
  guard.clamp = clamp;
  return guard;
}

void start(ouro_model& model, const SpecSet& served, const ouro_options& options, Work& work) {
  const Bundle& bundle = model.bundle;
  const bool clamp = options.clamp != 0;
  if (bundle.integers) {
    confirm_integer_domain(*bundle.integers, served, OURO_ERROR_REQUIREMENT);
    model.integers = std::make_unique<IntegerEngine>(bundle, served, clamp, options.threads);
    return;
  }
  const Guard guard = guard_of(served, clamp);
  const Engine& engine =
      model.engine.emplace(bundle.network, guard, options.kernel, options.threads);
  if (served.only_in_boxes) model.boxes = std::make_shared<BoxUnion>(served, clamp, work);
  model.backend = open_backend({bundle.network, guard, engine, model.boxes}, options);
}

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};

}  // namespace

void confirm_size(std::uint64_t size, const ouro_options& options) {
  const std::uint64_t limit = options.max_bytes != 0 ? options.max_bytes : kDefaultMaxBytes;
  if (size > limit) {
    throw Error(OURO_ERROR_LIMIT,
                "the file is larger than the limit of " + std::to_string(limit) + " bytes");
  }
}

std::string read_file(const char* path, const ouro_options& options) {
  const auto unreadable = [&] {
    const std::string reason = std::generic_category().message(errno);
    return Error(OURO_ERROR_IO, "cannot read " + std::string(path) + ": " + reason);
  };
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path, "rb"));
  if (!file) throw unreadable();
  std::string bytes, block(std::size_t{1} << 16, '\0');
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file.get())) {
    confirm_size(bytes.size() + size, options);
    bytes.append(block, 0, size);
    // A file that can tell its size is refused before the rest is read.
    if (bytes.size() == block.size() && std::fseek(file.get(), 0, SEEK_END) == 0) {
      const long end = std::ftell(file.get());
      if (end > 0) confirm_size(static_cast<std::uint64_t>(end), options);
      if (std::fseek(file.get(), static_cast<long>(size), SEEK_SET) != 0) throw unreadable();
    }
  }
  if (std::ferror(file.get()) != 0) throw unreadable();
  return bytes;
}

ouro_model load_model(std::string_view file, const ouro_options& options) {
  const DefaultFloatMode mode;
  std::optional<SpecSet> required;
  if (options.require != nullptr) {
    required = read_specs(options.require, "the required spec", OURO_ERROR_ARGUMENT);
  }
  confirm_size(file.size(), options);
  const BackendKind backend = backend_kind(options);
  ouro_model model;
  Bundle& bundle = model.bundle = read_bundle(file);
  if (bundle.arithmetic == Arithmetic::kReal && options.allow_real == 0) {
    throw Error(OURO_ERROR_ARITHMETIC,
                "the proof is over the real numbers and ignores rounding: verify the model in "
                "float32, or opt in with allow_real (--allow-real)");
  }
  if ((bundle.integers || bundle.network.is_binary()) && backend != BackendKind::kNative) {
    throw Error(OURO_ERROR_UNSUPPORTED, std::string(bundle.integers ? "an integer" : "a binary") +
                                            " model runs on the back end 'native' only");
  }
  Work work(options.work_limit != 0 ? options.work_limit : kDefaultWorkLimit);
  if (required) check_requirement(bundle.specs, *required, work);
  model.proved = check_certificate(bundle, backend == BackendKind::kAnyOrder, work);
  bundle.certificate = {};  // Often most of the file, and of no more use.
  // The required specs say nothing of the rest of a larger domain, so the guard keeps it out.
  start(model, required ? *required : bundle.specs, options, work);
  model.work = work.spent();
  return model;
}

}  // namespace ouro

ouro_status ouro_model::infer_batch(const float* in, std::size_t rows, float* out,
                                    std::size_t* answered) const noexcept {
  if (integers) return integers->infer_batch(in, rows, out, answered);
  if (backend) return backend->infer_batch(in, rows, out, answered);
  if (!boxes) return engine->infer_batch(in, rows, out, answered);
  const std::size_t inputs = bundle.network.inputs(), outputs = bundle.network.outputs();
  for (*answered = 0; *answered < rows; ++*answered) {
    const ouro_status status =
        boxes->infer(*engine, in + *answered * inputs, out + *answered * outputs);
    if (status != OURO_OK) return status;
  }
  return OURO_OK;
}
