/* Runs the controller against a simulated service: the plant of loop.toml. */
#include "../host.h"

#include <math.h>

enum { kSteps = 200000 };

/* A usual load drifts gently. A harsh one climbs as fast as it may, with bursts, and falls again.
 */
static void simulate(const ouro_model* model, int is_harsh) {
  double backlog = 0, load = 400, starting = 8, ready = 8, drift = 0, squares = 0, most = 0;
  int steps = 0;
  for (; steps < kSteps; ++steps) {
    const float inputs[2] = {(float)backlog, (float)load};
    float wanted = 0;
    if (ouro_infer(model, inputs, &wanted) != OURO_OK) break;
    if (!is_harsh) drift = clip(0.9 * drift + 3.5 * noise(), -15, 15);
    if (is_harsh && noise() > 0.96) drift = drift > 0 ? -15 : 15;
    const double burst = is_harsh ? 2 * drift : 30 * noise();
    const double replicas = clip(ceil((double)wanted), 2, 30);
    backlog = fmax(backlog + load + burst - 50 * ready, 0);
    load = clip(load + drift, 100, 900);
    ready = fmin(starting, replicas);
    starting = replicas;
    squares += (50 * ready - load) * (50 * ready - load);
    most = fmax(most, backlog);
  }
  printf("%s load: %d steps, tracking error %.4g, backlog from 0 to %.4g\n",
         is_harsh ? "harsh" : "usual", steps, sqrt(squares / steps), most);
}

int main(int count, char** words) {
  ouro_model* model = load_controller(count, words);
  simulate(model, 0);
  simulate(model, 1);
  ouro_free(model);
  return 0;
}
