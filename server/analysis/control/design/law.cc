#include <cmath>

#include "server/analysis/control/design/design.h"
#include "server/base/messages.h"
#include "server/engine/expr/text.h"

namespace malkus::control {
namespace {

using expr::Cat;

const v1::InputBounds& BoundsOf(const Bounds& bounds, int input) {
  return bounds.empty() ? v1::InputBounds::default_instance()
                        : bounds[bounds.size() == 1 ? 0 : input];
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

std::string Deviation(const Term& term) {
  const auto less = [](double x, const char* unit) {
    return x == 0 ? "" : Cat(x > 0 ? " - " : " + ", std::abs(x), unit);
  };
  const std::string rest = less(term.origin, "") + less(term.drift, "*t");
  return rest.empty() ? term.name : Cat("(", term.name, rest, ")");
}

void AppendTerms(double sign, const v1::Numbers& factors, std::span<const Term> terms,
                 std::string& sum) {
  for (int j = 0; j < factors.values_size(); ++j) {
    const double k = sign * factors.values(j);
    if (k == 0) continue;
    sum += Cat(sum.empty() ? (k < 0 ? "-" : "") : (k < 0 ? " - " : " + "), std::abs(k), "*",
               Deviation(terms[j]));
  }
}

double DriftOf(const v1::Linearization& linearization, int state) {
  for (const v1::Definition& each : linearization.drifts()) {
    if (each.name() == linearization.states(state)) return each.number();
  }
  return 0;
}

Laws WriteLaws(const v1::Linearization& linearization, const v1::Matrix& gain, const Bounds& bounds,
               const std::map<std::string, std::string>& sources) {
  const auto name = [&](const std::string& path) {
    return sources.contains(path) ? sources.at(path) : path;
  };
  std::vector<Term> states;
  for (int j = 0; j < linearization.states_size(); ++j) {
    states.push_back(
        {name(linearization.states(j)), linearization.equilibrium(j), DriftOf(linearization, j)});
  }
  Laws laws;
  const auto add = [&](const std::string& path, const std::string& expression) {
    v1::Definition& law = *laws.Add();
    law.set_name(name(path));
    law.set_expression(expression);
  };
  for (int i = 0; i < linearization.inputs_size(); ++i) {
    const double value = linearization.input_values(i);
    std::string sum = value == 0 ? "" : expr::NumberText(value);
    AppendTerms(-1, gain.rows(i), states, sum);
    add(linearization.inputs(i), Bounded(sum.empty() ? "0" : sum, BoundsOf(bounds, i)));
  }
  for (const v1::Definition& each : linearization.free_values())
    add(each.name(), expr::NumberText(each.number()));
  return laws;
}

}  // namespace malkus::control
