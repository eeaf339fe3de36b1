#include "spec.h"

#include <charconv>
#include <cmath>

#include "common/writing.h"

namespace ouro::filter {
namespace {

using structure::json_string;

// The shortest decimal that reads back as the same double, so a proof about it covers the double.
std::string decimal(double number) {
  char text[32];
  char* const end = text + sizeof text;
  const auto written = std::abs(number) < 1e15
                           ? std::to_chars(text, end, number)
                           : std::to_chars(text, end, number, std::chars_format::scientific);
  return {text, written.ptr};
}

template <class Item>
std::string list(std::size_t count, Item item) {
  std::string text = "[";
  for (std::size_t k = 0; k < count; ++k) text += (k == 0 ? "" : ",") + item(k);
  return text + "]";
}

std::string numbers(const double* values, std::size_t count) {
  return list(count, [&](std::size_t k) { return decimal(values[k]); });
}

std::string whole(const Contents& all, std::size_t input) {
  return all.whole[input] != 0 ? "true" : "false";
}

std::string histograms(const Contents& all) {
  if (all.weights.empty()) return "[]";
  std::string axes;
  const double* edges = all.edges.data();
  for (std::size_t i = 0; i < all.bins.size(); ++i) {
    if (all.bins[i] == 0) continue;
    const std::size_t count = std::size_t{all.bins[i]} + 1;
    axes += (axes.empty() ? "" : ",") + json_string(all.names[i]) + ":" + numbers(edges, count);
    edges += count;
  }
  return R"([{"edges":{)" + axes + R"(},"weights":)" +
         numbers(all.weights.data(), all.weights.size()) + "}]";
}

// The sample is named by the SHA-256 of its three tensors, one after another.
std::string about_sample(const Contents& all) {
  if (all.withholds_sample()) return R"({"sample":"withheld"})";
  std::string data, digest(OURO_DIGEST_DIGITS, '0');
  const auto append = [&](const auto& values) {
    if (values.empty()) return;
    data.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof values[0]);
  };
  append(all.sample_numbers);
  append(all.sample_words);
  append(all.sample_bytes);
  ouroboros::detail::call(ouro_parts_digest, data.data(), data.size(), digest.data());
  return R"({"sample":)" + std::to_string(all.sample_count()) + R"(,"sha256":")" + digest + "\"}";
}

std::string about_queries(const Contents& all) {
  if (!all.learned()) return "null";
  if (!all.table.empty()) return about_sample(all);
  const auto side = [&](std::size_t i) { return numbers(&all.box[2 * i], 2); };
  std::string text = R"({"box":)" + list(all.names.size(), side) + R"(,"whole":)" +
                     list(all.names.size(), [&](std::size_t i) { return whole(all, i); });
  if (!all.cells.empty()) {
    text += R"(,"cells":)" + list(2, [&](std::size_t k) { return std::to_string(all.cells[k]); });
  }
  return text + R"(,"histograms":)" + histograms(all) + "}";
}

std::string text_with(const Contents& all, double near_fpr) {
  const auto name = [&](std::size_t i) { return json_string(all.names[i]); };
  std::string text = R"({"kind":"filter","keys":)" + json_string(name_of(all.kind)) +
                     R"(,"names":)" + list(all.names.size(), name) + R"(,"queries":)" +
                     about_queries(all) + R"(,"fpr":)" + decimal(all.fpr[0]) + R"(,"near_fpr":)" +
                     decimal(near_fpr) + "}";
  text.shrink_to_fit();
  return text;
}

}  // namespace

std::string network_requirement(const Contents& contents) {
  const auto input = [&](std::size_t i) {
    return R"({"name":)" + json_string(contents.names[i]) + R"(,"range":)" +
           numbers(&contents.box[2 * i], 2) + R"(,"integer":)" + whole(contents, i) + "}";
  };
  return R"({"inputs":)" + list(contents.names.size(), input) +
         R"(,"outputs":["score"],"specs":[{"name":"","kind":"probability","when":[{}],)"
         R"("then":[[{"terms":{"score":1},"op":"<=","bound":0}]],"class_in":[],"at_least":)" +
         std::to_string(kMillion - contents.passes[0]) + R"(e-6,"histograms":)" +
         histograms(contents) + "}]}";
}

std::string spec_text(const Contents& contents) { return text_with(contents, contents.fpr[1]); }

// The rate of a plain filter holds for any queries, and so near keys too.
void confirm_requirement(const Contents& contents, const std::string& required) {
  if (contents.withholds_sample()) {
    structure::fail(OURO_ERROR_REQUIREMENT,
                    "the filter's rate cannot be checked without its sample: build it with "
                    "--keep-sample, or accept it by its signer or digest");
  }
  const std::string proved = text_with(contents, contents.fpr[contents.learned() ? 1 : 0]);
  ouroboros::detail::call(ouro_parts_require, proved.c_str(), required.c_str());
}

}  // namespace ouro::filter
