// Checks the core without Python, for ThreadSanitizer.
#include <cstdio>
#include <stdexcept>
#include <thread>

#include "kernels/dispatch.h"
#include "linalg/affine.h"
#include "linalg/eigen.h"
#include "linalg/random.h"
#include "methods/pca/pca.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

using namespace dimfold;

namespace {

std::atomic<int> passed{0}, failed{0};

void expect(bool holds, const char* what) {
  ++(holds ? passed : failed);
  if (!holds) std::printf("FAILED on %s: %s\n", kernels().name, what);
}

void expect_close(const Matrix& actual, const Matrix& expected, double tolerance,
                  const char* what) {
  expect((actual - expected).cwiseAbs().maxCoeff() <= tolerance * expected.cwiseAbs().maxCoeff(),
         what);
}

Matrix noise(Index rows, Index cols, std::uint64_t seed) {
  Matrix x(rows, cols);
  fill_gaussian<double>(x, seed);
  return x;
}

void check_sampler() {
  const Matrix x = noise(7, 1031, 42);
  std::uint64_t hash = 0;
  for (const double value : x.reshaped())
    hash = Random(hash ^ Eigen::numext::bit_cast<std::uint64_t>(value)).bits();
  expect(hash == 0xb73032f3f512f9ba, "one seed gives the same bits everywhere");
}

void check_products() {
  for (const Index n : {1, 2, 7, 50, 131}) {
    const Matrix a = noise(2 * n + 1, 149, 1), b = noise(149, n, 2), expected = a.lazyProduct(b);
    expect_close(product(a, b), expected, 1e-14, "float64 product");
    expect_close(product(b.transpose(), a.transpose()), expected.transpose(), 1e-14,
                 "transposed product");
    const Dense<float> single = a.cast<float>();
    Dense<float> z(a.rows(), n);
    for (const bool half : {false, true}) {
      AffineMap(b.transpose(), {}, {}, {}, half).apply<float>(single, z);
      expect_close(z.cast<double>(), expected, half ? 2e-3 : 1e-5, "affine map");
    }
  }
}

void check_sparse() {
  const std::int32_t starts[] = {0, 2, 2, 3}, indices[] = {0, 3, 1};
  const float values[] = {1, 2, 3};
  const View x(Sparse{{starts, indices, values, false, false, 0, 3}, 0, 4, true});
  const Matrix dense = to_dense(x), right = noise(4, 11, 3), left = noise(3, 11, 4);
  expect_close(product(x, right), dense.lazyProduct(right), 1e-15, "gather");
  expect_close(product(x.transposed(), left), dense.transpose().lazyProduct(left), 1e-15,
               "scatter");
}

void check_pca() {
  const Index n = 1501, d = 139;
  Matrix x = noise(n, d, 5);
  for (Index j = 0; j < d; ++j) x.col(j) = (x.col(j) * 30 / std::sqrt(j + 1)).array().round() + 128;
  const Dense<std::uint8_t> bytes = x.cwiseMax(0).cwiseMin(255).cast<std::uint8_t>();
  x = bytes.cast<double>();
  const Matrix centred = x.rowwise() - x.colwise().mean(),
               scatter = centred.transpose().lazyProduct(centred);
  const Dense<float> single = x.cast<float>();
  const auto scatter_of = [&](const Moments& moments) {
    Matrix out(d, d);
    moments.covariance<double>(n - 1, out);
    return out;
  };
  expect_close(scatter_of(measure(x, nullptr, Detail::exact)), scatter, 1e-13, "float64 scatter");
  expect_close(scatter_of(measure(single, nullptr, Detail::rounded)), scatter, 1e-4,
               "int16 scatter");
  expect_close(
      scatter_of(measure(View(bytes.data(), Dtype::u8, n, d, d, 1), nullptr, Detail::exact)),
      scatter, 1e-13, "8-bit scatter");

  const Eigenpairs all = symmetric_eigen(scatter, d);
  expect_close(all.vectors.lazyProduct(scatter), all.values.asDiagonal() * all.vectors, 1e-13,
               "eigenpairs");
  for (const Solver solver : {Solver::automatic, Solver::power, Solver::krylov, Solver::full}) {
    PcaOptions options;
    options.count = 5, options.solver = solver, options.single = true;
    expect_close(fit_pca(single, nullptr, options).singular_values, all.values.head(5).cwiseSqrt(),
                 1e-5, name_of(solver));
  }
}

// Several callers at once, with nested loops and failing tasks.
void check_pool() {
  const auto caller = [] {
    const Call call(4);
    for (int round = 0; round < 200; ++round) {
      Index total = 0;
      const auto sum_of_eight = [](Index task, Index& sum) {
        std::atomic<Index> inner{0};
        parallel_for(8, team_size(8, 1e9), [&](Index, int) { inner += task; });
        sum = inner;
      };
      ordered_reduce<Index>(16, 1e9, sum_of_eight, [&](Index sum) { total = 2 * total + sum; });
      expect(total == 8 * 65519, "parts merge in order");
      std::vector<int> visits(round);
      parallel_ranges(round, 3, 1e9, [&](Index first, Index count) {
        for (Index i = first; i < first + count; ++i) ++visits[i];
      });
      expect(visits == std::vector<int>(round, 1), "shares cover each item once");
      try {
        parallel_for(16, 4, [](Index task, int) {
          if (task == 9) throw std::range_error("");
        });
        expect(false, "a task's exception reaches the caller");
      } catch (const std::range_error&) {
      }
    }
    check_products();
  };
  std::thread first(caller), second(caller);
  caller();
  first.join(), second.join();
}

}  // namespace

int main() {
  for (const Kernels* set : available_kernels()) {
    active_kernels = set;
    const Call call(3);
    check_sampler(), check_products(), check_sparse(), check_pca();
  }
  check_pool();
  std::printf("%d passed, %d failed\n", passed.load(), failed.load());
  return failed > 0;
}
