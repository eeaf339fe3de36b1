// ouro-check: the checker alone, as a program. It exits with 0 if it accepts a model, with 1 if it
// rejects it, and with 2 for any other error.
#include <charconv>
#include <cstdio>
#include <exception>
#include <string>
#include <string_view>

#include "check/loading.h"
#include "check/rounding.h"
#include "error.h"

namespace {

constexpr const char* kUsage =
    "usage: ouro-check MODEL.ouro [--require SPEC.json] [--signer KEY.pub]... [--digest "
    "SHA256]...\n"
    "                  [--allow-real] [--work-limit N]\n"
    "SPEC.json has the canonical text of specs, as `ouroboros inspect --spec` prints it.";

void need(bool condition) {
  if (!condition) throw ouro::Error(OURO_ERROR_ARGUMENT, kUsage);
}

void check(int count, char** words) {
  ouro_options options = OURO_OPTIONS_INIT;
  const char* path = nullptr;
  std::string required, signers, digests;
  const auto text_of = [&](const char* file) {
    std::string text = ouro::read_file(file, options);
    need(text.find('\0') == std::string::npos);
    return text;
  };
  for (int k = 1; k < count; ++k) {
    const std::string_view word = words[k];
    if (word == "--allow-real") {
      options.allow_real = 1;
    } else if (word == "--require") {
      need(++k < count && options.require == nullptr);
      options.require = (required = text_of(words[k])).c_str();
    } else if (word == "--signer") {
      need(++k < count);
      options.signers = (signers += " " + text_of(words[k])).c_str();
    } else if (word == "--digest") {
      need(++k < count);
      options.digest = (digests += std::string(" ") + words[k]).c_str();
    } else if (word == "--work-limit") {
      need(++k < count);
      const std::string_view digits = words[k];
      const char* end = digits.data() + digits.size();
      need(std::from_chars(digits.data(), end, options.work_limit).ptr == end);
      need(options.work_limit > 0);
    } else {
      need(path == nullptr && word.substr(0, 1) != "-");
      path = words[k];
    }
  }
  need(path != nullptr);
  const ouro::DefaultFloatMode mode;
  ouro::Offer offer(ouro::read_file(path, options), options);
  if (offer.required && offer.required->samples) {
    throw ouro::Error(OURO_ERROR_UNSUPPORTED,
                      "the requirement has sample rows, and ouro-check runs no model: use "
                      "`ouroboros check`, or the specs alone, from `ouroboros inspect --spec`");
  }
  offer.check(false);
  std::printf("accepted, in %s arithmetic:\n%s\n", ouro::name_of(offer.bundle.arithmetic),
              offer.bundle.spec_text.c_str());
}

int failed(const char* verdict, const char* reason, int status) {
  static_cast<void>(std::fprintf(stderr, "%s: %s\n", verdict, reason));
  return status;
}

}  // namespace

int main(int count, char** words) {
  try {
    check(count, words);
    return std::fflush(stdout) == 0 ? 0 : failed("error", "cannot write the result", 2);
  } catch (const ouro::Error& fault) {
    const bool rejects = ouro_is_rejection(fault.status()) != 0;
    return failed(rejects ? "rejected" : "error", fault.what(), rejects ? 1 : 2);
  } catch (const std::exception& fault) {
    return failed("error", fault.what(), 2);
  }
}
