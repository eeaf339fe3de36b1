// Any spec, as claims on one run of a joint graph. Each box has its pairs of neurons, and a tree.
#include <utility>
#include <vector>

#include "check/claims.h"
#include "check/joint.h"
#include "check/replay.h"

namespace ouro {
namespace {

std::size_t neurons_of(const Bundle& bundle) {
  std::size_t count = 0;
  for (const Layer& node : bundle.network.nodes) count += node.outputs;
  return count;
}

std::vector<Pair> read_pairs(std::size_t neurons, Proof& proof) {
  std::vector<Pair> pairs(proof.operand(neurons, "there are more pairs than neurons"));
  for (Pair& pair : pairs) {
    pair.b = proof.operand(neurons, "a pair names no neuron");
    pair.a = proof.operand(neurons, "a pair names no neuron");
    pair.scale = proof.hint();
  }
  return pairs;
}

}  // namespace

double check_jointly(const Spec& spec, const Bundle& first, const Bundle& second, Replay& outer) {
  Proof& proof = outer.proof;
  const std::size_t neurons = neurons_of(first) + (spec.two_runs ? neurons_of(second) : 0);
  double share = 1;
  for (std::size_t box = 0; box < spec.region.boxes.size(); ++box) {
    Joint joint(first, second, spec, box, read_pairs(neurons, proof), outer.work);
    Replay replay{outer.set,
                  outer.domain,
                  joint.whole,
                  Encoding(joint.stand_ins, outer.work),
                  Bounds(joint.graph, joint.nodes(), outer.work),
                  proof,
                  outer.work};
    Spec lowered;
    lowered.region.boxes = {spec.region.boxes[box]};
    lowered.claims.then = std::move(joint.clauses);
    const std::vector<double> tops = proof.use_tops(joint.tops);
    if (spec.measure) {
      lowered.measure = spec.measure;
      lowered.assume = spec.assume;
      share = check_probability(lowered, replay);
    } else {
      Claims claims(lowered, replay);
      check_claims_on(joint.root, claims, replay);
    }
    proof.use_tops(tops);
  }
  const std::optional<Order> order = order_of(spec, outer.set);
  return order ? order->tolerance.high : share;
}

}  // namespace ouro
