#include "check/loading.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "bundle/origin.h"
#include "check/check.h"
#include "error.h"

namespace ouro {
namespace {

constexpr std::uint64_t kDefaultWorkLimit = 300'000'000'000;
constexpr std::uint64_t kDefaultMaxBytes = std::uint64_t{1} << 30;

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};

void confirm_size(std::uint64_t size, const ouro_options& options) {
  const std::uint64_t limit = options.max_bytes != 0 ? options.max_bytes : kDefaultMaxBytes;
  if (size > limit) {
    throw Error(OURO_ERROR_LIMIT,
                "the file is larger than the limit of " + std::to_string(limit) + " bytes");
  }
}

}  // namespace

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

Container open_bundle(std::string_view file, const ouro_options& options) {
  confirm_size(file.size(), options);
  Container container(file);
  confirm_origin(container, options);
  return container;
}

Offer::Offer(std::string_view file, const ouro_options& options)
    : work(options.work_limit != 0 ? options.work_limit : kDefaultWorkLimit) {
  if (options.require != nullptr) {
    required = read_specs(options.require, "the required spec", OURO_ERROR_ARGUMENT);
  }
  bundle = read_bundle(open_bundle(file, options));
  if (bundle.arithmetic == Arithmetic::kReal && options.allow_real == 0) {
    throw Error(OURO_ERROR_ARITHMETIC,
                "the proof is over the real numbers and ignores rounding: verify the model in "
                "float32, or opt in with allow_real (--allow-real)");
  }
}

std::vector<double> Offer::check(bool any_order) {
  if (required) check_required_domain(bundle.specs, *required, work);
  if (required) confirm_domain_fits(bundle, *required, OURO_ERROR_REQUIREMENT);
  if (required && required->only_in_boxes && !bundle.specs.assume.empty()) {
    throw Error(OURO_ERROR_REQUIREMENT, "a domain with assumptions cannot serve a union of boxes");
  }
  std::vector<double> found = check_certificate(bundle, any_order, work);
  if (required) check_requirement(bundle.specs, found, *required, work);
  return found;
}

}  // namespace ouro
