#include <cmath>

#include "server/analysis/control/lqr.h"
#include "server/base/messages.h"
#include "server/engine/expr/text.h"

namespace malkus::control {
namespace {

using expr::Cat;

const v1::InputBounds& BoundsOf(const Bounds& bounds, int input) {
  return bounds.empty() ? v1::InputBounds::default_instance()
                        : bounds[bounds.size() == 1 ? 0 : input];
}

std::string Deviation(const std::string& state, double equilibrium) {
  if (equilibrium == 0) return state;
  return Cat("(", state, equilibrium > 0 ? " - " : " + ", std::abs(equilibrium), ")");
}

std::string Bounded(const std::string& law, const v1::InputBounds& bounds) {
  if (bounds.has_low() && bounds.has_high())
    return Cat("clamp(", law, ", ", bounds.low(), ", ", bounds.high(), ")");
  if (bounds.has_low()) return Cat("max(", law, ", ", bounds.low(), ")");
  return bounds.has_high() ? Cat("min(", law, ", ", bounds.high(), ")") : law;
}

}  // namespace

absl::Status CheckBounds(const Bounds& bounds, const v1::Linearization& linearization) {
  if (bounds.size() > 1 && bounds.size() != linearization.inputs_size()) {
    return absl::InvalidArgumentError(Cat(base::Mention("clamp"), " is given ", bounds.size(),
                                          " times for ",
                                          expr::Counted(linearization.inputs_size(), "input"),
                                          "; give it once for all, or once for each"));
  }
  for (int i = 0; i < linearization.inputs_size(); ++i) {
    const v1::InputBounds& each = BoundsOf(bounds, i);
    const double low = each.has_low() ? each.low() : -HUGE_VAL;
    const double high = each.has_high() ? each.high() : HUGE_VAL;
    if (!std::isfinite(each.low()) || !std::isfinite(each.high()) || !(low < high))
      return absl::InvalidArgumentError(base::Mention("clamp") +
                                        " needs finite numbers, with LOW below HIGH");
    const double value = linearization.input_values(i);
    if (value < low || value > high) {
      return absl::InvalidArgumentError(Cat(base::Mention("clamp"), " excludes ",
                                            linearization.inputs(i), " = ", value,
                                            ", which the equilibrium needs; the bounds are on the "
                                            "input itself, not on its change"));
    }
  }
  return absl::OkStatus();
}

Laws WriteLaws(const v1::Linearization& linearization, const v1::Matrix& gain, const Bounds& bounds,
               std::span<const std::string> names) {
  Laws laws;
  const int states = linearization.states_size();
  for (int i = 0; i < linearization.inputs_size(); ++i) {
    const double value = linearization.input_values(i);
    std::string sum = value == 0 ? "" : expr::NumberText(value);
    for (int j = 0; j < states; ++j) {
      const double k = gain.rows(i).values(j);
      if (k == 0) continue;
      sum += Cat(sum.empty() ? (k > 0 ? "-" : "") : (k > 0 ? " - " : " + "), std::abs(k), "*",
                 Deviation(names[j], linearization.equilibrium(j)));
    }
    v1::Definition& law = *laws.Add();
    law.set_name(names[states + i]);
    law.set_expression(Bounded(sum.empty() ? "0" : sum, BoundsOf(bounds, i)));
  }
  return laws;
}

}  // namespace malkus::control
