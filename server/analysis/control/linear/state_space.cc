#include "server/analysis/control/linear/state_space.h"

#include <cmath>
#include <numeric>

#include "server/analysis/control/algebra/product.h"
#include "server/analysis/control/equilibria/derivatives.h"
#include "server/base/messages.h"
#include "server/engine/expr/text.h"

namespace malkus::control {
namespace {

// Makes the map that of `count` periods.
void Repeat(StateSpace& map, double count) {
  const Index n = map.a.rows();
  const Index m = map.b.cols();
  Matrix square = Matrix::Identity(n + m, n + m);
  Matrix power = square;
  square.topRows(n) << map.a, map.b;
  for (; count >= 1; count = std::floor(count / 2)) {
    if (std::fmod(count, 2) == 1) power = Product(power, square);
    if (count >= 2) square = Product(square, square);
  }
  map.a = power.topLeftCorner(n, n);
  map.b = power.topRightCorner(n, m);
}

// Of a cycle of periodic events, from runs. The parts give its outputs.
absl::StatusOr<StateSpace> MapOfCycle(const Question& question, const Vector& state,
                                      const LinearParts& parts, std::optional<double> sample_time) {
  const Subject& subject = question.subject;
  const Index n = state.size();
  absl::StatusOr<Matrix> slopes = DerivativesAt(*subject.plant, subject.plant->PointOf(state), n);
  if (!slopes.ok()) return slopes.status();
  slopes->leftCols(n) += Matrix::Identity(n, n);
  const Index m = slopes->cols() - n;
  StateSpace map;
  map.period = subject.period.length;
  Matrix outputs = Matrix::Zero(parts.outputs.rows(), n + m);
  outputs.leftCols(parts.x) = parts.outputs.leftCols(parts.x);
  outputs.rightCols(m) = parts.outputs.rightCols(m);
  std::vector<Index> kept(parts.x);
  std::iota(kept.begin(), kept.end(), 0);
  std::vector<std::pair<Index, double>> earlier;
  for (Index h = 0, i = n - parts.h; h < parts.h; ++h, ++i) {
    const double period = parts.periods[h];
    const double age = period - std::fmod(parts.offsets[h], period);
    const bool ticks_at_once = age < 1e-9 * period || age > (1 - 1e-9) * period;
    const Vector reads = parts.outputs.col(parts.x + h);
    if (!ticks_at_once) {
      outputs.col(i) += reads;
    } else if (period > map.period / 1.5) {
      outputs += reads.lazyProduct(slopes->row(i));  // It holds until the period's end.
    } else if (!reads.isZero(0)) {
      return absl::InvalidArgumentError(
          expr::Cat("an output reads ", question.NameOf(i),
                    ", which ticks several times in a cycle of the periodic events"));
    }
    if (question.NameOf(i) != question.paths[i]) {
      kept.push_back(i);
    } else if (!slopes->col(i).isZero(0) || (!ticks_at_once && !reads.isZero(0))) {
      earlier.emplace_back(i, ticks_at_once ? period : age);
    }
  }
  map.own = std::ssize(kept);
  for (const Index i : kept) map.states.push_back(question.NameOf(i));
  for (const auto& [i, age] : earlier) {
    kept.push_back(i);
    map.states.push_back(NameOfEarlier(question.paths[i], age));
  }
  map.a = (*slopes)(kept, kept);
  map.b = (*slopes)(kept, Eigen::seqN(n, m));
  map.c = outputs(Eigen::all, kept);
  map.d = outputs.rightCols(m);
  map.equilibrium = state(kept);
  map.output_values = parts.output_values;
  if (!sample_time) return map;
  const absl::StatusOr<double> count = PeriodsIn(*sample_time, map.period);
  if (!count.ok()) return count.status();
  Repeat(map, *count);
  return map;
}

absl::StatusOr<StateSpace> Unchecked(const Question& question, const Vector& state,
                                     const PartsWanted& wanted, const base::Limits& limits) {
  const bool is_cycle = question.subject.period.length > 0;
  const absl::StatusOr<LinearParts> parts =
      PartsAt(question, state,
              is_cycle ? PartsWanted{.inputs = wanted.inputs, .only_outputs = true} : wanted);
  if (!parts.ok()) return parts.status();
  if (is_cycle) return MapOfCycle(question, state, *parts, wanted.sample_time);
  if (parts->period > 0) return MapOf(*parts, limits);
  const Index n = parts->x;
  const Index m = std::ssize(wanted.inputs);
  for (Index k = n; k < n + parts->w; ++k) {
    if (parts->signals.row(k - n).isZero(0) ||
        (parts->rates.col(k).isZero(0) && parts->outputs.col(k).isZero(0)))
      continue;
    return absl::InvalidArgumentError(expr::Cat("no finite matrices describe ", parts->paths[k],
                                                " in continuous time. `bode` takes it "
                                                "exactly, and so does ",
                                                base::Mention("sample_time"),
                                                " unless it lies in a continuous loop"));
  }
  if (n == 0)
    return absl::InvalidArgumentError(
        "the model has no variables, so there is nothing to linearise");
  return StateSpace{.a = parts->rates.leftCols(n),
                    .b = parts->rates.rightCols(m),
                    .c = parts->outputs.leftCols(n),
                    .d = parts->outputs.rightCols(m),
                    .states = {parts->paths.begin(), parts->paths.begin() + n},
                    .own = n,
                    .equilibrium = state.head(n),
                    .output_values = parts->output_values};
}

}  // namespace

absl::StatusOr<StateSpace> StateSpaceAt(const Question& question, const Vector& state,
                                        const PartsWanted& wanted, const base::Limits& limits) {
  absl::StatusOr<StateSpace> space = Unchecked(question, state, wanted, limits);
  if (!space.ok()) return space;
  if (wanted.sample_time) space->period = *wanted.sample_time;
  if (space->a.allFinite() && space->b.allFinite()) return space;
  return absl::FailedPreconditionError(
      expr::Cat("the map overflows: a mode grows too much in a period of ", space->period));
}

}  // namespace malkus::control
