// What the parts of ouroboros._runtime share.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <string>

#include "error.h"
#include "ouroboros.h"

template <class Element>
using Array = pybind11::array_t<Element, pybind11::array::c_style | pybind11::array::forcecast>;

inline const char* or_null(const std::optional<std::string>& text) {
  if (text && text->find('\0') != std::string::npos) {
    throw ouro::Error(OURO_ERROR_ARGUMENT, "a text option holds a zero byte");
  }
  return text ? text->c_str() : nullptr;
}

// Makes a C call that ends in an ouro_error, without the interpreter's lock.
template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  const pybind11::gil_scoped_release release;
  ouro_error error;
  if (const ouro_status status = function(arguments..., &error)) {
    throw ouro::Error(status, error.message);
  }
}

void define_filter(pybind11::module_& module);
void define_index(pybind11::module_& module);
void define_joint(pybind11::module_& module);
void define_onnx(pybind11::module_& module);
void define_signing(pybind11::module_& module);
