// Products of a compressed sparse matrix with a thin dense block.
#pragma once

#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

// Handles `Vectors` vectors of the block's columns. A const table is gathered from, any other
// scattered into.
template <int Vectors, class I, class S, class Table, class ByLine>
void sparse_columns(const SparseLines& m, Table* table, Index table_row, ByLine* by_line,
                    Index width) {
  using T = std::remove_const_t<Table>;
  constexpr int lanes = kLanes<T>;
  constexpr bool gathering = std::is_const_v<Table>;
  constexpr Index kAhead = 16;  // entries between the prefetch of a table row and its use
  const I* starts = static_cast<const I*>(m.starts) + m.first;
  const I* indices = static_cast<const I*>(m.indices);
  const S* values = static_cast<const S*>(m.values);
  const Index lines = m.lines, last = starts[lines] - 1;
  for (Index line = 0; line < lines; ++line, by_line += width) {
    Vec<T> held[Vectors] = {};
    if constexpr (!gathering) {
      DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) held[v] = load(by_line + v * lanes);
    }
    for (Index entry = starts[line], end = starts[line + 1]; entry < end; ++entry) {
      Table* row = table + indices[entry] * table_row;
      const Table* later = table + indices[least(entry + kAhead, last)] * table_row;
      const Vec<T> value = broadcast(T(values[entry]));
      DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) {
        if (v * kVectorBytes % 64 == 0) __builtin_prefetch(later + v * lanes);
        if constexpr (gathering)
          held[v] += value * load(row + v * lanes);
        else
          store(row + v * lanes, load(row + v * lanes) + value * held[v]);
      }
    }
    if constexpr (gathering) {
      DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) store(by_line + v * lanes, held[v]);
    }
  }
}

template <class I, class S, class Table, class ByLine>
void sparse_block(const SparseLines& m, Table* table, Index table_row, ByLine* by_line,
                  Index width) {
  constexpr int lanes = kLanes<Table>;
  Index j = 0;
  for (; j + 4 * lanes <= width; j += 4 * lanes)
    sparse_columns<4, I, S>(m, table + j, table_row, by_line + j, width);
  for (; j + 2 * lanes <= width; j += 2 * lanes)
    sparse_columns<2, I, S>(m, table + j, table_row, by_line + j, width);
  if (j < width) sparse_columns<1, I, S>(m, table + j, table_row, by_line + j, width);
}

template <class Table, class ByLine>
void sparse_product(const SparseLines& m, Table* table, Index table_row, ByLine* by_line,
                    Index width) {
  using std::int32_t, std::int64_t;
  if (m.wide_indices) {
    if (m.double_values) return sparse_block<int64_t, double>(m, table, table_row, by_line, width);
    return sparse_block<int64_t, float>(m, table, table_row, by_line, width);
  }
  if (m.double_values) return sparse_block<int32_t, double>(m, table, table_row, by_line, width);
  sparse_block<int32_t, float>(m, table, table_row, by_line, width);
}

}  // namespace dimfold::DIMFOLD_ISA
