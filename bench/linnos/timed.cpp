// Times the module's prediction path on the host: from the history to the decision.
//
//   linnos M.ouro ROWS.i64 COUNT
#include <cstdio>
#include <exception>
#include <memory>

#include "checked.h"
#include "common/timing.h"
#include "common/workload.h"
#include "wire.h"

// In linnos_path.c, which is compiled with the kernel's limits.
extern "C" std::int64_t linnos_step(const linnos_network* model, linnos_history* history,
                                    std::uint32_t queue, std::uint32_t latency,
                                    ouro_int_term* scratch);

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: M.ouro ROWS.i64 COUNT");
  ouro_options options = OURO_OPTIONS_INIT;
  options.require = linnos::kRequiredSpecs;
  const auto numbers = linnos::check(linnos::read_file(argv[1]), options).numbers;
  const auto model = std::make_unique<linnos_network>();
  linnos_unpack(numbers.data(), static_cast<std::uint32_t>(numbers.size()), model.get());
  const std::size_t count = std::stoul(argv[3]), width = LINNOS_FEATURES + 1;
  const auto rows = workload::read_rows<std::int64_t>(argv[2], count, width);
  std::vector<ouro_int_term> scratch(OURO_INT_SCRATCH(std::size_t{LINNOS_MAX_WIDTH}));
  linnos_history history{};

  std::vector<timing::Measure> measures;
  timing::add_row_measures(measures, "path", count, [&](std::size_t k) {
    const std::int64_t* row = &rows[k * width];
    return linnos_step(model.get(), &history, static_cast<std::uint32_t>(row[LINNOS_QUEUE]),
                       static_cast<std::uint32_t>(row[LINNOS_FEATURES]), scratch.data());
  });
  timing::take_turns(measures, 2);
  timing::print_json(measures);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "linnos: %s\n", error.what());
  return 1;
}
