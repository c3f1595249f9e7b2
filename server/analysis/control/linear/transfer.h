#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "server/analysis/control/algebra/spectrum.h"
#include "server/analysis/control/linear/state_space.h"

namespace malkus::control {

// A system with one input and one output, as a function of s. Its delays are exact, and a map is
// taken at z = exp(s period). Variables that nothing reads, or nothing changes, are left out.
class Transfer {
 public:
  explicit Transfer(const StateSpace& space);
  // They must have no period. Held values stand still.
  explicit Transfer(const LinearParts& parts);

  struct Value {
    Complex gain;
    Complex log_characteristic;  // Of the determinant whose roots are the modes. For a map it is
                                 // det(1 - A/z), to which a mode at z = 0 adds nothing.
  };
  Value At(Complex s) const;

  // The same system with its output fed to its input. Nothing if that loop has no solution.
  std::optional<Transfer> Closed() const;

  double period() const { return period_; }
  // The states' matrix with the delays taken as 0, and its modes in terms of s.
  Matrix Undelayed() const;
  std::vector<Complex> Modes() const;
  // The delay on the quickest path from the input to the output, and a bound on that of any.
  double LeastLag() const;
  double total_lag() const {
    return period_ > 0 ? period_ * static_cast<double>(states_) : lags_.sum();
  }
  const Vector& lags() const { return lags_; }
  // How many variables were left out. Each is an integrator.
  int unread() const { return unread_; }

 private:
  void DropUnread();

  // Its rows are the rates, the delays' signals and the output. Its columns are the states, the
  // delayed values and the input.
  Matrix matrix_;
  Index states_ = 0;
  int unread_ = 0;
  Vector lags_;
  double period_ = 0;
};

}  // namespace malkus::control
