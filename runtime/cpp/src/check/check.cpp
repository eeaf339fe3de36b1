#include "check/check.h"

#include "check/binary/multipliers.h"
#include "check/binary/region.h"
#include "check/loops/stages.h"
#include "check/replay.h"
#include "error.h"

namespace ouro {
namespace {

// Whether its claims are on outputs alone, and it holds if they do with no regard for assumptions.
// That is not so for a share.
bool can_stand_alone(const Spec& spec, const SpecSet& set) {
  return !spec.names_inputs && (!spec.measure || (spec.assume.empty() && set.assume.empty()));
}

double check_spec(const Spec& spec, std::uint8_t method, Replay& replay) {
  const bool plain = !spec.two_runs && !spec.measure;
  const bool has_trees = method == Certificate::kBySignsOnTree;
  if ((method == Certificate::kBySigns || has_trees) && spec.two_runs) {
    check_monotonicity_by_signs(spec, has_trees, replay);
    return replay.any_order ? check_tolerance_in_any_order(spec, replay) : 0;
  }
  if (method == Certificate::kBySharedTree && plain && !replay.encoding.exists()) {
    check_reachability_by_shared_tree(spec, replay);
    return 1;
  }
  if (method == Certificate::kByTails && spec.measure && !spec.two_runs) {
    return check_probability(spec, replay, true);
  }
  if (method == Certificate::kByTree) {
    if (spec.two_runs) return check_monotonicity(spec, replay);
    if (spec.measure) return check_probability(spec, replay);
    check_reachability(spec, replay);
    return 1;
  }
  throw Error(OURO_ERROR_PROOF, "the method of proof does not suit this kind of spec");
}

// In the whole domain, and so also outside the specs' boxes.
void exclude_overflow(const Certificate& tree, Replay& replay) {
  if (tree.nodes.empty() && tree.cuts.empty()) return replay.enter(replay.domain);
  Proof proof(tree, replay.set, replay.work);
  Box root = replay.domain;
  const auto leaf = [&](const Box& box, bool skipped) {
    if (skipped) proof.reject("a leaf of the domain is skipped");
    replay.enter(box);
    return true;
  };
  proof.fold(root, replay.integer, leaf, [](std::size_t, bool, bool) { return true; });
  proof.finish();
}

template <class Check>
std::vector<double> check_each(const Bundle& bundle, Proof& proof, const Check& check) {
  const SpecSet& set = bundle.specs;
  std::vector<double> proved;
  for (std::size_t k = 0; k < set.specs.size(); ++k) {
    try {
      proved.push_back(check(set.specs[k], bundle.certificate.methods[k]));
    } catch (const Error& error) {
      throw Error(error.status(), set.label(k) + ": " + error.what());
    }
  }
  proof.finish();
  return proved;
}

std::vector<double> check_binary(const Bundle& bundle, Work& work) {
  const Box domain = enclose_domain(bundle.specs);
  binary::exclude_overflow(bundle, domain, work);
  Proof proof(bundle.certificate, bundle.specs, work);
  return check_each(bundle, proof, [&](const Spec& spec, std::uint8_t method) {
    if (method != Certificate::kByMultipliers || spec.two_runs || spec.measure ||
        spec.names_inputs || spec.loop) {
      throw Error(OURO_ERROR_PROOF, "a binary network takes only reachability, by multipliers");
    }
    binary::check_by_multipliers(bundle, spec, domain, proof, work);
    return 1.0;
  });
}

Replay replay_of(const Bundle& bundle, Proof& proof, Work& work) {
  Replay replay{bundle.specs,
                enclose_domain(bundle.specs),
                {},
                Encoding(bundle, work),
                Bounds(bundle, work),
                proof,
                work,
                &bundle};
  for (const Input& input : bundle.specs.inputs) replay.integer.push_back(input.integer);
  exclude_overflow(bundle.domain_tree, replay);
  return replay;
}

std::vector<double> check_runs(const Bundle& bundle, const Bundle& second, bool any_order,
                               Work& work) {
  const SpecSet& set = bundle.specs;
  if (bundle.certificate.methods.size() != set.specs.size()) {
    throw Error(OURO_ERROR_PROOF, "the certificate does not hold one proof for each spec");
  }
  if (bundle.network.is_binary()) return check_binary(bundle, work);
  Proof proof(bundle.certificate, set, work);
  Replay replay = replay_of(bundle, proof, work);
  replay.any_order = any_order;
  // These proofs cover the whole box of a spec that has a ball.
  return check_each(bundle, proof, [&](const Spec& spec, std::uint8_t method) {
    if (spec.loop || method == Certificate::kByStages) {
      if (!spec.loop || method != Certificate::kByStages) {
        throw Error(OURO_ERROR_PROOF, "the method of proof does not suit this kind of spec");
      }
      check_loop(*spec.loop, bundle, replay);
      return 1.0;
    }
    if (method == Certificate::kByJointGraph) return check_jointly(spec, bundle, second, replay);
    if (!can_stand_alone(spec, set) || (spec.two_runs && &second != &bundle)) {
      throw Error(OURO_ERROR_PROOF, "the method of proof does not suit this kind of spec");
    }
    return check_spec(spec, method, replay);
  });
}

}  // namespace

std::vector<double> check_certificate(const Bundle& bundle, bool any_order, Work& work) {
  return check_runs(bundle, bundle, any_order, work);
}

void check_against(const Bundle& first, const Bundle& second, Work& work) {
  if (first.spec_text != second.spec_text || second.network.is_binary()) {
    throw Error(OURO_ERROR_FORMAT, "the second network has other specs, or is binary");
  }
  Proof none(second.certificate, second.specs, work);
  replay_of(second, none, work);
  check_runs(first, second, false, work);
}

}  // namespace ouro
