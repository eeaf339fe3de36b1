#include "filter.h"

#include <utility>
#include <vector>

#include "sample.h"
#include "spec.h"

using namespace ouro::filter;
using ouro::structure::fail;
using ouro::structure::Parts;

namespace {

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

// Whether `now` can have come from `old` by inserts.
bool has_grown_from(const std::vector<std::uint64_t>& now, const std::vector<std::uint64_t>& old) {
  return old.size() <= now.size() && std::equal(old.begin(), old.end(), now.begin(),
                                                [](std::uint64_t before, std::uint64_t after) {
                                                  return (before & ~after) == 0;
                                                });
}

bool same_shape(const Stored& a, const Stored& b) {
  return a.layout == b.layout && a.probes == b.probes && a.segment_bits == b.segment_bits &&
         a.attempt == b.attempt && a.words.size() == b.words.size();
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
      fpr(contents.fpr[0]),
      near_fpr(contents.fpr[1]),
      front(std::move(contents.front)),
      backup(std::move(contents.backup)) {
  const KernelChoice kernel = choose_kernel(options != nullptr ? options->kernel : nullptr);
  kernel_name = kernel.name;
  if (options != nullptr && options->require != nullptr) {
    confirm_requirement(contents, options->require);
  }
  if (!contents.model.empty()) scorer = proved_scorer(contents, options, kernel);
  if (!contents.table.empty()) table = proved_table(contents);
  if (contents.learned()) passes = contents.passes[0];
  is_share_checked = !contents.withholds_sample();
  if (!contents.cells.empty()) {
    first_cell = contents.cells[0];
    cell_shift = static_cast<std::uint8_t>(contents.cells[1]);
  }
  spec_text = ouro::filter::spec_text(contents);
  joined_names = contents.joined_names;
  digest = contents.digest;
  notes = contents.notes;
  if (const double rate = rate_if_passing(stated_share()); !(rate <= fpr)) {
    fail(OURO_ERROR_PROOF,
         "the filter's expected rate, " + std::to_string(rate) + ", is above its spec's");
  }
  if (rate_if_passing(1) > near_fpr) {
    fail(OURO_ERROR_PROOF, "the filter's rate near keys is above its spec's");
  }
  inserted = {contents.inserted, front.word_count() + backup.word_count(), fpr};
  queries = queries_for(*this);
  if (keys != nullptr) confirm_all(*keys);
}

// Only a network's answer could differ between machines, and it counts only where it cannot.
bool ouro_filter::surely_contains(Hash hash, const Key& key) const noexcept {
  if (!scorer) return contains(hash, key);
  if (inserted.has(hash)) return true;
  if (!front.has(hash)) return false;
  if (backup.has(for_stage(hash, 1))) return true;
  const double cell = cell_of(key.integer);
  return scorer.surely_passes(kind == Kind::kUint64 ? &cell : key.numbers);
}

void ouro_filter::confirm_usable(const ouro_filter_keys& keys) const {
  if (const char* fault = fault_in(keys, kind, width)) fail(OURO_ERROR_ARGUMENT, fault);
  for (std::size_t at = 0; at < keys.count; ++at) {
    if (has_nan(key_at(keys, at).numbers, width)) {
      fail(OURO_ERROR_NAN, position(at) + " (from 0) holds a NaN");
    }
  }
}

void ouro_filter::confirm_all(const ouro_filter_keys& keys) const {
  confirm_usable(keys);
  for (std::size_t at = 0; at < keys.count; ++at) {
    Hash hash = 0;
    hash_keys(keys, kind, seed, at, 1, &hash);
    if (!surely_contains(hash, key_at(keys, at))) {
      fail(OURO_ERROR_PROOF, "the filter may miss " + position(at) + " (from 0)");
    }
  }
}

void ouro_filter::insert(const ouro_filter_keys& keys) {
  confirm_usable(keys);
  for (std::size_t at = 0; at < keys.count; ++at) {
    Hash hash = 0;
    hash_keys(keys, kind, seed, at, 1, &hash);
    if (surely_contains(hash, key_at(keys, at))) continue;
    if (!learned() && front.add_within(hash, fpr)) continue;
    const bool is_first = inserted.empty();
    inserted.add(hash);
    if (is_first) queries = queries_for(*this);
  }
}

// Without the front filter and the inserted keys.
Contents ouro_filter::plain_contents() const {
  if (learned()) fail(OURO_ERROR_ARGUMENT, "a learned filter needs the bundle that it came from");
  Contents contents;
  contents.name_keys(name_of(kind), joined_names);
  contents.notes = notes;
  contents.fpr = {fpr, near_fpr};
  contents.seed = {seed};
  return contents;
}

std::string ouro_filter::bundle(std::optional<std::string_view> source, bool checked) const {
  ouroboros::Options options;
  options.max_bytes = options.work_limit = UINT64_MAX;
  Contents contents = source ? Contents(Parts(source->data(), source->size(), "filter", &options))
                             : plain_contents();
  const Stored old_front = std::exchange(contents.front, front.stored());
  const std::vector<std::uint64_t> old_inserted = std::exchange(contents.inserted, {});
  for (const Bloom& stage : inserted.stages()) {
    contents.inserted.insert(contents.inserted.end(), stage.words().begin(), stage.words().end());
  }
  std::string file = contents.bundle();
  if (!checked) return file;
  const auto demand = [](bool same) {
    if (!same) fail(OURO_ERROR_ARGUMENT, "the source is not the bundle that this filter came from");
  };
  const Stored own_backup = backup.stored();
  demand(contents.seed[0] == seed && ouro::filter::spec_text(contents) == spec_text &&
         same_shape(contents.backup, own_backup) && contents.backup.words == own_backup.words);
  // Or keys that another filter has inserted into that bundle would be lost.
  const bool takes_keys = !learned() && old_front.layout != Stored::kFuse;
  demand(!source || (same_shape(old_front, contents.front) &&
                     (takes_keys ? has_grown_from(contents.front.words, old_front.words)
                                 : contents.front.words == old_front.words) &&
                     has_grown_from(contents.inserted, old_inserted)));
  const ouro_filter again(Contents(Parts(file.data(), file.size(), "filter", &options)), nullptr,
                          &options);
  demand(again.scorer.has_weights_of(scorer) &&
         (table && again.table ? *table == *again.table : table == again.table));
  return file;
}

double ouro_filter::stated_share() const noexcept { return passes / double{kMillion}; }

double ouro_filter::rate_if_passing(double share) const noexcept {
  double rate = front.rate() * (share + (1 - share) * backup.rate());
  for (const Bloom& stage : inserted.stages()) rate += (1 - rate) * stage.rate();
  return rate;
}

std::size_t ouro_filter::bytes() const noexcept {
  std::size_t words = front.word_count() + backup.word_count();
  for (const Bloom& stage : inserted.stages()) words += stage.words().capacity();
  return sizeof *this + words * sizeof(std::uint64_t) + scorer.heap_bytes() +
         (table ? table->bytes() : 0) + joined_names.size() +
         inserted.stages().capacity() * sizeof(Bloom) + spec_text.capacity() + 1;
}
