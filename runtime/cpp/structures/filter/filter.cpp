#include "filter.h"

#include <utility>
#include <vector>

#include "spec.h"

using namespace ouro::filter;
using ouro::structure::fail;
using ouro::structure::Parts;

namespace {

constexpr std::size_t kBlock = 256;  // Queries that go through one stage together.

// The runtime's checker proves the share, and the scorer copies the very weights that it checked.
Scorer proved_scorer(const Contents& contents, const ouro_options* given, KernelChoice kernel) {
  const std::string required = network_requirement(contents);
  ouroboros::Options options;
  options.require = required.c_str();
  if (given != nullptr) {
    options.work_limit = given->work_limit;
    options.max_bytes = given->max_bytes;
  }
  std::vector<Side> box;
  box.reserve(contents.whole.size());
  for (std::size_t i = 0; i < contents.whole.size(); ++i) {
    box.push_back({contents.box[2 * i], contents.box[2 * i + 1], contents.whole[i] != 0});
  }
  try {
    const std::string_view bytes(reinterpret_cast<const char*>(contents.model.data()),
                                 contents.model.size());
    return {ouroboros::Model::load_memory(bytes, options).get(), std::move(box), kernel};
  } catch (const ouroboros::Error& fault) {
    // That requirement came from the bundle, so the host is not at fault.
    ouro_status status = fault.status();
    if (status == OURO_ERROR_ARGUMENT || status == OURO_ERROR_ARITHMETIC) {
      status = OURO_ERROR_FORMAT;
    }
    fail(status == OURO_ERROR_REQUIREMENT ? OURO_ERROR_PROOF : status,
         std::string("the filter's network: ") + fault.what());
  }
}

const double* numbers_at(const ouro_filter_keys& keys, std::size_t at) noexcept {
  return keys.numbers + at * keys.width;
}

std::uint64_t integer_at(const ouro_filter_keys& keys, std::size_t at) noexcept {
  return keys.integers != nullptr ? keys.integers[at] : 0;
}

std::string position(std::size_t at) { return "the key at position " + std::to_string(at); }

}  // namespace

ouro_filter::ouro_filter(Contents contents, const ouro_filter_keys* keys,
                         const ouro_options* options)
    : kind(contents.kind),
      keys_checked(keys != nullptr),
      width(contents.width()),
      seed(contents.seed[0]),
      start(start_hash(seed, sizeof(double) * contents.names.size())),
      front(std::move(contents.front), contents.probes[0]),
      backup(std::move(contents.backup), contents.probes[1]) {
  const KernelChoice kernel = choose_kernel(options != nullptr ? options->kernel : nullptr);
  kernel_name = kernel.name;
  if (options != nullptr && options->require != nullptr) {
    confirm_requirement(contents, options->require);
  }
  if (contents.learned()) {
    scorer = proved_scorer(contents, options, kernel);
    passes = contents.passes[0];
  }
  if (!contents.cells.empty()) {
    first_cell = contents.cells[0];
    cell_shift = static_cast<std::uint8_t>(contents.cells[1]);
  }
  spec_text = ouro::filter::spec_text(contents);
  digest = contents.digest;
  notes = contents.notes;
  if (const double rate = rate_if_passing(proved_share()); !(rate <= contents.fpr[0])) {
    fail(OURO_ERROR_PROOF,
         "the filter's expected rate, " + std::to_string(rate) + ", is above its spec's");
  }
  if (rate_if_passing(1) > contents.fpr[1]) {
    fail(OURO_ERROR_PROOF, "the filter's rate near keys is above its spec's");
  }
  inserted = {contents.inserted, front.words().size() + backup.words().size(), contents.fpr[0]};
  if (keys != nullptr) confirm_all(*keys);
}

bool ouro_filter::network_passes(const double* numbers, std::uint64_t integer) const noexcept {
  if (kind != Kind::kUint64) return scorer.passes(numbers);
  const double cell = cell_of(integer);
  return scorer.passes(&cell);
}

bool ouro_filter::behind_front(Hash hash, const double* numbers,
                               std::uint64_t integer) const noexcept {
  return !scorer || network_passes(numbers, integer) || backup.has(for_stage(hash, 1));
}

// Each stage lists the queries that go on to the next, so that no branch depends on an answer.
void ouro_filter::query(const ouro_filter_keys& queries, std::uint8_t* answers) const noexcept {
  Hash hashes[kBlock];
  std::uint16_t open[kBlock];
  for (std::size_t first = 0; first < queries.count; first += kBlock, answers += kBlock) {
    const std::size_t count = std::min(kBlock, queries.count - first);
    hash_keys(queries, kind, seed, first, count, hashes);
    front.has_each(hashes, count, answers);
    std::size_t passed = 0, refused = 0;
    for (std::size_t k = 0; scorer && k < count; ++k) {
      open[passed] = static_cast<std::uint16_t>(k);
      passed += answers[k];
    }
    for (std::size_t k = 0; k < passed; ++k) {
      const std::size_t at = first + open[k];
      open[refused] = open[k];
      refused += !network_passes(numbers_at(queries, at), integer_at(queries, at));
    }
    for (std::size_t k = 0; k < refused; ++k) {
      answers[open[k]] = backup.has(for_stage(hashes[open[k]], 1));
    }
    for (std::size_t k = 0; !inserted.empty() && k < count; ++k) {
      answers[k] = answers[k] != 0 || inserted.has(hashes[k]);
    }
    if (!has_nan(numbers_at(queries, first), count * width)) continue;
    for (std::size_t k = 0; k < count; ++k) {
      if (has_nan(numbers_at(queries, first + k), width)) answers[k] = 0;
    }
  }
}

// Only the network's answer could differ between machines, and it counts only where it cannot.
bool ouro_filter::surely_contains(Hash hash, const ouro_filter_keys& keys,
                                  std::size_t at) const noexcept {
  if (inserted.has(hash)) return true;
  if (!front.has(hash)) return false;
  if (!scorer || backup.has(for_stage(hash, 1))) return true;
  const double cell = cell_of(integer_at(keys, at));
  return scorer.surely_passes(kind == Kind::kUint64 ? &cell : numbers_at(keys, at));
}

void ouro_filter::confirm_usable(const ouro_filter_keys& keys) const {
  if (const char* fault = fault_in(keys, kind, width)) fail(OURO_ERROR_ARGUMENT, fault);
  for (std::size_t at = 0; at < keys.count; ++at) {
    if (has_nan(numbers_at(keys, at), width)) {
      fail(OURO_ERROR_NAN, position(at) + " (from 0) holds a NaN");
    }
  }
}

void ouro_filter::confirm_all(const ouro_filter_keys& keys) const {
  confirm_usable(keys);
  for (std::size_t at = 0; at < keys.count; ++at) {
    Hash hash = 0;
    hash_keys(keys, kind, seed, at, 1, &hash);
    if (!surely_contains(hash, keys, at)) {
      fail(OURO_ERROR_PROOF, "the filter may miss " + position(at) + " (from 0)");
    }
  }
}

void ouro_filter::insert(const ouro_filter_keys& keys) {
  confirm_usable(keys);
  for (std::size_t at = 0; at < keys.count; ++at) {
    Hash hash = 0;
    hash_keys(keys, kind, seed, at, 1, &hash);
    if (!surely_contains(hash, keys, at)) inserted.add(hash);
  }
}

std::string ouro_filter::bundle(std::string_view source, bool checked) const {
  ouroboros::Options options;
  options.max_bytes = options.work_limit = UINT64_MAX;
  Contents contents(Parts(source.data(), source.size(), "filter", &options));
  const std::vector<std::uint64_t> before = std::exchange(contents.inserted, {});
  for (const Bloom& stage : inserted.stages()) {
    contents.inserted.insert(contents.inserted.end(), stage.words().begin(), stage.words().end());
  }
  std::string file = contents.bundle();
  if (!checked) return file;
  const auto demand = [](bool same) {
    if (!same) fail(OURO_ERROR_ARGUMENT, "the source is not the bundle that this filter came from");
  };
  demand(contents.seed[0] == seed && ouro::filter::spec_text(contents) == spec_text &&
         Bloom(contents.front, contents.probes[0]) == front &&
         Bloom(contents.backup, contents.probes[1]) == backup);
  // Or keys that another filter has inserted into that bundle would be lost.
  demand(before.size() <= contents.inserted.size() &&
         std::equal(before.begin(), before.end(), contents.inserted.begin(),
                    [](std::uint64_t old, std::uint64_t now) { return (old & ~now) == 0; }));
  const ouro_filter again(Contents(Parts(file.data(), file.size(), "filter", &options)), nullptr,
                          &options);
  demand(again.scorer.has_weights_of(scorer));
  return file;
}

double ouro_filter::proved_share() const noexcept { return passes / double{kMillion}; }

double ouro_filter::rate_if_passing(double share) const noexcept {
  double rate = front.rate() * (share + (1 - share) * backup.rate());
  for (const Bloom& stage : inserted.stages()) rate += (1 - rate) * stage.rate();
  return rate;
}

std::size_t ouro_filter::bytes() const noexcept {
  std::size_t words = front.words().capacity() + backup.words().capacity();
  for (const Bloom& stage : inserted.stages()) words += stage.words().capacity();
  return sizeof *this + words * sizeof(std::uint64_t) + scorer.heap_bytes() +
         inserted.stages().capacity() * sizeof(Bloom) + spec_text.capacity() + 1;
}
