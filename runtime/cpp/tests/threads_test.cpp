// The pool, share_rows, and batches on several threads. Also meant for ThreadSanitizer.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "error.h"
#include "flush_modes.h"
#include "infer/pool.h"
#include "infer/share_rows.h"
#include "infer_reference.h"
#include "model.h"
#include "small_bundles.h"

namespace {

using namespace infer_reference;
using ouro::Pool;

// Calls `function(part)` once on each of the pool's threads: no part ends until all have started.
// The deadline only turns a hang into a failure.
template <class Function>
void on_every_thread(const Pool& pool, size_t threads, const Function& function) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  std::atomic<size_t> started{0};
  std::atomic<bool> met{true};
  pool.run(threads, [&](size_t part) {
    ++started;
    while (started < threads && met) {
      std::this_thread::yield();
      if (std::chrono::steady_clock::now() > deadline) met = false;
    }
    function(part);
  });
  expect(met, "every thread takes a part");
}

bool runs_each_part_once(const Pool& pool, size_t parts) {
  std::vector<int> runs(parts);  // Not atomic: `run` must order these writes before its return.
  pool.run(parts, [&](size_t part) { ++runs[part]; });
  return runs == std::vector<int>(parts, 1);
}

void test_each_part_runs_once() {
  for (const size_t threads : Shape{0, 1, 2, 5}) {
    const Pool pool(threads);
    expect(pool.has_workers() == (threads > 1), "the caller counts as a thread");
    for (size_t parts = 0; parts < 200; ++parts) {
      expect(runs_each_part_once(pool, parts), std::to_string(parts) + " parts");
    }
  }
}

void test_sleeping_workers_wake() {
  const Pool pool(3);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    on_every_thread(pool, 3, [](size_t) {});
  }
}

void test_a_busy_pool_leaves_the_job_to_its_caller() {
  const Pool pool(2);
  std::atomic<int> alone{0};
  on_every_thread(pool, 2, [&](size_t) {
    const std::thread::id caller = std::this_thread::get_id();
    pool.run(50, [&](size_t) { alone += std::this_thread::get_id() == caller ? 1 : 0; });
  });
  expect(alone == 100, "a job inside a job");
}

// Each mode differs from the one before, and the last from that in which the workers started.
void test_workers_take_the_float_mode() {
  const auto probe = [] {
    const volatile float one = 1, tiny = 0x1p-30F, least = 0x1p-126F, subnormal = 0x1p-130F;
    return std::vector<std::uint32_t>{bits(one + tiny), bits(one - tiny), bits(least * 0.5F),
                                      bits(subnormal * 0x1p20F)};
  };
  const Pool pool(3);
  const auto usual = probe();
  for (const int rounding : {FE_UPWARD, FE_DOWNWARD, FE_TONEAREST}) {
    for (const unsigned flush : kFlushModes) {
      const FloatMode mode(rounding, flush);
      const auto wanted = probe();
      expect((wanted == usual) == (rounding == FE_TONEAREST && flush == 0), "the mode shows");
      std::vector<std::vector<std::uint32_t>> seen(3);
      on_every_thread(pool, 3, [&](size_t part) { seen[part] = probe(); });
      expect(std::count(seen.begin(), seen.end(), wanted) == 3, "workers are in the same mode");
    }
  }
}

void test_signals_stay_with_the_host() {
  const auto blocks = [](int signal) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    return sigismember(&mask, signal);
  };
  const int before = blocks(SIGTERM);
  const Pool pool(3);
  expect(blocks(SIGTERM) == before, "the caller's mask is put back");
  std::atomic<int> terms{0}, faults{0};
  on_every_thread(pool, 3, [&](size_t) {
    terms += blocks(SIGTERM);
    faults += blocks(SIGSEGV);
  });
  expect(terms == before + 2 && faults == 0, "workers block signals, but not faults");
}

// The fork comes while another thread is in the middle of jobs, and may hold the pool's lock.
void test_fork() {
  auto pool = std::make_unique<Pool>(3);
  std::atomic<bool> done{false};
  std::thread busy([&] {
    while (!done) pool->run(4, [](size_t) {});
  });
  for (int round = 0; round < 10; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      size_t sum = 0;
      pool->run(100, [&](size_t part) { sum += part; });
      pool.reset();
      _exit(sum == 4950 ? 0 : 1);
    }
    int status = -1;
    expect(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a pool in a child");
  }
  done = true;
  busy.join();
  on_every_thread(*pool, 3, [](size_t) {});
}

void test_share_rows_stops_at_the_first_bad_row() {
  constexpr size_t kRows = 103, kPart = 5;
  const Pool pool(4);
  for (size_t bad = 0; bad <= kRows; ++bad) {
    std::vector<int> writes(kRows);
    const auto admit = [&](size_t first, size_t count) {
      std::this_thread::yield();  // Lets a later part overtake this one.
      size_t row = first;
      while (row < first + count && row != bad && row != bad + 2 * kPart) ++row;
      return row - first;
    };
    const auto answer = [&](size_t first, size_t count) {
      const size_t good = admit(first, count);
      for (size_t row = first; row < first + good; ++row) ++writes[row];
      return good;
    };
    const size_t answered = ouro::share_rows(pool, kRows, {0, kPart}, admit, answer);
    std::vector<int> wanted(bad, 1);
    wanted.resize(kRows);
    expect(answered == bad && writes == wanted, "a bad row at " + std::to_string(bad));
  }
}

void test_a_small_batch_is_one_call() {
  const Pool pool(2);
  const ouro::Sharing sharing(9, 10);
  const auto calls_for = [&](size_t rows) {
    std::atomic<size_t> calls{0};
    const auto admit = [](size_t, size_t count) { return count; };
    const auto answer = [&](size_t, size_t count) {
      ++calls;
      return count;
    };
    expect(ouro::share_rows(pool, rows, sharing, admit, answer) == rows, "every row is answered");
    return calls.load();
  };
  expect(calls_for(10 * ouro::kMinSharedParts - 1) == 1, "a small batch");
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  expect(calls_for(sharing.waking_rows - 1) == 1, "a middling batch after a pause");
  expect(calls_for(sharing.waking_rows) > 1, "a large batch");
}

// Two groups of inputs, and enough work to wake the workers.
struct Batch {
  static constexpr size_t kRows = 403, kInputs = 19, kOutputs = 2;
  Random random{1};
  Network network = make_network({kInputs, 160, 120, kOutputs}, random);
  Guard guard = make_guard(kInputs, 3);
  Floats rows = random.floats(kRows * kInputs, 3);
  Floats wanted;

  Batch() {
    guard.integer[1] = true;
    for (size_t r = 0; r < kRows; ++r) rows[r * kInputs + 1] = static_cast<float>(r % 3);
    wanted = reference(network, rows);
  }

  bool answers(const Engine& engine, const Floats& in, size_t good, ouro_status status) const {
    Floats got(wanted.size() + 16, kUntouched);
    size_t answered = kRows + 1;
    return engine.infer_batch(in.data(), kRows, got.data(), &answered) == status &&
           answered == good && matches(got, wanted, good * kOutputs);
  }
};

void test_batches(const Batch& batch) {
  struct Fault {
    size_t row, input;
    float value;
    ouro_status status;
  };
  for (const std::string& kernel : ouro::available_kernels()) {
    const Engine engine(batch.network, batch.guard, kernel.c_str(), 3);
    expect(engine.shares(Batch::kRows) && !engine.shares(Batch::kRows / 8), "what is shared");
    expect(batch.answers(engine, batch.rows, Batch::kRows, OURO_OK), kernel + ": the same bits");
    for (const Fault fault : {Fault{0, 0, kNan, OURO_ERROR_NAN},
                              {47, 18, 4, OURO_ERROR_DOMAIN},
                              {48, 1, 0.5F, OURO_ERROR_FRACTION},
                              {77, 17, kNan, OURO_ERROR_NAN},
                              {Batch::kRows - 1, 15, -4, OURO_ERROR_DOMAIN}}) {
      Floats rows = batch.rows;
      if (fault.row + 1 < Batch::kRows) rows[(fault.row + 1) * Batch::kInputs] = kNan;
      rows[fault.row * Batch::kInputs + fault.input] = fault.value;
      expect(batch.answers(engine, rows, fault.row, fault.status),
             kernel + ": a bad row at " + std::to_string(fault.row));
    }
  }
}

void test_clamped_batches(const Batch& batch) {
  Guard guard = batch.guard;
  guard.clamp = true;
  Batch clamped = batch;
  Floats rows = batch.rows;
  rows[40 * Batch::kInputs] = kInfinity;
  clamped.rows[40 * Batch::kInputs] = 3;
  clamped.wanted = reference(batch.network, clamped.rows);
  rows[150 * Batch::kInputs] = kNan;
  expect(clamped.answers(Engine(batch.network, guard, nullptr, 2), rows, 150, OURO_ERROR_NAN),
         "clamping goes past a row that is outside, but not past NaN");
}

void test_concurrent_callers(const Batch& batch) {
  const Engine engine(batch.network, batch.guard, nullptr, 3);
  std::atomic<int> wrong{0};
  std::vector<std::thread> callers(4);
  for (size_t caller = 0; caller < callers.size(); ++caller) {
    callers[caller] = std::thread([&, caller] {
      const size_t bad = 50 + 40 * caller;
      Floats rows = batch.rows;
      rows[bad * Batch::kInputs] = kNan;
      for (int round = 0; round < 3; ++round) {
        if (!batch.answers(engine, batch.rows, Batch::kRows, OURO_OK)) ++wrong;
        if (!batch.answers(engine, rows, bad, OURO_ERROR_NAN)) ++wrong;
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  expect(wrong == 0, "callers share an engine that has workers");
}

void test_the_option() {
  size_t size = 0;
  const char* bundle = example_bundle("0", &size);
  ouro_options options = OURO_OPTIONS_INIT;
  ouro_model* model = nullptr;
  ouro_error error{};
  options.threads = ouro::kMaxThreads + 1;
  expect(ouro_load_memory(bundle, size, &options, &model, &error) == OURO_ERROR_ARGUMENT &&
             std::string(error.message).find("above the limit of 256") != std::string::npos,
         "too many threads");

  options.threads = 2;
  if (ouro_load_memory(bundle, size, &options, &model, &error) != OURO_OK) {
    return expect(false, error.message);
  }
  constexpr size_t kRows = 110'000;
  expect(model->engine->shares(kRows), "the option reaches the engine");
  Floats rows, wanted, got(kRows, kUntouched);
  for (size_t r = 0; r < kRows; ++r) {
    rows.insert(rows.end(), {0.5F, static_cast<float>(r % 11)});
    wanted.push_back(1.5F + 2 * rows.back());
  }
  expect(ouro_infer_batch(model, rows.data(), kRows, got.data(), nullptr) == OURO_OK &&
             matches(got, wanted, kRows),
         "a large batch through the C API");
  ouro_free(model);
}

}  // namespace

int main() {
  test_each_part_runs_once();
  test_sleeping_workers_wake();
  test_a_busy_pool_leaves_the_job_to_its_caller();
  test_workers_take_the_float_mode();
  test_signals_stay_with_the_host();
  test_fork();
  test_share_rows_stops_at_the_first_bad_row();
  test_a_small_batch_is_one_call();
  const Batch batch;
  test_batches(batch);
  test_clamped_batches(batch);
  test_concurrent_callers(batch);
  test_the_option();
  std::printf("%d failures\n", failures);
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
