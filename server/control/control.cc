#include "server/control/control.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "server/control/derivatives.h"
#include "server/control/equilibrium.h"
#include "server/control/law.h"
#include "server/control/regulator.h"
#include "server/control/spectrum.h"
#include "server/control/subject.h"
#include "server/control/weights.h"
#include "server/expr/text.h"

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

void AddEigenvalues(const Matrix& matrix,
                    google::protobuf::RepeatedPtrField<v1::Eigenvalue>& list) {
  for (const Complex value : Eigenvalues(matrix)) {
    v1::Eigenvalue& message = *list.Add();
    message.set_real(value.real() + 0.0);
    message.set_imaginary(value.imag() + 0.0);
  }
}

// Returns [A B].
absl::StatusOr<Matrix> LinearizeSubject(const Subject& subject, v1::Linearization& result) {
  Plant& plant = *subject.plant;
  const absl::StatusOr<Equilibrium> equilibrium = FindEquilibrium(plant, subject.named);
  if (!equilibrium.ok()) return equilibrium.status();
  const absl::StatusOr<Matrix> derivatives = DerivativesAt(plant, equilibrium->point);
  if (!derivatives.ok()) return derivatives.status();

  const Index n = plant.state_count();
  for (Index i = 0; i < equilibrium->point.size(); ++i) {
    *(i < n ? result.add_states() : result.add_inputs()) = plant.paths()[i];
    (i < n ? result.mutable_equilibrium() : result.mutable_input_values())
        ->Add(equilibrium->point[i] + 0.0);
  }
  *result.mutable_a() = ToMessage(derivatives->leftCols(n));
  *result.mutable_b() = ToMessage(derivatives->rightCols(result.inputs_size()));
  AddEigenvalues(derivatives->leftCols(n), *result.mutable_eigenvalues());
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
  return derivatives;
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
                                                const runtime::Limits& limits) {
  const absl::StatusOr<Subject> subject = ReadSubject(request, limits);
  if (!subject.ok()) return subject.status();
  v1::LinearizeResponse response;
  const absl::Status status =
      LinearizeSubject(*subject, *response.mutable_linearization()).status();
  if (!status.ok()) return status;
  return response;
}

absl::StatusOr<v1::DesignLqrResponse> DesignLqr(const v1::DesignLqrRequest& request,
                                                const runtime::Limits& limits) {
  if (request.inputs().empty())
    return absl::InvalidArgumentError("a regulator needs --inputs: the ports that it may move");
  const absl::StatusOr<Subject> subject = ReadSubject(LinearizationOf(request), limits);
  if (!subject.ok()) return subject.status();
  const std::span<const std::string> paths = subject->plant->paths();
  const Index n = subject->plant->state_count();
  absl::StatusOr<Matrix> q = StateWeights(request.q(), paths.first(n));
  if (!q.ok()) return q.status();
  absl::StatusOr<Matrix> r = InputWeights(request.r(), paths.subspan(n));
  if (!r.ok()) return r.status();

  v1::DesignLqrResponse response;
  v1::Linearization& linearization = *response.mutable_linearization();
  const absl::StatusOr<Matrix> derivatives = LinearizeSubject(*subject, linearization);
  if (!derivatives.ok()) return derivatives.status();
  if (absl::Status status = CheckBounds(request.clamp(), linearization); !status.ok())
    return status;
  const LqrProblem problem = {derivatives->leftCols(n),
                              derivatives->rightCols(linearization.inputs_size()), *std::move(q),
                              *std::move(r)};
  const absl::StatusOr<Regulator> regulator = DesignRegulator(problem, paths.first(n));
  if (!regulator.ok()) return regulator.status();
  if (regulator->error > kNotableError) {
    linearization.add_notes(absl::StrFormat(
        "the Riccati equation is ill-conditioned, so the gain is uncertain by %.0e of its size",
        regulator->error));
  }

  *response.mutable_gain() = ToMessage(regulator->gain);
  *response.mutable_riccati() = ToMessage(regulator->p);
  AddEigenvalues(problem.a - problem.b * regulator->gain,
                 *response.mutable_closed_loop_eigenvalues());
  *response.mutable_law() =
      WriteLaws(linearization, response.gain(), request.clamp(), subject->source_paths);
  if (!std::ranges::equal(paths, subject->source_paths))
    *response.mutable_surrogate_law() =
        WriteLaws(linearization, response.gain(), request.clamp(), paths);
  return response;
}

}  // namespace malkus::control
