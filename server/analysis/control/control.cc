#include "server/analysis/control/control.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "server/analysis/control/algebra/spectrum.h"
#include "server/analysis/control/equilibria/derivatives.h"
#include "server/analysis/control/equilibria/equilibrium.h"
#include "server/analysis/control/equilibria/settling.h"
#include "server/analysis/control/equilibria/subject.h"
#include "server/analysis/control/lqr.h"
#include "server/base/messages.h"
#include "server/engine/expr/text.h"

namespace malkus::control {
namespace {

// A gain less certain than this gets a note.
constexpr double kNotableError = 1e-9;

v1::Matrix ToMessage(const Matrix& matrix) {
  v1::Matrix message;
  for (Index i = 0; i < matrix.rows(); ++i) {
    v1::Numbers& row = *message.add_rows();
    // The sum turns -0 into 0.
    for (Index j = 0; j < matrix.cols(); ++j) row.add_values(matrix(i, j) + 0.0);
  }
  return message;
}

// Lists the eigenvalues, the least stable first. Returns the rate at which that one's mode decays,
// or 0 if it does not by more than the eigenvalues' own error.
double AddEigenvalues(const Matrix& matrix, double period,
                      google::protobuf::RepeatedPtrField<v1::Eigenvalue>& list) {
  std::vector<Complex> values = Eigenvalues(matrix);
  const auto magnitude = [](Complex value) { return std::abs(value); };
  if (period > 0) std::ranges::stable_sort(values, std::greater(), magnitude);
  for (const Complex value : values) {
    v1::Eigenvalue& message = *list.Add();
    message.set_real(value.real() + 0.0);
    message.set_imaginary(value.imag() + 0.0);
  }
  const double largest = magnitude(std::ranges::max(values, {}, magnitude));
  if (period == 0) return values[0].real() < -1e-13 * largest ? -values[0].real() : 0;
  return largest < 1 - 1e-9 ? -std::log(std::max(largest, 0.5)) / period : 0;
}

struct Linear {
  Vector point;
  Matrix a, b;
  double decay = 0;
};

absl::StatusOr<Linear> LinearizeSubject(const Subject& subject, const Engine& engine,
                                        v1::Linearization& result) {
  Plant& plant = *subject.plant;
  const absl::StatusOr<Equilibrium> equilibrium = FindEquilibrium(subject, engine);
  if (!equilibrium.ok()) return equilibrium.status();
  const absl::StatusOr<Matrix> derivatives = DerivativesAt(plant, equilibrium->point);
  if (!derivatives.ok()) return derivatives.status();

  const Index n = plant.state_count();
  for (Index i = 0; i < equilibrium->point.size(); ++i) {
    *(i < n ? result.add_states() : result.add_inputs()) = plant.paths()[i];
    (i < n ? result.mutable_equilibrium() : result.mutable_input_values())
        ->Add(equilibrium->point[i] + 0.0);
  }
  Linear linear = {equilibrium->point, derivatives->leftCols(n),
                   derivatives->rightCols(result.inputs_size())};
  if (subject.period.length > 0) {
    result.set_sample_time(subject.period.length);
    linear.a += Matrix::Identity(n, n);
  }
  *result.mutable_a() = ToMessage(linear.a);
  *result.mutable_b() = ToMessage(linear.b);
  linear.decay = AddEigenvalues(linear.a, subject.period.length, *result.mutable_eigenvalues());
  result.mutable_notes()->Add(subject.notes.begin(), subject.notes.end());
  if (equilibrium->totals_kept > 0 && equilibrium->point != plant.start()) {
    result.add_notes(expr::Cat("the rates conserve ",
                               expr::Counted(equilibrium->totals_kept, "sum"),
                               " of the states, which the equilibrium keeps as in the guess"));
  }
  for (int j = 0; j < result.inputs_size(); ++j) {
    if (derivatives->col(n + j).isZero(0))
      result.add_notes(result.inputs(j) + " has no effect on the rates at this equilibrium");
  }
  return linear;
}

v1::LinearizeRequest LinearizationOf(const v1::DesignLqrRequest& request) {
  v1::LinearizeRequest part;
  *part.mutable_model() = request.model();
  *part.mutable_options() = request.options();
  *part.mutable_inputs() = request.inputs();
  *part.mutable_near() = request.near();
  return part;
}

}  // namespace

absl::StatusOr<v1::LinearizeResponse> Linearize(const v1::LinearizeRequest& request,
                                                const base::Limits& limits, const Engine& engine) {
  const absl::StatusOr<Subject> subject = ReadSubject(request, limits, engine);
  if (!subject.ok()) return subject.status();
  v1::LinearizeResponse response;
  v1::Linearization& result = *response.mutable_linearization();
  const absl::StatusOr<Linear> linear = LinearizeSubject(*subject, engine, result);
  if (!linear.ok()) return linear.status();
  if (linear->decay == 0) return response;
  const absl::StatusOr<bool> stable =
      SurvivesEvents(*subject, subject->system, engine, linear->point, linear->decay);
  if (!stable.ok()) return stable.status();
  result.set_stable(*stable);
  if (!*stable) result.add_notes("the modes decay, but events keep a run from settling here");
  return response;
}

absl::StatusOr<v1::DesignLqrResponse> DesignLqr(const v1::DesignLqrRequest& request,
                                                const base::Limits& limits, const Engine& engine) {
  if (request.inputs().empty())
    return absl::InvalidArgumentError("a regulator needs " + base::Mention("inputs") +
                                      ": the ports that it may move");
  const absl::StatusOr<Subject> subject = ReadSubject(LinearizationOf(request), limits, engine);
  if (!subject.ok()) return subject.status();
  const std::span<const std::string> paths = subject->plant->paths();
  const Index n = subject->plant->state_count();
  auto q = Weights(request.q(), paths.first(n), {base::Mention("q"), "state", /*definite=*/false});
  if (!q.ok()) return q.status();
  auto r = Weights(request.r(), paths.subspan(n), {base::Mention("r"), "input", /*definite=*/true});
  if (!r.ok()) return r.status();

  v1::DesignLqrResponse response;
  v1::Linearization& linearization = *response.mutable_linearization();
  const absl::StatusOr<Linear> linear = LinearizeSubject(*subject, engine, linearization);
  if (!linear.ok()) return linear.status();
  linearization.set_stable(linear->decay > 0 && SurvivesEvents(*subject, subject->system, engine,
                                                               linear->point, linear->decay)
                                                    .value_or(false));
  if (absl::Status status = CheckBounds(request.clamp(), linearization); !status.ok())
    return status;
  const double period = subject->period.length;
  const LqrProblem problem = {linear->a, linear->b, *std::move(q), *std::move(r), period > 0};
  const absl::StatusOr<Regulator> regulator = DesignRegulator(problem, paths.first(n));
  if (!regulator.ok()) return regulator.status();
  if (regulator->error > kNotableError) {
    linearization.add_notes(absl::StrFormat(
        "the Riccati equation is ill-conditioned, so the gain is uncertain by %.0e of its size",
        regulator->error));
  }

  *response.mutable_gain() = ToMessage(regulator->gain);
  *response.mutable_riccati() = ToMessage(regulator->p);
  const double decay = AddEigenvalues(problem.a - problem.b * regulator->gain, period,
                                      *response.mutable_closed_loop_eigenvalues());
  if (period > 0) {
    linearization.add_notes(
        "the law is to be computed just after the events that end each period, and held until the "
        "next; given to " +
        base::Mention("overrides.set") + ", it would act at all times, which is another loop");
  } else if (decay > 0 && !subject->system.events.empty()) {
    const absl::StatusOr<bool> holds =
        SurvivesEvents(*subject, ClosedLoop(*subject, linear->point, regulator->gain), engine,
                       linear->point, decay);
    if (!holds.ok()) return holds.status();
    if (!*holds)
      linearization.add_notes("even under the law, events keep a run from settling here");
  }
  *response.mutable_law() =
      WriteLaws(linearization, response.gain(), request.clamp(), subject->source_paths);
  if (!std::ranges::equal(paths, subject->source_paths))
    *response.mutable_surrogate_law() =
        WriteLaws(linearization, response.gain(), request.clamp(), paths);
  return response;
}

}  // namespace malkus::control
