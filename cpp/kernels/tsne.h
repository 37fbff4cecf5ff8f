// The loops of t-SNE. Two points of a map attract and repel through w = q^a, q = 1 / (v + |d|^2),
// a = (v + 1) / 2: Student's t with v degrees of freedom, which is 1 in the plane and 2 in space.
#pragma once

#include "kernels/kernels.h"

namespace dimfold {

// The points in a leaf of the tree, and the multiple to which rows of affinities are padded.
constexpr Index kMapGroup = 16;

// A node of the tree over a map.
struct MapCell {
  float centre[3];
  float reach;         // no point has a greater squared distance from the centre
  std::int32_t child;  // the first of two; in a leaf, the complement of its number
  float mass;
  float moments[6], trace;  // about the centre: xx, xy, yy, xz, yz, zz
  float low[3], high[3];
};

// Sums w q d and w over the points of a tree, for one group of targets.
struct Repulsion {
  const MapCell* cells;
  Index cell_count;
  const float* leaves;  // each holds kMapGroup values of x, then of y, then of z
  float angle;
  const float* targets;  // laid out as a leaf
  Index own_leaf;        // the leaf that the targets are, if any
  std::int32_t* lists;   // room for 3 * (cell_count + 2)
  float* sums;           // out: laid out as a leaf, followed by the sums of w
};

// Sums p q d along rows of affinities.
struct Attraction {
  const Index* starts;
  const std::int32_t* columns;
  const float* weights;
  Index rows;
  const float *targets, *sources;  // one point for each row, and for each column
  float* forces;
};

// One step with momentum, and a gain for each coordinate that grows while its direction holds.
struct MapStep {
  Index count;  // of floats: whole groups
  const float *from, *attraction, *repulsion;
  float pull, push;  // the gradient is pull * attraction - push * repulsion
  float rate, momentum;
  const float *origin, *zoom;  // kMapGroup entries each; the result is (y - origin) * zoom
  float *velocity, *gains, *to;
};

// A point takes 2 floats in the plane and 4 in space.
struct MapKernels {
  // Copies the points with these numbers to a leaf, repeating the last, and describes them.
  void (*fill_leaf)(const float* points, const std::int32_t* members, Index count, float* leaf,
                    MapCell& cell);
  // Describes each inner cell from its children, which come after it.
  void (*join_cells)(MapCell* cells, Index count);
  void (*repel)(const Repulsion&);
  // For points outside the tree. No target's result depends on the others.
  void (*repel_apart)(const Repulsion&);
  void (*attract)(const Attraction&);
  double (*divergence)(const Attraction&);  // the sum of p log(p / w)
};

struct TsneKernels {
  MapKernels plane, space;
  double (*descend)(const MapStep&);  // returns the squared norm of the gradient
  // Lists the positions of the values below `limit`, and returns their number. It reads whole
  // groups.
  Index (*list_below)(const float* values, Index count, float limit, std::int32_t* positions);
  // out[i] = |query - scales[j] * row j|^2 for j = picks[i], in double. Rows are float if `single`.
  void (*squared_distances)(const double* query, const void* rows, bool single, Index width,
                            const double* scales, const std::int32_t* picks, Index count,
                            double* out);
  // Probabilities in proportion to exp(-beta * gap) that have this entropy, or the nearest to it.
  // The gaps span [0, 1]. Both arrays have room for whole groups.
  void (*calibrate)(const double* gaps, Index count, double entropy, double* probabilities);
};

}  // namespace dimfold
