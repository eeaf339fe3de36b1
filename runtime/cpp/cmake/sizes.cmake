# How hard a release build optimises each file. Only the inner loops of the checker and of the
# structures gain from -O3, and a file that is listed nowhere here gets that.
function(ouro_optimise level)
  list(TRANSFORM ARGN APPEND .cpp)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:${level}>)
endfunction()

# What runs once in a load, or once for a spec.
ouro_optimise(-Os
  src/backend/backend src/backend/cuda/device src/backend/cuda/layout src/backend/cuda/program
  src/backend/library src/backend/onnx/backend src/backend/onnx/graph src/backend/onnx/runtime
  src/backend/probes
  src/bundle/bundle src/bundle/container src/bundle/encoder_tensors src/bundle/format1
  src/bundle/integer_tensors src/bundle/origin
  src/check/assumptions src/check/binary/multipliers src/check/binary/region src/check/check
  src/check/joint src/check/loading src/check/loops/implication src/check/loops/limits
  src/check/loops/stages src/check/loops/unrolled src/check/main src/check/requirement
  src/infer/pack_bits src/integer/pack src/samples src/spec/loop src/spec/spec
  src/structure_requirement structures/filter/spec)

# What runs for each box or each row, and has no loop for the compiler to vectorise.
ouro_optimise(-O2
  src/api src/backend/admission src/backend/cuda/backend src/backend/guarded src/backend/reference
  src/bundle/json
  src/check/assembly src/check/claims src/check/cover src/check/encoding src/check/exact
  src/check/monotonicity src/check/probability src/check/reachability src/check/relations
  src/check/shared_tree src/check/slope_tree
  src/infer/avx2 src/infer/avx512 src/infer/engine src/infer/pack src/infer/pool src/infer/scalar
  src/intake src/integer/engine src/lookup src/model src/slot src/spec/decimal)
