// A network and its guard, laid out for the kernels.
//
// Plain data with no member functions: files built with AVX flags include this one, and the linker
// could hand their copy of an inline function to code that runs on an older CPU.
#pragma once

#include <cstddef>
#include <cstdint>

#include "network.h"

namespace ouro {

// Every kernel works on groups of 16 floats, one cache line, whatever the size of its registers.
// Arrays below are aligned to a group and padded with zeros to whole groups.
constexpr std::size_t kLanes = 16;

// A layer with at most this many outputs is narrow: its lanes run along the inputs. Changing the
// number changes the order of operations, and so the bits.
constexpr std::size_t kMaxNarrowOutputs = 4;

// Floats on the stack for a batch, and the most for one row. docs/internals/inference.md promises
// both.
constexpr std::size_t kBatchScratch = 4 * kMaxWidth, kMostScratch = 2 * kMaxSparseWidth;

// A batch fetches a wide layer's weights this many inputs ahead, and the array is that much longer.
constexpr std::size_t kPrefetchInputs = 12;

// How a layer is run. kWide and kSkipping give the same bits.
enum class Method : std::uint8_t {
  kWide,
  kSkipping,  // Wide, and a single row saves time by skipping the inputs that are zero.
  kNarrow,
  kBits,  // Stands for the sign of a binary network's first layer, and for all its BitLayers.
  kCopy,  // Gathers `outputs` of the values that a dense node reads.
  kSparse,
  kProduct,
  kMax,
  kLogSum,
};

// Where the lanes of a group of a node that is not dense find one of their terms.
struct Tap {
  enum Kind : std::uint32_t { kGroup, kSame, kRun, kScattered } kind;
  // The place of a whole group, of one value for all lanes, or of a run of values; or else an index
  // into `places`, which has one for each lane.
  std::uint32_t at;
};

constexpr std::size_t kBlockWords = 8;    // A plane has one bit for each of a block of neurons.
constexpr std::size_t kChunkInputs = 48;  // Sixteen triples.
constexpr std::size_t kCountBits = 13;    // Planes enough for kMaxWidth + 1.

// A layer with ternary weights, whose inputs are signs. The last three fields are for hidden ones.
struct BitLayer {
  std::size_t inputs;
  std::size_t outputs;
  std::size_t words;          // Of inputs.
  const std::uint64_t* rows;  // [outputs][words][is negative, is not zero]
  const int* nonzero;         // [outputs]: how many weights are.
  const int* limits;  // [outputs][2]: the largest sums that give -1, and that do not give 1.
  const std::uint64_t* planes;   // [blocks][2][kCountBits][kBlockWords]: those, as mismatches.
  const std::uint64_t* triples;  // [blocks][inputs / 3][their 8 signs][2][kBlockWords]: mismatches.
};

struct BitLayers {
  std::size_t inputs;
  float at_zero;  // Of the first layer.
  const BitLayer* hidden;
  const BitLayer* hidden_end;
  const BitLayer* last;  // Null if the last layer is not ternary, and so runs on floats.
};

struct PackedLayer {
  Method method;
  bool has_long_curve;
  Activation activation;
  Parameters parameters;
  std::size_t inputs;
  std::size_t outputs;
  std::size_t stride;
  // Wide: [inputs][stride]. Narrow: [outputs][stride]. Sparse: [groups][inputs][kLanes].
  const float* weight;
  const float* bias;  // Wide: [outputs]. Narrow: [outputs][kLanes], in lane 0.
  const BitLayers* bits = nullptr;
  std::size_t from = 0, to = 0;  // Places among one row's floats.
  const Tap* taps = nullptr;     // [groups][inputs]
  const std::uint32_t* places = nullptr;
};

// The guard and the centre of one group of inputs.
struct alignas(kLanes * sizeof(float)) InputGroup {
  float accept_low[kLanes];  // Infinite when clamping.
  float accept_high[kLanes];
  float low[kLanes];
  float high[kLanes];
  float centre[kLanes];
  std::uint16_t integer;  // One bit per lane.
};

class Counters;

// For each of the `rows`, `lanes` has a bit for each input from `first` on that was clamped. `seen`
// starts at 0, and keeps a row from counting twice.
void count_clamped(const Counters& counters, std::size_t first, const unsigned* lanes,
                   std::size_t rows, unsigned* seen) noexcept;

struct Plan {
  std::size_t inputs;
  std::size_t outputs;
  bool clamp;
  const Counters* counters;  // May be null.
  const InputGroup* input_groups;
  const PackedLayer* layers;
  const PackedLayer* layers_end;
  std::size_t scratch;  // Floats for each row. The inputs come first.
  const float* centre;  // That of the input groups, in one run.
  // Past the wide ReLU layers with which a chain starts.
  const PackedLayer* relu_end;
  bool ends_in_one_sum;  // There are some, and after them only a linear layer of one output.
};

// The entry points of one instruction set. They stop at a row that the guard refuses, and leave it
// to the caller to find out why.
struct Kernel {
  const char* name;
  bool (*row)(const Plan& plan, const float* in, float* out) noexcept;
  // Returns the number of rows answered.
  std::size_t (*batch)(const Plan& plan, const float* in, std::size_t rows, float* out) noexcept;
  // The guard alone. Returns the number of rows that `batch` would answer.
  std::size_t (*admit)(const Plan& plan, const float* in, std::size_t rows) noexcept;
};

extern const Kernel kScalarKernel;
extern const Kernel kAvx2Kernel, kAvx512Kernel;  // Defined on x86-64 only.
extern const Kernel kNeonKernel;                 // On 64-bit Arm only.

}  // namespace ouro
