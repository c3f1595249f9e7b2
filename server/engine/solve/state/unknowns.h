#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/engine/codegen/kernels/program.h"
#include "server/engine/solve/state/jacobian_matrix.h"
#include "server/engine/solve/state/lu.h"

namespace malkus::solve {

// Keeps a point's unknowns z on the solution of F(z) = 0, where F are the residuals. J is ∂F/∂z.
class Unknowns {
 public:
  // Called before each evaluation of F. It may change the modes to those of the present z.
  using Prepare = absl::FunctionRef<void()>;

  Unknowns(const codegen::Program& program, double* point, double* work);

  // Follows F(z) = (1 - s) F(z0) from the present z0 to s = 1, by Newton's homotopy. That path
  // passes no fold, so it leads to the root that continues z0, or to none. If it fails, z stays.
  bool Settle(Prepare prepare = [] {});
  // For a first guess, from which any root will do. Each block is solved on its own, so that one's
  // trouble takes no other from its guess.
  bool Search(Prepare prepare);
  // Makes NaN of the blocks for which that found no root.
  void UndefineUnsolved();
  // For passing a point where J is singular, as q|q| = p has at 0: a root next to z, if there is
  // one.
  bool Leap(Prepare prepare);
  // Sets to zero the elements that are as near to it. Newton's method never quite gets there.
  void DropSmall();
  // By the last solution that was tried.
  bool is_solved() const { return is_solved_; }

  std::vector<double> Values() const;
  void Set(std::span<const double> values);

  // Factorises J at the point, for SolveOrder() and FollowDirection(), and updates the unknowns'
  // noise.
  void Linearise();
  // The parameters have changed, so even a constant J may have.
  void ForgetJacobian() { factorised_.clear(); }
  // In that row of the series table the residuals have been computed with z_k = 0. Since
  // F_k = J z_k + that, one linear solve gives z_k.
  void SolveOrder(double* row);
  // Sets the unknowns' part of the program's direction, to go with those of the time and the state.
  void FollowDirection();
  void ClearDirection();

  // The element that the last Newton step, or a singular J, left least determined.
  std::size_t LeastDetermined();
  bool IsSingular();
  // And on both sides of z too: the equations then say the same thing twice.
  bool IsSingularAround(Prepare prepare);

 private:
  struct Range {
    std::size_t begin;
    std::size_t end;

    bool Has(std::size_t i) const { return i >= begin && i < end; }
  };

  void Call(codegen::Kernel kernel) const { kernel(point_, work_, nullptr); }
  double& z(std::size_t i) const { return point_[places_.unknowns[i].value]; }
  double& noise(std::size_t i) const { return point_[places_.unknowns[i].noise]; }
  bool Evaluate(double share, Prepare prepare);
  bool Factorise(std::vector<bool> rests = {});
  bool FactoriseBesideRest();
  void ShrinkToNoise();
  void Solve(std::vector<double>& x);
  bool Newton(double share, int most_iterations, Prepare prepare);
  bool HasKeptToPath(double step);
  void SearchBlocks(std::span<const std::size_t> borders, Prepare prepare);
  std::vector<double> ResponseToNoise();

  const codegen::Program& program_;
  const codegen::AlgebraicPlaces& places_;
  double* point_;
  double* work_;
  std::size_t size_;
  JacobianMatrix jacobian_;
  std::unique_ptr<Lu> lu_;
  std::vector<double> factorised_;  // The entries that `lu_` has,
  std::vector<double> scaled_;      // and these with each row scaled by `row_scales_`.
  std::vector<double> row_scales_;
  std::vector<double> peaks_;  // The largest sizes of z so far.
  bool is_regular_ = false;
  std::vector<bool> rests_;  // Empty, or the elements that `lu_` leaves out for being at rest.
  bool is_solved_ = false;
  std::vector<std::size_t> borders_;  // Of the blocks.
  Range active_;                      // The elements that are solved for. The others stay.
  std::vector<Range> unsolved_;
  // Of one call of Settle().
  std::vector<double> start_;
  std::vector<double> start_residuals_;
  std::vector<double> scales_;     // The sizes against which moves are measured.
  std::vector<double> from_;       // The last point of the path,
  std::vector<double> predicted_;  // and Newton's first step from there.
  std::vector<double> x_;          // A right-hand side, and then the solution.
};

}  // namespace malkus::solve
