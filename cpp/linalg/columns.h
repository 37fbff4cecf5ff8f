// Two matrices of equal height side by side, read as one. The right one may have no columns.
#pragma once

#include "linalg/view.h"

namespace dimfold {

struct Columns {
  View left, right = {};

  Index rows() const { return left.rows; }
  Index cols() const { return left.cols + right.cols; }
  Columns middle_rows(Index first, Index count) const {
    return {left.middle_rows(first, count), right.cols ? right.middle_rows(first, count) : right};
  }
  Columns centred(const Vector& origin) const {
    return {left.centred(origin.head(left.cols)),
            right.cols ? right.centred(origin.tail(right.cols)) : right};
  }

  // A tile that lies across both is a copy, which lasts until this thread asks for the next.
  View tile(Index row, Index col, Index height, Index width) const {
    const Index own = left.cols - col;
    if (own >= width) return left.block(row, col, height, width);
    if (own <= 0) return right.block(row, -own, height, width);
    thread_local Buffer<double> storage;
    const Index stride = padded_stride<double>(width + 8);
    double* joined = storage.reserve(height * stride);
    left.load(row, col, height, own, joined, stride);
    right.load(row, 0, height, width - own, joined + own, stride);
    return {joined, height, width, stride};
  }
};

}  // namespace dimfold
