#include "server/analysis/control/control.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/analysis/control/algebra/spectrum.h"
#include "server/analysis/control/design/design.h"
#include "server/analysis/control/equilibria/settling.h"
#include "server/analysis/control/linear/frequency.h"
#include "server/analysis/control/operating_point.h"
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
  StateSpace space;
  OperatingPoint point;
  double decay = 0;
};

// A model that its delays deny any matrices still has a stability.
absl::Status WithStability(const absl::Status& refusal, const Question& question,
                           const Vector& state) {
  if (!absl::IsInvalidArgument(refusal) || question.subject.statics.delayed == 0) return refusal;
  const absl::StatusOr<LinearParts> parts = PartsAt(question, state, {});
  if (!parts.ok() || parts->period > 0) return refusal;
  return absl::InvalidArgumentError(
      absl::StrCat(refusal.message(), ". With its delays, the equilibrium is ",
                   IsStable(Transfer(*parts)) ? "stable" : "not stable"));
}

// The decay of a mode that is too slow to show beside the fastest, or in one short period.
double FaintDecay(const Question& question, const Vector& state, const StateSpace& space,
                  const base::Limits& limits) {
  if (question.subject.period.length > 0) return 0;
  // Holding the inputs changes no mode.
  if (question.sample_time && !question.subject.statics.is_hybrid()) {
    const absl::StatusOr<StateSpace> flow = StateSpaceAt(question, state, {}, limits);
    if (flow.ok() && flow->a.size() > 0) return DecayByBlocks(flow->a, flow->period);
  }
  return DecayByBlocks(space.a, space.period);
}

absl::StatusOr<Linear> Answer(Question& question, const base::Limits& limits, const Engine& engine,
                              bool is_design, v1::Linearization& result) {
  absl::StatusOr<OperatingPoint> point = ReportOperatingPoint(question, engine, is_design, result);
  if (!point.ok()) return point.status();
  absl::StatusOr<StateSpace> space =
      StateSpaceAt(question, point->state,
                   {.inputs = question.inputs, .sample_time = question.sample_time}, limits);
  if (!space.ok()) return WithStability(space.status(), question, point->state);
  if (space->states.empty())
    return absl::InvalidArgumentError(
        "the model has no variables, so there is nothing to linearise");

  result.mutable_states()->Add(space->states.begin(), space->states.end());
  for (const double value : space->equilibrium) result.add_equilibrium(value + 0.0);
  *result.mutable_a() = ToMessage(space->a);
  *result.mutable_b() = ToMessage(space->b);
  if (!question.outputs.empty()) {
    for (const engine::Named& output : question.outputs) result.add_outputs(output.name);
    for (const double value : space->output_values) result.add_output_values(value + 0.0);
    *result.mutable_c() = ToMessage(space->c);
    *result.mutable_d() = ToMessage(space->d);
  }
  if (space->period > 0) result.set_sample_time(space->period);
  if (question.subject.period.length > 0) {
    result.add_notes(
        expr::Cat("the model has periodic events, so this is its map over one period of ",
                  space->period, ", from just after the events"));
  } else if (!question.subject.statics.beats.empty()) {
    result.add_notes(
        absl::StrFormat("the model has clocks, so this is its map over one period of %.10g, from "
                        "just before the ticks",
                        space->period));
  }
  for (int j = 0; j < result.inputs_size(); ++j) {
    if (space->b.col(j).isZero(0))
      result.add_notes(result.inputs(j) + " has no effect on the rates at this equilibrium");
  }
  double decay = AddEigenvalues(space->a, space->period, *result.mutable_eigenvalues());
  if (decay == 0) decay = FaintDecay(question, point->state, *space, limits);
  return Linear{*std::move(space), *std::move(point), decay};
}

absl::StatusOr<bool> IsStableWithEvents(const Subject& subject, const Linear& linear,
                                        const Engine& engine) {
  if (linear.decay == 0) return false;
  return SurvivesEvents(subject, subject.system, engine, subject.plant->PointOf(linear.point.state),
                        linear.decay);
}

// A state that drifts and costs nothing is left to itself, with a gain of 0.
absl::StatusOr<Regulator> DesignBesideDrifts(const LqrProblem& problem,
                                             const v1::Linearization& linearization) {
  std::vector<Index> kept;
  std::vector<std::string> states;
  for (int i = 0; i < linearization.states_size(); ++i) {
    if (DriftOf(linearization, i) != 0 && problem.q(i, i) == 0) continue;
    kept.push_back(i);
    states.push_back(linearization.states(i));
  }
  if (kept.empty() || std::ssize(kept) == problem.a.rows()) {
    states.assign(linearization.states().begin(), linearization.states().end());
    return DesignRegulator(problem, states);
  }
  const absl::StatusOr<Regulator> part =
      DesignRegulator({problem.a(kept, kept), problem.b(kept, Eigen::all), problem.q(kept, kept),
                       problem.r, problem.is_sampled},
                      states);
  if (!part.ok()) return part;
  Regulator whole = {Matrix::Zero(problem.b.cols(), problem.a.cols()),
                     Matrix::Zero(problem.a.rows(), problem.a.cols()), part->error};
  whole.gain(Eigen::all, kept) = part->gain;
  whole.p(kept, kept) = part->p;
  return whole;
}

void NoteError(const Regulator& regulator, v1::Linearization& linearization) {
  if (regulator.error <= kNotableError) return;
  linearization.add_notes(absl::StrFormat(
      "the Riccati equation is ill-conditioned, so the gain is uncertain by %.0e of its size",
      regulator.error));
}

}  // namespace

absl::StatusOr<v1::LinearizeResponse> Linearize(const v1::LinearizeRequest& request,
                                                const base::Limits& limits, const Engine& engine) {
  absl::StatusOr<Question> question = ReadQuestion(request, limits, engine);
  if (!question.ok()) return question.status();
  v1::LinearizeResponse response;
  v1::Linearization& result = *response.mutable_linearization();
  const auto linear = Answer(*question, limits, engine, /*is_design=*/false, result);
  if (!linear.ok()) return linear.status();
  const absl::StatusOr<bool> stable = IsStableWithEvents(question->subject, *linear, engine);
  if (!stable.ok()) return stable.status();
  result.set_stable(*stable);
  if (!*stable && linear->decay > 0)
    result.add_notes("the modes decay, but events keep a run from settling here");
  return response;
}

absl::StatusOr<v1::DesignLqrResponse> DesignLqr(const v1::DesignLqrRequest& request,
                                                const base::Limits& limits, const Engine& engine) {
  if (request.inputs().empty() && request.free().empty())
    return absl::InvalidArgumentError("a regulator needs " + base::Mention("inputs") +
                                      ": the ports that it may move");
  absl::StatusOr<Question> question = ReadQuestion(CommonFieldsOf(request), limits, engine);
  if (!question.ok()) return question.status();
  v1::DesignLqrResponse response;
  v1::Linearization& linearization = *response.mutable_linearization();
  const auto linear = Answer(*question, limits, engine, /*is_design=*/true, linearization);
  if (!linear.ok()) return linear.status();
  const Subject& subject = question->subject;
  const StateSpace& space = linear->space;
  const std::vector<std::string> inputs(linearization.inputs().begin(),
                                        linearization.inputs().end());
  auto q = Weights(request.q(), request.q_by_name(), space.states, space.own,
                   {base::Mention("q"), "state", /*definite=*/false});
  if (!q.ok()) return q.status();
  auto r = Weights(request.r(), request.r_by_name(), inputs, std::ssize(inputs),
                   {base::Mention("r"), "input", /*definite=*/true});
  if (!r.ok()) return r.status();
  linearization.set_stable(IsStableWithEvents(subject, *linear, engine).value_or(false));
  if (absl::Status status = CheckBounds(request.clamp(), linearization); !status.ok())
    return status;
  const LqrProblem problem = {space.a, space.b, *std::move(q), *std::move(r), space.period > 0};
  const absl::StatusOr<Regulator> regulator = DesignBesideDrifts(problem, linearization);
  if (!regulator.ok()) return regulator.status();
  NoteError(*regulator, linearization);

  *response.mutable_gain() = ToMessage(regulator->gain);
  *response.mutable_riccati() = ToMessage(regulator->p);
  const double decay = AddEigenvalues(problem.a - problem.b * regulator->gain, space.period,
                                      *response.mutable_closed_loop_eigenvalues());
  if (space.period > 0) {
    linearization.add_notes(expr::Cat(
        "the law is to be computed ",
        subject.period.length > 0 ? "just after the events that end" : "at the start of",
        " each period, and held until the next; given to ", base::Mention("overrides.set"),
        ", it would act at all times, which is another loop"));
  } else if (decay > 0 && !subject.system.events.empty() && !subject.statics.is_hybrid() &&
             linearization.drifts().empty()) {
    const Vector point = subject.plant->PointOf(linear->point.state);
    const absl::StatusOr<bool> holds =
        SurvivesEvents(subject, ClosedLoop(subject, point, regulator->gain), engine, point, decay);
    if (!holds.ok()) return holds.status();
    if (!*holds)
      linearization.add_notes("even under the law, events keep a run from settling here");
  }
  *response.mutable_law() =
      WriteLaws(linearization, response.gain(), request.clamp(), question->sources);
  if (!question->sources.empty())
    *response.mutable_surrogate_law() =
        WriteLaws(linearization, response.gain(), request.clamp(), {});
  return response;
}

absl::StatusOr<v1::DesignKalmanResponse> DesignKalman(const v1::DesignKalmanRequest& request,
                                                      const base::Limits& limits,
                                                      const Engine& engine) {
  if (request.outputs().empty())
    return absl::InvalidArgumentError("an observer needs " + base::Mention("outputs") +
                                      ": the ports that are measured");
  absl::StatusOr<Question> question = ReadQuestion(CommonFieldsOf(request), limits, engine);
  if (!question.ok()) return question.status();
  v1::DesignKalmanResponse response;
  v1::Linearization& linearization = *response.mutable_linearization();
  const auto linear = Answer(*question, limits, engine, /*is_design=*/true, linearization);
  if (!linear.ok()) return linear.status();
  const StateSpace& space = linear->space;
  const std::vector<std::string> outputs(linearization.outputs().begin(),
                                         linearization.outputs().end());
  auto q =
      Weights(request.process_noise(), request.process_noise_by_name(), space.states, space.own,
              {base::Mention("process_noise"), "state", /*definite=*/false, /*unnamed=*/0});
  if (!q.ok()) return q.status();
  auto r =
      Weights(request.sensor_noise(), request.sensor_noise_by_name(), outputs, std::ssize(outputs),
              {base::Mention("sensor_noise"), "output", /*definite=*/true, /*unnamed=*/0});
  if (!r.ok()) return r.status();
  linearization.set_stable(IsStableWithEvents(question->subject, *linear, engine).value_or(false));
  // The filter's equation is the regulator's for the transposed system.
  const absl::StatusOr<Regulator> dual = DesignRegulator(
      {space.a.transpose(), space.c.transpose(), *std::move(q), *std::move(r), space.period > 0},
      space.states, /*is_dual=*/true);
  if (!dual.ok()) return dual.status();
  NoteError(*dual, linearization);
  const Matrix gain = dual->gain.transpose();
  *response.mutable_gain() = ToMessage(gain);
  *response.mutable_covariance() = ToMessage(dual->p);
  AddEigenvalues(space.a - gain * space.c, space.period, *response.mutable_observer_eigenvalues());
  response.set_observer(WriteObserver(linearization, response.gain()));
  return response;
}

}  // namespace malkus::control
