// Every value within the period is a linear form in a few symbols: the state at its start, the
// inputs, and the earlier values that delays reach back to. A symbol is made when it is first
// needed, and its own next value may need more.

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "absl/strings/str_format.h"
#include "server/analysis/control/algebra/product.h"
#include "server/analysis/control/linear/state_space.h"
#include "server/engine/expr/text.h"
#include "server/language/flatten/sampling.h"

namespace malkus::control {
namespace {

// Between these the rates are those of one linear system with constant inputs.
constexpr std::size_t kMostBreaks = 100'000;

// By Taylor's series, scaling and squaring. Products alone keep each structural zero exact, and
// working on exp(a) - 1 keeps the slow modes of a stiff system accurate.
Matrix Exponential(Matrix a) {
  constexpr int kTerms = 12;  // For a norm of 1/4, the rest is below ε.
  const double norm = a.cwiseAbs().rowwise().sum().maxCoeff();
  if (!std::isfinite(norm)) return Matrix::Constant(a.rows(), a.cols(), NAN);
  const int squarings = norm > 0 ? std::max(0, std::ilogb(norm) + 3) : 0;
  a *= std::ldexp(1.0, -squarings);
  Matrix excess = a / kTerms;
  for (int k = kTerms - 1; k >= 1; --k) excess = (a + Product(a, excess)) / k;
  for (int i = 0; i < squarings; ++i) excess = 2 * excess + Product(excess, excess);
  return excess + Matrix::Identity(a.rows(), a.cols());
}

class Unroller {
 public:
  // Within an instant.
  enum Phase : std::uint8_t { kBeforeEvents, kBeforeTicks, kAfterTicks };
  // A column of the parts, and a time or a lag.
  using Key = std::pair<Index, double>;
  using Form = std::map<int, double>;  // A coefficient for each symbol that it has.

  Unroller(const LinearParts& parts, std::size_t most)
      : parts_(parts), period_(parts.period), most_(most), terms_(parts.w), is_open_(parts.w) {
    times_ = {0, period_};
    for (const LinearParts::Instant& each : parts.instants) instants_[Snapped(each.time)] = each;
    instants_[period_] = parts.instants[0];
    for (Index i = 0; i < parts.x; ++i) NodeOf({i, 0});
    JoinDelays();
  }

  // In the order of time, which keeps the recursion shallow.
  void Run() {
    for (const double time : breaks_) {
      for (Index c = 0; c < parts_.x + parts_.w + parts_.h && ok(); ++c) {
        if (c < parts_.x || c >= parts_.x + parts_.w) Value(c, time, kAfterTicks);
      }
    }
  }

  const Form& Value(Index c, double time, Phase phase) {
    time = Snapped(time);
    if (c >= parts_.x + parts_.w) {
      const bool is_input = c >= parts_.x + parts_.w + parts_.h;
      const Index held = c - parts_.x - parts_.w;
      const double period = is_input ? period_ : parts_.periods[held];
      const double offset = is_input ? 0 : parts_.offsets[held];
      if (period == 0) return zero_;
      const bool has_ticked = phase >= (is_input ? kBeforeTicks : kAfterTicks);
      const double nudge = has_ticked ? tolerance() : -tolerance();
      time = Snapped(offset + period * std::floor((time - offset + nudge) / period));
      if (is_input || time < 0) return SymbolOf({c, time});
      phase = kAfterTicks;
    } else if (c < parts_.x) {
      if (time <= 0) return SymbolOf({c, time});
      const auto instant = instants_.find(time);
      const bool jumps = instant != instants_.end() && instant->second.jump >= 0;
      phase = jumps && phase != kBeforeEvents ? kBeforeTicks : kBeforeEvents;
    }
    const std::tuple key(c, time, phase);
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    base::Poll();
    return values_[key] = Computed(c, time, phase);
  }

  Form Combined(const Matrix& matrix, Index row, double time, Phase phase) {
    Form sum;
    for (Index c = 0; c < matrix.cols(); ++c) {
      if (matrix(row, c) != 0) Add(matrix(row, c), Value(c, time, phase), sum);
    }
    return sum;
  }

  // A symbol's value one period later.
  const Form& Next(int symbol) {
    const auto [c, time] = symbols_[symbol];
    return Value(c, time + period_, time == 0 ? kBeforeTicks : kAfterTicks);
  }

  const std::vector<Key>& symbols() const { return symbols_; }
  // A delayed value that lies in a continuous loop.
  std::optional<Index> looped() const { return looped_; }
  bool ok() const {
    return !looped_ && !is_too_large_ && std::max(symbols_.size(), nodes_.size()) <= most_ &&
           breaks_.size() <= kMostBreaks;
  }

 private:
  using Terms = std::map<Key, double>;  // Of columns other than w, each with a lag.

  double tolerance() const { return 1e-11 * period_; }

  // One number for all times that differ only by rounding.
  double Snapped(double time) {
    const auto near = times_.lower_bound(time - tolerance());
    return near != times_.end() && *near <= time + tolerance() ? *near : *times_.insert(time).first;
  }

  static void Add(double factor, const Form& form, Form& sum) {
    auto at = sum.begin();
    for (const auto& [symbol, coefficient] : form) {
      at = sum.try_emplace(at, symbol);
      (at++)->second += factor * coefficient;
    }
  }

  const Form& SymbolOf(Key key) {
    const auto [entry, is_new] = forms_of_symbols_.try_emplace(key);
    if (is_new) {
      entry->second[static_cast<int>(symbols_.size())] = 1;
      symbols_.push_back(key);
    }
    return entry->second;
  }

  Index NodeOf(Key key) {
    const auto [entry, is_new] = numbers_of_nodes_.try_emplace(key, std::ssize(nodes_));
    if (is_new) nodes_.push_back(key);
    return entry->second;
  }

  // A row of the parts, `lag` earlier.
  Terms Expanded(const Matrix& matrix, Index row, double lag) {
    Terms sum;
    for (Index c = 0; c < matrix.cols() && ok(); ++c) {
      if (matrix(row, c) == 0) continue;
      if (c < parts_.x || c >= parts_.x + parts_.w) {
        sum[{c, Snapped(lag)}] += matrix(row, c);
        continue;
      }
      for (const auto& [key, factor] : TermsOf(c - parts_.x)) {
        // No path without a loop passes a delay twice.
        if (lag + key.second > parts_.lags.sum() + 10 * tolerance()) looped_ = c;
        sum[{key.first, Snapped(lag + key.second)}] += matrix(row, c) * factor;
      }
      if (sum.size() > most_) is_too_large_ = true;
    }
    return sum;
  }

  const Terms& TermsOf(Index delayed) {
    if (is_open_[delayed]) looped_ = parts_.x + delayed;
    if (!terms_[delayed] && !is_open_[delayed]) {
      is_open_[delayed] = true;
      terms_[delayed] = Expanded(parts_.signals, delayed, parts_.lags[delayed]);
      is_open_[delayed] = false;
    }
    return terms_[delayed] ? *terms_[delayed] : no_terms_;
  }

  // Beside each variable runs a copy, shifted in time, of all that it reads through a delay.
  void JoinDelays() {
    std::vector<std::tuple<Index, Index, double>> entries;
    for (Index i = 0; i < std::ssize(nodes_) && ok(); ++i) {
      base::Poll();
      const auto [c, lag] = nodes_[i];
      if (c >= parts_.x) continue;
      for (const auto& [key, factor] : Expanded(parts_.rates, c, lag))
        entries.emplace_back(i, NodeOf(key), factor);
    }
    if (!ok()) return;
    joined_.setZero(std::ssize(nodes_), std::ssize(nodes_));
    for (const auto& [i, j, factor] : entries) joined_(i, j) = factor;
    std::set<double> lags = {0};
    for (const Key& node : nodes_) lags.insert(node.second);
    for (const double lag : lags) {
      for (const LinearParts::Instant& each : parts_.instants) {
        if (ok()) breaks_.insert(Snapped(std::fmod(each.time + lag, period_)));
      }
    }
    breaks_.erase(period_);
  }

  Form Computed(Index c, double time, Phase phase) {
    Form sum;
    if (!ok()) return sum;
    if (c >= parts_.x + parts_.w) {
      return Combined(parts_.updates.at(instants_.at(time).tick), c - parts_.x - parts_.w, time,
                      kBeforeTicks);
    }
    if (c >= parts_.x) {
      for (const auto& [key, factor] : TermsOf(c - parts_.x))
        Add(factor, Value(key.first, time - key.second, key.second > 0 ? kAfterTicks : phase), sum);
      return sum;
    }
    if (phase != kBeforeEvents)
      return Combined(parts_.updates[instants_.at(time).jump], c, time, kBeforeEvents);
    const double from = *std::prev(breaks_.lower_bound(time));
    const auto [flow, is_new] = flows_.try_emplace(Snapped(time - from));
    if (is_new) flow->second = Exponential(joined_ * flow->first).topRows(parts_.x);
    for (Index j = 0; j < joined_.cols(); ++j) {
      if (const double factor = flow->second(c, j); factor != 0)
        Add(factor, Value(nodes_[j].first, from - nodes_[j].second, kAfterTicks), sum);
    }
    return sum;
  }

  const LinearParts& parts_;
  double period_;
  std::size_t most_;
  std::optional<Index> looped_;
  bool is_too_large_ = false;
  std::set<double> times_, breaks_;
  std::map<double, LinearParts::Instant> instants_;
  std::vector<std::optional<Terms>> terms_;
  std::vector<bool> is_open_;
  std::vector<Key> nodes_;
  std::map<Key, Index> numbers_of_nodes_;
  Matrix joined_;                   // The rates of the nodes,
  std::map<double, Matrix> flows_;  // and their exponential over each length of time.
  std::vector<Key> symbols_;
  std::map<Key, Form> forms_of_symbols_;
  std::map<std::tuple<Index, double, Phase>, Form> values_;
  Form zero_;
  Terms no_terms_;
};

}  // namespace

std::string NameOfEarlier(const std::string& path, double age) {
  return absl::StrFormat("delay(%s, %.10g)", path, age);
}

absl::StatusOr<StateSpace> MapOf(const LinearParts& parts, const base::Limits& limits) {
  using Form = Unroller::Form;
  const Index first_input = parts.x + parts.w + parts.h;
  const std::string update = language::PathOfUpdate("");
  // The inputs and the held values take room as well.
  Unroller unroller(parts, 4 * static_cast<std::size_t>(limits.control_states));
  std::vector<int> states;
  std::map<int, Index> columns;  // Of the symbols that are states.
  const auto is_input = [&](int symbol) {
    const auto [c, time] = unroller.symbols()[symbol];
    return c >= first_input && time == 0;
  };
  const auto need = [&](const Form& form) {
    for (const auto& [symbol, coefficient] : form) {
      if (coefficient != 0 && !is_input(symbol) &&
          columns.try_emplace(symbol, std::ssize(states)).second)
        states.push_back(symbol);
    }
    return form;
  };
  for (Index c = 0; c < first_input; ++c) {
    if (c < parts.x || parts.paths[c].starts_with(update))
      need(unroller.Value(c, 0, Unroller::kBeforeTicks));
  }
  const Index own = std::ssize(states);
  unroller.Run();
  std::vector<Form> outputs;
  for (Index i = 0; i < parts.outputs.rows(); ++i)
    outputs.push_back(need(unroller.Combined(parts.outputs, i, 0, Unroller::kAfterTicks)));
  std::vector<Form> rows;
  while (rows.size() < states.size() && unroller.ok())
    rows.push_back(need(unroller.Next(states[rows.size()])));
  if (unroller.looped()) {
    return absl::InvalidArgumentError(
        expr::Cat(parts.paths[*unroller.looped()],
                  " lies in a continuous loop, which no map with finitely many states describes"));
  }
  if (!unroller.ok() || std::ssize(states) > limits.control_states) {
    return base::OverLimit("the number of states, with the earlier values that delays need,",
                           limits.control_states, "--max-control-states");
  }

  const Index n = std::ssize(states);
  const auto fill = [&](const std::vector<Form>& forms, Matrix& by_state, Matrix& by_input) {
    by_state.setZero(std::ssize(forms), n);
    by_input.setZero(std::ssize(forms), std::ssize(parts.paths) - first_input);
    for (Index i = 0; i < std::ssize(forms); ++i) {
      for (const auto& [symbol, coefficient] : forms[i]) {
        if (coefficient == 0) continue;
        (is_input(symbol) ? by_input(i, unroller.symbols()[symbol].first - first_input)
                          : by_state(i, columns.at(symbol))) = coefficient;
      }
    }
  };
  StateSpace map;
  map.period = parts.period;
  map.own = own;
  map.output_values = parts.output_values;
  fill(rows, map.a, map.b);
  fill(outputs, map.c, map.d);
  map.equilibrium.resize(n);
  for (Index i = 0; i < n; ++i) {
    const auto [c, time] = unroller.symbols()[states[i]];
    const std::string& path = parts.paths[c];
    map.equilibrium[i] = parts.values[c];
    map.states.push_back(i >= own      ? NameOfEarlier(path, -time)
                         : c < parts.x ? path
                                       : path.substr(update.size()));
  }
  return map;
}

}  // namespace malkus::control
