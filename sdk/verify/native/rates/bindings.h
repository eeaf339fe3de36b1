#pragma once

#include <pybind11/pybind11.h>

namespace search::rates {

void define_bindings(pybind11::module_& module);

}  // namespace search::rates
