# The checker: all that decides whether a model is accepted. It needs nothing else of the runtime.
set(checker_sources
  bundle/bundle bundle/container bundle/encoder_tensors bundle/format1 bundle/integer_tensors
  bundle/json bundle/origin bundle/sha256 bundle/sodium
  spec/decimal spec/loop spec/spec
  check/binary/multipliers check/binary/region check/binary/squares
  check/loops/implication check/loops/limits check/loops/stages check/loops/unrolled
  check/assembly check/assumptions check/bounds check/check check/claims check/cover check/curve check/dense
  check/encoding check/exact check/input_curves check/joint check/lines check/loading
  check/monotonicity check/node check/probability check/reachability check/relations check/requirement
  check/shared_tree check/slopes check/smooth check/sparse
  check/hinted_slopes check/slope_tree check/tails)
ouro_part(ouro_checker src ${checker_sources})
ouro_list_curves(curves.h "")
ouro_list_curves(bounded_curves.h check/curves)
target_include_directories(ouro_checker PUBLIC src ${PROJECT_BINARY_DIR})
target_link_libraries(ouro_checker PUBLIC ${CMAKE_DL_LIBS})

if(APPLE)
  set(sodium libsodium.dylib /opt/homebrew/lib/libsodium.dylib)
else()
  set(sodium libsodium.so.26 libsodium.so.23)
endif()
set(OURO_SODIUM "${sodium}" CACHE STRING "Names or paths under which to open libsodium, or OFF")
if(OURO_SODIUM)
  list(TRANSFORM OURO_SODIUM REPLACE ".+" "\"\\0\"" OUTPUT_VARIABLE sodium)
  list(JOIN sodium "," sodium)
else()
  set(sodium "")
endif()
set_source_files_properties(src/bundle/sodium.cpp
  PROPERTIES COMPILE_DEFINITIONS "OURO_SODIUM_NAMES=${sodium}")

add_executable(ouro-check src/check/main.cpp)
target_link_libraries(ouro-check PRIVATE ouro_checker ouro_warnings)
