// Chooses the kernels of the best instruction set that this CPU runs.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "kernels/kernels.h"

namespace dimfold {

extern const Kernels* active_kernels;

inline const Kernels& kernels() { return *active_kernels; }

// The member `f32` or `f64` of a table of kernels.
template <class T, class Table>
const auto& of_type(const Table& table) {
  if constexpr (std::is_same_v<T, float>)
    return table.f32;
  else
    return table.f64;
}

template <class T>
const FloatKernels<T>& kernels_for() {
  return of_type<T>(kernels());
}

// Lowest first.
std::vector<const Kernels*> available_kernels();

// Uses nothing above the named instruction set. Call it before any other work: packed data does
// not carry over.
void limit_instruction_set(const std::string& name);

}  // namespace dimfold
