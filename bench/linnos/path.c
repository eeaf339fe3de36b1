/* What the module does for one read, without its lock. */
#include "wire.h"

int64_t linnos_step(const linnos_network* model, linnos_history* history, uint32_t queue,
                    uint32_t latency, ouro_int_term* scratch) {
  int64_t features[LINNOS_FEATURES];
  linnos_features(history, queue, features);
  linnos_remember(history, queue, latency);
  return linnos_score(&model->network, features, scratch);
}
