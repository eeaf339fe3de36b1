// The kernel for any CPU. The compiler makes it SSE2 or NEON.
#include "forward.h"

namespace ouro::filter {

Kernel portable_kernel(std::size_t groups) {
  using Four = float __attribute__((vector_size(4 * sizeof(float))));
  return kernel_for<Four>(groups);
}

}  // namespace ouro::filter
