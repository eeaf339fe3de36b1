// Tries a model on the sample rows of a requirement.
#pragma once

#include "check/work.h"
#include "model.h"
#include "spec/spec.h"

namespace ouro {

// Throws OURO_ERROR_REQUIREMENT if it misses more of them than is allowed.
void confirm_samples(const ouro_model& model, const Samples& samples, Work& work);

}  // namespace ouro
