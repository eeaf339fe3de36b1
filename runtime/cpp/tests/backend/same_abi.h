// Whether two function pointers are called alike. We pass int where a vendor has an enum.
#pragma once

#include <type_traits>

template <class Type>
using AsPassed =
    std::conditional_t<std::is_enum_v<Type>, int,
                       std::conditional_t<std::is_enum_v<std::remove_pointer_t<Type>>, int*, Type>>;

template <class Ours, class Result, class... Parameters>
constexpr bool called_alike(Ours /*ours*/, Result (* /*theirs*/)(Parameters...)) {
  return std::is_same_v<Ours, AsPassed<Result> (*)(AsPassed<Parameters>...)>;
}

constexpr int kSkipped = 77;  // The exit status for ctest.
