// Exact nearest neighbours.
#pragma once

#include "linalg/view.h"

namespace dimfold::tsne {

enum class Metric { euclidean, cosine, precomputed };

// One row for each query, nearest first. The distances are right up to one common factor.
struct Neighbours {
  Dense<std::int32_t> indices;
  Matrix distances;
};

// The `count` nearest other rows of each row. Features must be a C-ordered float32 or float64
// array; precomputed distances may be any square matrix, dense or CSR.
Neighbours neighbours_within(const View& data, Metric metric, Index count);

// The `count` nearest rows of `data` for each query, which may have any dtype and layout. Queries
// that are precomputed distances need no `data`.
Neighbours neighbours_among(const View& data, const View& queries, Metric metric, Index count);

}  // namespace dimfold::tsne
