# The one list of curves. Each has a file of this name in the checker, the kernels, the search, the
# SDK and the C export (docs/internals/architecture.md).
#
# Writes listed/`header` under the current build folder. It includes each curve's file in `folder`,
# if one is given, and defines OURO_EACH_CURVE(X) as X(Linear, "linear") X(Relu, "relu") and so on.
function(ouro_list_curves header folder)
  set(curves linear relu leaky_relu clip sigmoid tanh sign
    elu gelu gelu_tanh silu softplus exp log power)

  set(text "#pragma once\n")
  set(entries "")
  foreach(curve ${curves})
    if(folder)
      string(APPEND text "#include \"${folder}/${curve}.h\"\n")
    endif()
    string(REPLACE "_" ";" words ${curve})
    set(type "")
    foreach(word ${words})
      string(SUBSTRING ${word} 0 1 initial)
      string(SUBSTRING ${word} 1 -1 rest)
      string(TOUPPER ${initial} initial)
      string(APPEND type ${initial}${rest})
    endforeach()
    list(JOIN words "-" name)
    string(APPEND entries " X(${type}, \"${name}\")")
  endforeach()
  file(CONFIGURE OUTPUT listed/${header} CONTENT "${text}#define OURO_EACH_CURVE(X)${entries}\n")
endfunction()
