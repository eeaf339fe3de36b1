// Start-up, fork and exit.
#include "process.h"

#include <pthread.h>
#include <strings.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ouro::allocator {
namespace {

constexpr std::uint32_t kDefaultPeriod = 64;

pid_t started_in = 0;
Lock starting;  // Keeps the list of locks the same throughout a fork.

template <class Visit>
void each_lock(Visit visit) {
  if (Tracer* own = tracer) visit(own->lock());
  if (Predictor* own = predictor) own->each_lock(visit);
  heap.each_lock(visit);
}

void before_fork() {
  starting.lock();
  each_lock([](Lock& lock) { lock.lock(); });
  holds_every_lock = true;
}

void after_fork(bool in_child) {
  holds_every_lock = false;
  each_lock([](Lock& lock) { lock.unlock(); });
  starting.unlock();
  if (in_child) tracer = nullptr;  // Its objects are copies, which the parent goes on following.
}

// Null if it is empty, or if the program runs with raised privileges.
const char* setting(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

Mode chosen_mode() {
  const char* word = setting("OURO_MALLOC_MODE");
  if (word == nullptr || strcasecmp(word, "fast") == 0) return Mode::kFast;
  if (strcasecmp(word, "exact") == 0) return Mode::kExact;
  if (strcasecmp(word, "audit") == 0) return Mode::kAudit;
  throw std::runtime_error("OURO_MALLOC_MODE must be fast, exact or audit");
}

std::uint32_t chosen_period() {
  const char* given = setting("OURO_MALLOC_PERIOD");
  if (given == nullptr) return kDefaultPeriod;
  const std::string_view text = given;
  std::uint32_t period = 0;
  if (std::from_chars(text.begin(), text.end(), period).ptr != text.end() || period == 0) {
    throw std::runtime_error("OURO_MALLOC_PERIOD must be a whole number from 1");
  }
  return period;
}

std::string text_in(const char* path) {
  std::string text;
  if (std::ifstream file(path); !std::getline(file, text, '\0')) {
    throw std::runtime_error(std::string("cannot read '") + path + "'");
  }
  return text;
}

void start_predicting(const char* path) {
  const Mode mode = chosen_mode();
  ouroboros::Options options;
  options.no_counts = 1;
  std::string required, signers;
  if (const char* file = setting("OURO_MALLOC_REQUIRE")) {
    options.require = (required = text_in(file)).c_str();
  }
  // An empty value, as from a shell variable that was not set, must not accept every bundle.
  if (const char* file = secure_getenv("OURO_MALLOC_SIGNERS")) {
    options.signers = (signers = text_in(file)).c_str();
  }
  options.digest = secure_getenv("OURO_MALLOC_DIGEST");
  const std::vector<Module> modules = loaded_modules();
  prepare_stacks(modules);
  auto* made = new Predictor(ouroboros::Model::load(path, options), modules, mode);
  heap.pages().set_limits(made->limits());
  const std::lock_guard held(starting);
  predictor = made;
}

void start_tracing(const char* folder) {
  const std::vector<Module> modules = loaded_modules();
  prepare_stacks(modules);
  auto* made = new Tracer(folder, chosen_period(), modules);
  const std::lock_guard held(starting);
  tracer = made;
}

// Not inside a call of malloc: the heap has served since the first one, without prediction.
[[gnu::constructor]] void start() {
  const OwnWork own;
  started_in = getpid();
  const char *folder = setting("OURO_MALLOC_TRACE"), *model = setting("OURO_MALLOC_MODEL");
  if (folder == nullptr && model == nullptr) return;
  try {
    folder != nullptr ? start_tracing(folder) : start_predicting(model);
  } catch (const std::exception& error) {
    const char* lost = folder != nullptr ? "no trace in " : "no prediction from ";
    warn({lost, folder != nullptr ? folder : model, ": ", error.what()});
  }
  heap.trim();
}

template <class Counts>
void write_list(std::ostream& out, const Counts& counts) {
  for (unsigned k = 0; k < kLifetimes; ++k) out << (k == 0 ? "[" : ", ") << counts[k];
  out << "]";
}

void write_counts(const char* path) {
  const Predictor* own = predictor;
  const PageCounts pages = heap.pages().counts();
  std::ostringstream line;
  line.imbue(std::locale::classic());
  line << "{\"pid\": " << started_in << ", \"predicting\": " << std::boolalpha << (own != nullptr)
       << ", \"pages_mapped\": " << pages.mapped << ", \"pages_released\": " << pages.released
       << ", \"pages_promoted\": " << pages.promoted << ", \"pages_made_huge\": " << pages.made_huge
       << ", \"pages_held\": ";
  write_list(line, pages.held);
  if (const Audit* audit = own != nullptr ? own->audit() : nullptr) {
    line << ", \"other_features\": " << audit->other_features
         << ", \"other_class\": " << audit->other_class << ", \"unread\": " << audit->unread
         << ", \"unwound\": " << audit->unwound << ", \"answers\": ";
    write_list(line, audit->answers);
  }
  line << "}\n";
  if (!(std::ofstream(path, std::ios::app) << line.str() << std::flush)) {
    warn({"cannot write ", path});
  }
}

[[gnu::destructor]] void finish() {
  const OwnWork own;
  const char* path = setting("OURO_MALLOC_COUNTS");
  try {
    if (path != nullptr && getpid() == started_in) write_counts(path);
  } catch (const std::exception& error) {
    warn({"cannot write ", path, ": ", error.what()});
  }
}

}  // namespace

unsigned choose_arena() {
  static std::atomic<unsigned> threads{0};
  static std::atomic<bool> watching{false};
  arena_plus_one = threads++ % Heap::kArenas + 1;
  // As early as can be. Handlers that are registered later run while the heap is still unlocked.
  if (!watching.exchange(true)) {
    pthread_atfork(
        before_fork, [] { after_fork(false); }, [] { after_fork(true); });
  }
  return arena_plus_one - 1;
}

}  // namespace ouro::allocator
