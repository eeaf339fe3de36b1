/* Runs the controller against a simulated queue: the plant of loop.toml. */
#include "../host.h"

#include <math.h>

enum { kSteps = 200000 };

/* Usual traffic wanders around 25. Harsh traffic stays at one end of its range for a while. */
static void simulate(const ouro_model* model, int is_harsh) {
  double queue = 40, rate = 75, others = 25, squares = 0, least = queue, most = queue;
  int steps = 0;
  for (; steps < kSteps; ++steps) {
    const float input = (float)queue;
    float target = 0;
    if (ouro_infer(model, &input, &target) != OURO_OK) break;
    if (!is_harsh) others = clip(25 + 0.95 * (others - 25) + 2.6 * noise(), 10, 40);
    if (is_harsh && noise() > 0.98) others = others > 25 ? 10 : 40;
    queue = fmax(queue + 0.1 * (rate + others - 100), 0);
    rate += (clip(target, 0, 130) - rate) / 2;
    squares += (queue - 40) * (queue - 40);
    least = fmin(least, queue);
    most = fmax(most, queue);
  }
  printf("%s traffic: %d steps, tracking error %.4g, queue from %.4g to %.4g\n",
         is_harsh ? "harsh" : "usual", steps, sqrt(squares / steps), least, most);
}

int main(int count, char** words) {
  ouro_model* model = load_controller(count, words);
  simulate(model, 0);
  simulate(model, 1);
  ouro_free(model);
  return 0;
}
