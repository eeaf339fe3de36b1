// ouro-linnos: checks a model, loads it into a linnos target, and records the target's trace.
#include <algorithm>
#include <charconv>
#include <chrono>
#include <csignal>
#include <iostream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "checked.h"
#include "mapper.h"
#include "ouroboros.hpp"
#include "predictor.h"

namespace {

using linnos::Mapper;

constexpr const char* kUsage = R"(usage:
  ouro-linnos check M.ouro [--require SPEC.json] [--signer KEY.pub]... [--digest SHA256]...
  ouro-linnos load DEVICE M.ouro [the same] [--threshold MICROSECONDS]
  ouro-linnos trace DEVICE SECONDS > trace.csv
  ouro-linnos predict DEVICE < rows
Exit status: 0 done; 1 the bundle was rejected; 2 any other error.)";

struct Arguments {
  Arguments(int argc, char** argv) {
    for (int k = 1; k < argc; ++k) {
      const std::string word = argv[k];
      if ((word == "--require" || word == "--threshold") && k + 1 < argc) {
        options[word] = argv[++k];
      } else if (word == "--signer" && k + 1 < argc) {
        options[word] += " " + linnos::read_file(argv[++k]);
      } else if (word == "--digest" && k + 1 < argc) {
        options[word] += std::string(" ") + argv[++k];
      } else {
        words.push_back(word);
      }
    }
  }
  bool are(const char* command, std::size_t count) const {
    return words.size() == count + 1 && words[0] == command;
  }

  std::vector<std::string> words;
  std::map<std::string, std::string> options;
};

std::uint32_t positive(const std::string& word) {
  std::uint32_t number = 0;
  const char* const end = word.data() + word.size();
  if (std::from_chars(word.data(), end, number).ptr != end || number == 0) {
    throw std::invalid_argument("'" + word + "' is not a whole number above 0");
  }
  return number;
}

linnos::Checked check(const Arguments& arguments) {
  const auto text_of = [&](const char* option) {
    const auto given = arguments.options.find(option);
    return given == arguments.options.end() ? nullptr : given->second.c_str();
  };
  ouroboros::Options options;
  options.require = linnos::kRequiredSpecs;
  std::string required;
  if (const char* path = text_of("--require")) {
    options.require = (required = linnos::read_file(path)).c_str();
  }
  options.signers = text_of("--signer");
  options.digest = text_of("--digest");
  return linnos::check(linnos::read_file(arguments.words.back()), options);
}

void load(const Arguments& arguments) {
  linnos::Checked model = check(arguments);
  const auto given = arguments.options.find("--threshold");
  if (given != arguments.options.end()) model.threshold = positive(given->second);
  if (model.threshold == 0) {
    throw std::invalid_argument("the bundle does not say what is slow: give --threshold");
  }
  std::string message = "model " + model.digest + " " + std::to_string(model.threshold);
  for (const std::int64_t number : model.numbers) message += " " + std::to_string(number);
  Mapper(arguments.words[1]).send(message);
  std::cerr << "accepted: " << arguments.words[1] << " now runs " << model.digest << '\n';
}

volatile std::sig_atomic_t stopped = 0;

void trace(const Mapper& mapper, std::uint32_t seconds) {
  using Clock = std::chrono::steady_clock;
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE}) std::signal(signal, [](int) { stopped = 1; });
  const auto drain = [&] {
    const std::string rows = mapper.send("trace read");
    std::cout << rows;
    return !rows.empty();
  };
  mapper.send("trace on");
  std::cout << LINNOS_NAMES ",latency\n" << std::flush;
  for (const auto end = Clock::now() + std::chrono::seconds(seconds);
       stopped == 0 && Clock::now() < end;) {
    if (!drain()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  mapper.send("trace off");
  while (drain()) continue;
}

// Rows of nine numbers, with commas or spaces between them. Prints each row's score.
void predict(const Mapper& mapper) {
  std::string rows;
  std::size_t number = 0;
  for (std::string line; std::getline(std::cin, line);) {
    std::replace(line.begin(), line.end(), ',', ' ');
    std::istringstream cells(line);
    int count = 0;
    for (std::int64_t cell = 0; cells >> cell; ++count) rows += " " + std::to_string(cell);
    ++number;
    if (!cells.eof() || (count != 0 && count != LINNOS_FEATURES)) {
      throw std::invalid_argument("line " + std::to_string(number) + " is not 9 whole numbers");
    }
    if (number % 1024 == 0 && !rows.empty()) {
      std::cout << mapper.send("predict" + rows);
      rows.clear();
    }
  }
  if (!rows.empty()) std::cout << mapper.send("predict" + rows);
}

void run(const Arguments& arguments) {
  if (arguments.are("--help", 0)) {
    std::cout << kUsage << '\n';
  } else if (arguments.are("check", 1)) {
    const std::string digest = check(arguments).digest;
    std::cerr << "accepted: " << digest << '\n';
  } else if (arguments.are("load", 2)) {
    load(arguments);
  } else if (arguments.are("trace", 2)) {
    trace(Mapper(arguments.words[1]), positive(arguments.words[2]));
  } else if (arguments.are("predict", 1)) {
    predict(Mapper(arguments.words[1]));
  } else {
    throw std::invalid_argument(kUsage);
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
}

}  // namespace

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  try {
    run({argc, argv});
    return 0;
  } catch (const ouroboros::Error& error) {
    const bool rejected = ouro_is_rejection(error.status()) != 0;
    std::cerr << (rejected ? "rejected: " : "error: ") << error.what() << '\n';
    return rejected ? 1 : 2;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 2;
  }
}
