// Newton's method for eigenpairs that are nearly right.
#include "linalg/iterative.h"
#include "linalg/orthonormal.h"
#include "linalg/product.h"
#include "runtime/call.h"

namespace dimfold {
namespace {

constexpr int kMostRounds = 4, kMostSteps = 150;

// Conjugate gradients on t (value - A) = r, outside a basis that holds all larger pairs. It works
// on r / |r|, which keeps float32 in range.
class Correction {
 public:
  Correction(Index row, double value, const Eigen::RowVectorXd& residual, double bound)
      : row(row),
        value_(value),
        length_(residual.norm()),
        goal_(square(bound / length_)),
        residual_(residual / length_),
        direction_(residual_),
        sum_(Eigen::RowVectorXd::Zero(residual.size())) {}

  const Eigen::RowVectorXd& direction() const { return direction_; }
  auto result() const { return length_ * sum_; }

  // Takes the direction times A, and says whether another step is needed.
  bool step(Eigen::Ref<Eigen::RowVectorXd> image) {
    image = value_ * direction_ - image;
    const double curvature = direction_.dot(image), before = squares_;
    if (!(curvature > 0)) return false;
    residual_ -= before / curvature * image;
    sum_ += before / curvature * direction_;
    squares_ = residual_.squaredNorm();
    direction_ = residual_ + squares_ / before * direction_;
    return squares_ > goal_;
  }

  const Index row;

 private:
  double value_, length_, goal_, squares_ = 1;
  Eigen::RowVectorXd residual_, direction_, sum_;
};

// The corrections share their products, and each leaves when it is done.
void apply_corrections(const Operator& op, std::vector<Correction>& corrections, Matrix& vectors) {
  std::vector<Correction*> active;
  for (Correction& correction : corrections) active.push_back(&correction);
  for (int step = 0; step < kMostSteps && !active.empty(); ++step) {
    Matrix directions = allocate(active.size(), op.size);
    for (Index i = 0; i < directions.rows(); ++i) directions.row(i) = active[i]->direction();
    Matrix images = op(directions);
    project_out(vectors, images);
    Index kept = 0;
    for (Index i = 0; i < images.rows(); ++i) {
      if (active[i]->step(images.row(i))) active[kept++] = active[i];
    }
    active.resize(kept);
    Call::checkpoint();
  }
  for (const Correction& correction : corrections)
    vectors.row(correction.row) += correction.result();
  orthonormalize(vectors);
}

}  // namespace

bool polish_eigen(const Matrix& lower, Eigenpairs& pairs, Index count, const Accuracy& accuracy) {
  Matrix& vectors = pairs.vectors;
  const Index known = vectors.rows();
  const double beyond = pairs.values[std::min(known, pairs.values.size() - 1)];
  std::optional<Operator> rough;
  for (int round = 0;; ++round) {
    const Matrix images = dense_operator(lower)(vectors);
    const Eigenpairs ritz = symmetric_eigen(product(images, vectors.transpose()), known);
    const Vector values = pairs.values.head(known) = ritz.values;
    vectors = product(ritz.vectors, vectors);
    const Matrix residuals = product(ritz.vectors, images) - values.asDiagonal() * vectors;
    const Vector needed = needed_residuals(accuracy, values.head(count), values[0], beyond)
                              .cwiseMax(kDoubleNoise * values[0]);

    std::vector<Correction> corrections;
    double steps = 0;
    for (Index i = 0; i < known; ++i) {
      const double residual = residuals.row(i).norm(), bound = needed[std::min(i, count - 1)];
      // A further pair matters only if it is close enough to mix with the last.
      if (!(residual <= bound) && values[count - 1] - values[i] < 4 * residual) {
        corrections.emplace_back(i, values[i], residuals.row(i), 0.7 * bound);
        steps += std::log(residual / bound) / 2 * std::sqrt(values[i] / (values[i] - beyond));
      }
    }
    if (corrections.empty() || round == kMostRounds) return corrections.empty();
    // A correction needs only a few digits of its own. A float32 copy pays if it takes many steps.
    const bool resolved = 1e3 * kSingleNoise * values[0] < values[corrections.back().row] - beyond;
    if (!rough) rough = dense_operator(lower, resolved && steps > 35);
    apply_corrections(*rough, corrections, vectors);
  }
}

}  // namespace dimfold
