/* The guard of a domain's ranges and boxes in exported C, with the runtime's answers. */
typedef struct ouro_guard_input {
  float low, high, centre;
  int whole; /* 2 for a category, which is never clamped. */
} ouro_guard_input;

/* Writes what the first layer sees, and returns an ouro_status. */
static inline int ouro_guard_ranges(const ouro_guard_input* input, uint32_t count, int clamp,
                                    const float* inputs, float* centred) {
  enum { kDomain = 12, kNan = 13, kFraction = 14 };
  uint32_t k;
  int status = 0;
  ouro_float_refuse_reordering(inputs[0]);
  for (k = 0; k < count; ++k, ++input) {
    union {
      float value;
      uint32_t bits;
    } given;
    float x = given.value = inputs[k];
    if ((given.bits & 0x7FFFFFFF) > 0x7F800000) return kNan;
    if (input->whole && x > -0x1p23f && x < 0x1p23f && (float)(int32_t)x != x) status = kFraction;
    if (x < input->low || x > input->high) {
      if ((!clamp || input->whole == 2) && status == 0) status = kDomain;
      x = x < input->low ? input->low : input->high;
    }
    centred[k] = x - input->centre;
  }
  return status;
}

/* A union is a tree in preorder, with its boxes as leaves. `hulls` is [nodes][count][low, high]. */
static inline int ouro_guard_in_a_box(const float* hulls, const uint32_t* subtree_sizes,
                                      uint32_t count, const float* inputs) {
  uint32_t node = 0;
  while (node < subtree_sizes[0]) {
    const float* side = hulls + (uintptr_t)node * count * 2;
    uint32_t i = 0;
    for (; i < count && side[0] <= inputs[i] && inputs[i] <= side[1]; ++i) side += 2;
    if (i == count && subtree_sizes[node] == 1) return 1;
    node += i == count ? 1 : subtree_sizes[node];
  }
  return 0;
}
