#pragma once

#include "linalg/view.h"

namespace dimfold {

// rows block', which is fast for a block of a few rows.
Matrix inner_products(const View& rows, Block<double> block);

// Gram-Schmidt on the rows from `done` on, given that those before it are orthonormal. A row that
// depends on those above it is replaced by a random one. There must be no more rows than columns.
void orthonormalize(Block<double> rows, Index done = 0);

// Removes from `block` its parts along the orthonormal rows of `basis`, and returns their sizes.
Matrix project_out(const View& basis, Block<double> block);

// Orthonormalizes `block` against `basis`, when `project_out` has just been applied once.
void finish_orthonormalizing(const View& basis, Block<double> block);

// An orthonormal basis of all that the first `locked` rows of `known` leave, starting with its
// others.
Matrix complement(const Matrix& known, Index locked);

// Makes the largest entry of each row positive; near-ties go to the first. Returns the factors.
Vector fix_signs(Block<double> rows);

}  // namespace dimfold
