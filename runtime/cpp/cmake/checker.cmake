# The checker: all that decides whether a model is accepted. It needs nothing else of the runtime.
set(checker_sources
  bundle/bundle bundle/container bundle/encoder_tensors bundle/format1 bundle/integer_tensors
  bundle/json bundle/sha256
  spec/decimal spec/spec
  check/binary/multipliers check/binary/region check/binary/squares
  check/assumptions check/bounds check/check check/claims check/cover check/curve check/dense
  check/encoding check/exact check/input_curves check/joint check/lines check/loading
  check/monotonicity check/node check/probability check/reachability check/relations check/requirement
  check/shared_tree check/slopes check/smooth check/sparse
  check/hinted_slopes check/slope_tree check/tails)
ouro_part(ouro_checker src ${checker_sources})
ouro_list_curves(curves.h "")
ouro_list_curves(bounded_curves.h check/curves)
target_include_directories(ouro_checker PUBLIC src ${PROJECT_BINARY_DIR})

add_executable(ouro-check src/check/main.cpp)
target_link_libraries(ouro-check PRIVATE ouro_checker ouro_warnings)
