option(OURO_WERROR "Treat warnings as errors" OFF)
if(NOT TARGET ouro_warnings)
  add_library(ouro_warnings INTERFACE)
  target_compile_options(ouro_warnings INTERFACE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion $<$<BOOL:${OURO_WERROR}>:-Werror>)
endif()
