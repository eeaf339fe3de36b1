#include "texts.h"

#include <algorithm>
#include <string>
#include <utility>

#include "check.h"
#include "common/loading.h"

namespace ouro::index {
namespace {

using structure::fail;

void demand(bool holds, ouro_status status, std::size_t node, const char* otherwise) {
  if (!holds) fail(status, "node " + std::to_string(node) + otherwise);
}

}  // namespace

TextIndex::TextIndex(Stage stages, Nodes nodes, std::size_t key_count, const ouro_keys* keys)
    : stages_(std::move(stages)), skipped_(std::move(nodes.skipped)) {
  lay_out(nodes, key_count);
  if (keys != nullptr) {
    keys_ = static_cast<const ouro_bytes*>(keys->data);
    check_against_keys(nodes);
  }
  for (std::size_t n = 1; n < nodes_.size(); ++n) {
    stages_.segments[nodes.segment[n]] = {static_cast<std::int32_t>(n), kLeadsOn};
  }
}

Stage TextIndex::stage_of(const Node& node) const {
  const auto part = [&](const auto& all) {
    const auto first = all.begin() + node.first_segment;
    return std::vector(first, first + node.segments);
  };
  return {part(stages_.last), part(stages_.segments), stages_.epsilon};
}

// What needs no keys: the nodes form a tree, and a walk down it stays inside every array.
void TextIndex::lay_out(const Nodes& given, std::size_t key_count) {
  const std::size_t count = given.count.size();
  const std::vector<Key>& last = stages_.last;
  if (count == 0 || count > INT32_MAX || last.size() > UINT32_MAX ||
      given.segment.size() != count || given.skip.size() != count || given.count[0] != key_count) {
    fail(OURO_ERROR_FORMAT, "the tensors of the nodes do not fit each other");
  }
  std::size_t first = 0, skipped_at = 0;
  for (std::size_t n = 0; n < count; ++n) {
    std::size_t past = first, begin = 0;
    while (past < last.size() && last[past++] != kLastKey) continue;
    if (n > 0) {
      const std::size_t from = given.segment[n];
      demand(given.segment[n - 1] < from && from < first, OURO_ERROR_FORMAT, n, " is out of order");
      const Segment& lead = stages_.segments[from];
      demand(goes_on(last[from]) && last[from - 1] == last[from] - 1 && lead.form == 0 &&
                 lead.top >= 0,
             OURO_ERROR_FORMAT, n, " does not come from a flat segment of one chunk");
      begin = static_cast<std::size_t>(lead.top);
    }
    demand(begin + given.count[n] <= key_count && given.skip[n] <= skipped_.size() - skipped_at,
           OURO_ERROR_FORMAT, n, " is out of range");
    nodes_.push_back({static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(past - first),
                      static_cast<std::uint32_t>(begin),
                      static_cast<std::uint32_t>(begin + given.count[n]), skipped_at,
                      given.skip[n]});
    check_segments(stage_of(nodes_.back()), "node " + std::to_string(n));
    first = past;
    skipped_at += given.skip[n];
  }
  const auto is_marked = [](const Segment& segment) { return segment.form == kLeadsOn; };
  if (first != last.size() || skipped_at != skipped_.size() ||
      std::any_of(stages_.segments.begin(), stages_.segments.end(), is_marked)) {
    fail(OURO_ERROR_FORMAT, "some segments or bytes belong to no node");
  }
}

// For each node in turn: its keys are all those that start with the bytes on the way to it, and
// then with its skipped ones. So a query that leaves those is below them all, or above. Any other
// has its rank after the keys with a lower chunk, and before those with a higher. Either both of
// those ends are within epsilon of its prediction, or the keys between them are exactly those of a
// later node.
void TextIndex::check_against_keys(const Nodes& given) const {
  const char* const misfit = " does not fit these keys";
  std::vector<std::size_t> depths(nodes_.size());
  std::size_t next = 1;
  for (std::size_t n = 0; n < nodes_.size(); ++n) {
    const Node& node = nodes_[n];
    demand(n < next, OURO_ERROR_PROOF, n, misfit);
    for (std::size_t at = node.begin; at < node.end;
         at = std::max<std::size_t>(at + 1, node.end - 1)) {
      demand(text_of(keys_[at]).substr(depths[n], node.skip) == skipped(node), OURO_ERROR_PROOF, n,
             misfit);
    }
    const std::size_t depth = depths[n] + node.skip;
    const std::vector<Key> chunks = chunks_of(keys_ + node.begin, node.end - node.begin, depth);
    const Stage stage = stage_of(node);
    check_errors(stage, Numbers(chunks), "node " + std::to_string(n) + misfit, node.begin);
    for (std::size_t at = 0, past = 0, k = 0; at < chunks.size(); at = past) {
      while (past < chunks.size() && chunks[past] == chunks[at]) ++past;
      while (stage.last[k] < chunks[at]) ++k;
      if (next < nodes_.size() && given.segment[next] == node.first_segment + k) {
        demand(nodes_[next].begin == node.begin + at && nodes_[next].end == node.begin + past,
               OURO_ERROR_PROOF, next, misfit);
        depths[next++] = depth + kChunkBytes;
      } else if (goes_on(chunks[at])) {
        const std::int64_t most = stage.segments[k].predict(stage.last[k] - chunks[at]) +
                                  static_cast<std::int64_t>(stage.epsilon);
        demand(static_cast<std::int64_t>(node.begin + past) <= most, OURO_ERROR_PROOF, n, misfit);
      }
    }
  }
}

TextIndex::Found TextIndex::locate(std::string_view key) const noexcept {
  std::size_t depth = 0;
  for (const Node* node = nodes_.data();; depth += kChunkBytes) {
    if (node->skip > 0) {
      const int order = key.substr(depth, node->skip).compare(skipped(*node));
      if (const std::size_t end = order < 0 ? node->begin : node->end; order != 0)
        return {{end, end}, 0};
      depth += node->skip;
    }
    const Key chunk = chunk_of(key, depth);
    std::size_t k = node->first_segment;
    for (std::size_t width = node->segments; width > 1; width -= width / 2) {
      __builtin_prefetch(&stages_.segments[k + width / 2]);
      k += width / 2 & -static_cast<std::size_t>(stages_.last[k + width / 2 - 1] < chunk);
    }
    const Segment& segment = stages_.segments[k];
    if (segment.form == kLeadsOn) {
      node = &nodes_[static_cast<std::size_t>(segment.top)];
      continue;
    }
    const std::int64_t predicted = segment.predict(stages_.last[k] - chunk);
    const auto epsilon = static_cast<std::int64_t>(stages_.epsilon);
    const auto inside = [&](std::int64_t at) {
      return static_cast<std::size_t>(std::clamp<std::int64_t>(at, node->begin, node->end));
    };
    return {{inside(predicted - epsilon), inside(predicted + epsilon)}, depth};
  }
}

std::size_t TextIndex::lower_bound(std::string_view key) const noexcept {
  constexpr std::ptrdiff_t kMostFetched = 64;
  const Found found = locate(key);
  const ouro_bytes *begin = keys_ + found.window.begin, *end = keys_ + found.window.end;
  // Each key's bytes may lie anywhere, so they are asked for all at once.
  for (const ouro_bytes* at = begin; at < end && end - begin <= kMostFetched; ++at) {
    __builtin_prefetch(text_of(*at).data() + found.depth);
  }
  const std::string_view rest = key.substr(found.depth);
  const auto is_below = [&](const ouro_bytes& own) {
    return text_of(own).substr(found.depth) < rest;
  };
  return static_cast<std::size_t>(std::partition_point(begin, end, is_below) - keys_);
}

Stage TextIndex::stages() const {
  Stage given = stages_;
  for (Segment& segment : given.segments) {
    if (segment.form != kLeadsOn) continue;
    segment = {static_cast<std::int32_t>(nodes_[static_cast<std::size_t>(segment.top)].begin), 0};
  }
  return given;
}

Nodes TextIndex::nodes() const {
  Nodes given{{0}, {}, {}, skipped_};
  for (std::uint32_t k = 0; k < stages_.segments.size(); ++k) {
    if (stages_.segments[k].form == kLeadsOn) given.segment.push_back(k);
  }
  for (const Node& node : nodes_) {
    given.count.push_back(node.end - node.begin);
    given.skip.push_back(static_cast<std::uint32_t>(node.skip));
  }
  return given;
}

std::size_t TextIndex::bytes() const {
  return sizeof *this + (sizeof(Key) + sizeof(Segment)) * stages_.last.size() +
         sizeof(Node) * nodes_.size() + skipped_.size();
}

}  // namespace ouro::index
