// libFuzzer's target for the bundle reader, the checker and the loaders of an index and a filter.
// tests/fuzz runs it in a folder that has `index.keys`, `filter.keys` and a folder `accepted`.
#include <random>

#include "exercise.h"
#include "ouroboros_parts.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

constexpr std::size_t kLengthBytes = 8, kWindow = 16;
constexpr std::string_view kBeforeDigest = R"("sha256":")";

void repair_digest(std::vector<char>& file) {
  const std::size_t key = std::string_view(file.data(), file.size()).find(kBeforeDigest);
  const std::size_t at = key + kBeforeDigest.size();
  if (key == std::string_view::npos || file.size() - at < OURO_DIGEST_DIGITS) return;
  std::fill_n(&file[at], OURO_DIGEST_DIGITS, '0');
  ouro_parts_digest(file.data(), file.size(), &file[at], nullptr);
}

// The corpus has only inputs that reach new code, and a changed weight seldom does.
void keep_accepted(std::string_view file) {
  const std::size_t name = std::hash<std::string_view>{}(file);
  std::ofstream("accepted/" + std::to_string(name), std::ios::binary) << file;
}

}  // namespace

// Mostly changes a few bytes of the header or of the tensors, and keeps the layout whole.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  std::uint64_t length = 0;
  if (size > kLengthBytes) std::memcpy(&length, data, kLengthBytes);
  if (length == 0 || length > size - kLengthBytes || random() % 16 == 0)
    return LLVMFuzzerMutate(data, size, most);

  const std::size_t header_end = kLengthBytes + length;
  const bool in_header = header_end == size || random() % 2 == 0;
  const std::size_t first = in_header ? kLengthBytes : header_end;
  const std::size_t end = in_header ? header_end : size;
  const std::size_t at = first + random() % (end - first);
  const std::size_t taken = std::min(end - at, 1 + random() % kWindow);
  std::vector<std::uint8_t> window(data + at, data + at + taken);
  window.resize(in_header ? taken + std::min(most - size, kWindow) : taken);
  const std::size_t made = LLVMFuzzerMutate(window.data(), taken, window.size());
  const std::size_t put = in_header ? made : taken;
  std::memmove(data + at + put, data + at + taken, size - at - taken);
  std::memcpy(data + at, window.data(), put);
  length = length + put - taken;
  std::memcpy(data, &length, kLengthBytes);
  return size + put - taken;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto sorted = contents<std::uint64_t>("index.keys");
  static const auto rows = contents<double>("filter.keys");
  if (size == 0) return 0;
  std::vector<char> bytes(data, data + size);
  repair_digest(bytes);
  const std::string_view file(bytes.data(), size);
  ouro_options options = OURO_OPTIONS_INIT;
  options.allow_real = 1;
  options.work_limit = 10'000'000;
  try {
    if (file.find(R"("kind":"index")") != std::string_view::npos) {
      try_index(file, sorted, options);
    } else if (file.find(R"("kind":"filter")") != std::string_view::npos) {
      try_filter(file, rows, options);
    } else {
      try_model(file, options);
      keep_accepted(file);
    }
  } catch (const ouroboros::Error& rejection) {
    if (rejection.status() == OURO_ERROR_MEMORY) throw;
  }
  return 0;
}
