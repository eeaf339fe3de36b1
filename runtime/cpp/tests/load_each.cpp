// Loads many bundles in one process, so that a sanitized build can watch the reader and checker.
//
// Each line of standard input is a path, and then any of these, with tabs between them:
//   require=PATH   work_limit=N   allow_real=1   index=KEYS   filter=KEYS
// where KEYS is a file of uint64 values, or of the doubles of a filter's rows.
// Each line of output is the status, a tab and the message. An accepted bundle must also answer.
#include <cstdlib>
#include <exception>
#include <iostream>
#include <sstream>

#include "exercise.h"

namespace {

void load(const std::string& line) {
  std::istringstream fields(line);
  std::string path;
  std::getline(fields, path, '\t');
  std::vector<char> required;
  std::string kind, keys;
  ouro_options options = OURO_OPTIONS_INIT;
  for (std::string key, value;
       std::getline(fields, key, '=') && std::getline(fields, value, '\t');) {
    if (key == "require") {
      required = contents<char>(value);
      required.push_back('\0');
      options.require = required.data();
    } else if (key == "work_limit") {
      options.work_limit = std::stoull(value);
    } else if (key == "allow_real") {
      options.allow_real = value == "1";
    } else if (key == "index" || key == "filter") {
      kind = key;
      keys = value;
    } else {
      throw std::runtime_error("unknown option " + key);
    }
  }

  const std::vector<char> bytes = contents<char>(path);
  const std::string_view file(bytes.empty() ? "" : bytes.data(), bytes.size());
  try {
    if (kind == "index") try_index(file, contents<std::uint64_t>(keys), options);
    if (kind == "filter") try_filter(file, contents<double>(keys), options);
    if (kind.empty()) try_model(file, options);
    std::cout << OURO_OK << "\t\n" << std::flush;
  } catch (const ouroboros::Error& fault) {
    std::cout << fault.status() << '\t' << fault.what() << '\n' << std::flush;
  }
}

}  // namespace

int main() {
  try {
    for (std::string line; std::getline(std::cin, line);) load(line);
  } catch (const std::exception& fault) {
    std::cerr << "load_each: " << fault.what() << '\n';
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
