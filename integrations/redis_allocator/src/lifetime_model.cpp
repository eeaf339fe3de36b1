#include "lifetime_model.h"

#include <algorithm>
#include <charconv>
#include <mutex>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "hash.h"

namespace ouro::allocator {
namespace {

constexpr std::size_t kMostFeatures = 64;
constexpr unsigned kTableBits = 13;
constexpr std::size_t kTableSize = std::size_t{1} << kTableBits;

void confirm_lifetime_model(bool holds) {
  if (!holds) throw std::runtime_error("it does not come from `ouroboros allocator train`");
}

// Takes the last `mark`, and what follows it, off `text`.
std::string_view after_last(char mark, std::string_view& text) {
  const std::size_t at = text.rfind(mark);
  confirm_lifetime_model(at != std::string_view::npos);
  const std::string_view tail = text.substr(at + 1);
  text.remove_suffix(tail.size() + 1);
  return tail;
}

std::uint64_t number_in(std::string_view text, int base, std::string_view unit = "") {
  std::uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number, base);
  confirm_lifetime_model(error == std::errc() && number >> 48 == 0 &&
                         std::string_view(rest, static_cast<std::size_t>(end - rest)) == unit);
  return number;
}

// From "label@build:first-last".
Range range_of(std::string_view name, const std::vector<Module>& modules) {
  const std::uint64_t last = number_in(after_last('-', name), 16);
  const std::uint64_t first = number_in(after_last(':', name), 16);
  const std::string_view build = after_last('@', name);
  confirm_lifetime_model(first <= last && !build.empty());
  for (const Module& module : modules) {
    if (module.build == build) return {module.base + first, module.base + last + 1};
  }
  throw std::runtime_error("it is for another build of the library with " + std::string(name));
}

}  // namespace

// Answers lie close together, since the fast path reads them.
struct LifetimeModel::Table {
  std::array<std::atomic<Answers*>, kTableSize> places;
  std::array<Answers, kTableSize * 3 / 4> answers;
  std::size_t count;
};

LifetimeModel::LifetimeModel(ouroboros::Model model, const std::vector<Module>& modules)
    : model_(std::move(model)) {
  const ouro_int_network* network = ouro_int_network_of(model_.get());
  confirm_lifetime_model(network != nullptr && network->assumption_count == 0 &&
                         model_.output_count() == kLifetimes &&
                         model_.input_count() <= kMostFeatures + 1);
  read_outputs();
  read_inputs(modules);
  // The proof must cover every row that `run` can make.
  for (std::size_t k = 0; k < network->input_count; ++k) {
    const ouro_int_input& input = network->inputs[k];
    confirm_lifetime_model(ouro_input_bits(model_.get(), k) == 0 && input.low <= (k == 0 ? 1 : 0) &&
                           input.high >= (k == 0 ? kMostSizeBits : 1));
  }
  scratch_.resize(OURO_INT_SCRATCH(std::size_t{network->widest}));
  table_ = reinterpret_cast<Table*>(map_zeros(sizeof(Table)));
  if (table_ == nullptr) throw std::bad_alloc();
}

LifetimeModel::~LifetimeModel() { unmap(reinterpret_cast<char*>(table_), sizeof(Table)); }

void LifetimeModel::read_outputs() {
  for (unsigned k = 0; k < kLong; ++k) {
    std::string_view name = ouro_output_name(model_.get(), k);
    limits_[k] = number_in(after_last('<', name), 10, "ms");
    confirm_lifetime_model(limits_[k] > (k == 0 ? 0 : limits_[k - 1]));
  }
}

void LifetimeModel::read_inputs(const std::vector<Module>& modules) {
  std::string_view size = ouro_input_name(model_.get(), 0);
  const std::string_view build = after_last('@', size);
  confirm_lifetime_model(size == "size_bits" && !build.empty());
  if (build != modules.front().build) {
    throw std::runtime_error("it is for another program than " + modules.front().path);
  }
  std::vector<Range> ranges;
  for (std::size_t k = 1; k < model_.input_count(); ++k) {
    const Range range = ranges.emplace_back(range_of(ouro_input_name(model_.get(), k), modules));
    edges_.insert(edges_.end(), {range.begin, range.end});
  }
  std::sort(edges_.begin(), edges_.end());
  between_.push_back(0);
  for (const std::uintptr_t edge : edges_) {
    Features& features = between_.emplace_back();
    for (std::size_t k = 0; k < ranges.size(); ++k)
      features |= Features{ranges[k].holds(edge)} << k;
  }
}

Features LifetimeModel::features_of(std::uintptr_t return_address) const {
  // A call that never returns may be the last instruction of its function.
  const auto next = std::upper_bound(edges_.begin(), edges_.end(), return_address - 1);
  return between_[static_cast<std::size_t>(next - edges_.begin())];
}

Answers* LifetimeModel::answers_for(Features features) {
  for (std::size_t at = place_of(features, kTableBits);; at = (at + 1) % kTableSize) {
    std::atomic<Answers*>& place = table_->places[at];
    if (place == nullptr) {
      const std::lock_guard held(lock_);
      if (place == nullptr) {
        if (table_->count == table_->answers.size()) return nullptr;
        table_->answers[table_->count].features = features;
        place = &table_->answers[table_->count++];
      }
    }
    if (place.load()->features == features) return place;
  }
}

unsigned LifetimeModel::lifetime(Features features, unsigned size_bits) {
  Answers* answers = answers_for(features);
  return answers != nullptr ? lifetime(*answers, size_bits) : run(features, size_bits);
}

unsigned LifetimeModel::remember(Answers& answers, unsigned size_bits) {
  const unsigned lifetime = run(answers.features, size_bits);
  answers.by_size[size_bits] = static_cast<std::uint8_t>(lifetime + 1);
  return lifetime;
}

unsigned LifetimeModel::run(Features features, unsigned size_bits) {
  std::array<std::int64_t, kMostFeatures + 1> inputs;
  inputs[0] = size_bits;
  for (std::size_t k = 0; k < kMostFeatures; ++k) inputs[k + 1] = (features >> k & 1) != 0 ? 1 : 0;
  std::array<std::int64_t, kLifetimes> scores{};
  const std::lock_guard held(lock_);
  ouro_int_run(ouro_int_network_of(model_.get()), inputs.data(), scores.data(), scratch_.data());
  return static_cast<unsigned>(std::max_element(scores.begin(), scores.end()) - scores.begin());
}

}  // namespace ouro::allocator
