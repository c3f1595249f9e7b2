#include "server/engine/solve/state/lu.h"

#include <klu.h>

#include <Eigen/LU>
#include <new>

namespace malkus::solve {
namespace {

class DenseLu final : public Lu {
 public:
  explicit DenseLu(std::int64_t size) : factors_(size), y_(size) {}

  bool Factorise(double* entries) override {
    factors_.compute(Eigen::Map<Eigen::MatrixXd>(entries, y_.size(), y_.size()));
    return (factors_.matrixLU().diagonal().array().abs() > 0).all();
  }

  // By columns, and with none of the set-up that Eigen's triangular solver spends on small systems.
  void Solve(double* x) override {
    const Eigen::MatrixXd& lu = factors_.matrixLU();
    const Eigen::Index n = y_.size();
    for (Eigen::Index i = 0; i < n; ++i) y_[factors_.permutationP().indices()[i]] = x[i];
    for (Eigen::Index j = 0; j < n; ++j) {
      const double known = y_[j];
      for (Eigen::Index i = j + 1; i < n; ++i) y_[i] -= lu(i, j) * known;
    }
    for (Eigen::Index j = n - 1; j >= 0; --j) {
      const double known = x[j] = y_[j] / lu(j, j);
      for (Eigen::Index i = 0; i < j; ++i) y_[i] -= lu(i, j) * known;
    }
  }

 private:
  Eigen::PartialPivLU<Eigen::MatrixXd> factors_;
  Eigen::VectorXd y_;
};

class SparseLu final : public Lu {
 public:
  // KLU only reads the pattern, but does not declare it const.
  SparseLu(std::int64_t size, const codegen::JacobianPlan& pattern)
      : starts_(const_cast<std::int64_t*>(pattern.column_starts.data())),
        rows_(const_cast<std::int64_t*>(pattern.rows.data())) {
    klu_l_defaults(&common_);
    common_.scale = -1;  // Scaling is left to the caller, as it is for a dense matrix.
    symbolic_ = klu_l_analyze(size, starts_, rows_, &common_);
    if (symbolic_ == nullptr) throw std::bad_alloc();
  }
  SparseLu(const SparseLu&) = delete;
  ~SparseLu() override {
    klu_l_free_numeric(&numeric_, &common_);
    klu_l_free_symbolic(&symbolic_, &common_);
  }

  // The last pivots are used again, unless they would cost over two thirds of the digits.
  bool Factorise(double* entries) override {
    constexpr double kLeastPivotRatio = 4e-11;
    if (numeric_ != nullptr &&
        klu_l_refactor(starts_, rows_, entries, symbolic_, numeric_, &common_) &&
        klu_l_rcond(symbolic_, numeric_, &common_) && common_.rcond >= kLeastPivotRatio) {
      return true;
    }
    klu_l_free_numeric(&numeric_, &common_);
    numeric_ = klu_l_factor(starts_, rows_, entries, symbolic_, &common_);
    return numeric_ != nullptr;
  }

  void Solve(double* x) override { klu_l_solve(symbolic_, numeric_, symbolic_->n, 1, x, &common_); }

 private:
  std::int64_t* starts_;
  std::int64_t* rows_;
  klu_l_common common_{};
  klu_l_symbolic* symbolic_ = nullptr;
  klu_l_numeric* numeric_ = nullptr;
};

}  // namespace

std::unique_ptr<Lu> Lu::For(std::int64_t size, const codegen::JacobianPlan& pattern) {
  if (pattern.dense) return std::make_unique<DenseLu>(size);
  return std::make_unique<SparseLu>(size, pattern);
}

}  // namespace malkus::solve
