#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/prepare/samples.h"

namespace malkus::identify {

// The weak form of dx/dt = f (Messenger and Bortz, WSINDy), which never differentiates the data.
// Each window weights the steps by phi(s) = (1 - s^2)^6 and gives one equation,
//
//   sum_i phi_i (x[i+1] - x[i]) = sum_i phi_i (integral of f over step i),
//
// where the integral is that of the polynomial through the six nearest rows. This holds for uneven
// steps, and for windows that the end of a piece cuts off. Both sides are weighted sums of rows.
class WeakForm {
 public:
  struct Window {
    std::size_t first = 0;   // Neither this nor the end of the rows goes back from one to the next.
    std::size_t length = 0;  // In rows.
    std::size_t padded = 0;  // The weights go on this far, with at least three zeros.
    std::size_t weights = 0;
    Piece source;  // Its rows among the samples.
  };

  // It copies the pieces' rows, and numbers them anew. There are `density` centres in each of a
  // trajectory's half-widths. Of uneven rows it passes over those that crowd the one before: a
  // polynomial through both would magnify their noise. A row at which a held input changes is
  // copied twice, with the old input and with the new.
  WeakForm(const Samples& samples, std::span<const Piece> pieces,
           std::span<const std::size_t> half_widths, std::size_t density);

  std::size_t rows() const { return t_.size(); }
  const std::vector<double>& t() const { return t_; }
  const std::vector<std::vector<double>>& x() const { return x_; }
  // Each row's number among the samples.
  const std::vector<std::size_t>& sources() const { return sources_; }
  const std::vector<Window>& windows() const { return windows_; }
  // The most later windows that share a row with any one.
  std::size_t overlap() const { return overlap_; }
  std::size_t longest() const { return longest_; }  // Of the padded lengths.

  // The weights of the left side, of the right side, and of what the right side would lose with
  // polynomials through four rows: a generous measure of the error of integration.
  const double* change(const Window& w) const { return &weights_[w.weights]; }
  const double* integral(const Window& w) const { return change(w) + w.padded; }
  const double* doubt(const Window& w) const { return integral(w) + w.padded; }

 private:
  // For the rows copied last, which are those of the samples.
  void AddWindows(std::span<const std::size_t> sources, bool even, std::size_t half_width);

  std::size_t density_;
  std::vector<std::size_t> sources_;
  std::vector<double> t_;
  std::vector<std::vector<double>> x_;
  std::vector<Window> windows_;
  std::vector<double> weights_;  // The inner windows of a piece with even steps share theirs.
  std::size_t overlap_ = 0;
  std::size_t longest_ = 0;
};

}  // namespace malkus::identify
