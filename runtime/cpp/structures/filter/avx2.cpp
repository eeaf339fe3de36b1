// The kernel for AVX2: a group is one register.
#include "forward.h"

namespace ouro::filter {

Kernel avx2_kernel(std::size_t groups) {
  using Eight = float __attribute__((vector_size(8 * sizeof(float))));
  return kernel_for<Eight>(groups);
}

}  // namespace ouro::filter
