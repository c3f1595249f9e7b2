#include "client/cli/results/linear_text.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/io/text.h"

namespace malkus::cli {
namespace {

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

std::string MatrixText(const char* title, const v1::Matrix& matrix,
                       const Repeated<std::string>& rows, const Repeated<std::string>& columns) {
  if (rows.empty() || columns.empty()) return "";
  Cells cells = {{""}};
  cells[0].insert(cells[0].end(), columns.begin(), columns.end());
  for (int i = 0; i < rows.size(); ++i) {
    cells.push_back({rows[i]});
    for (const double value : matrix.rows(i).values()) cells.back().push_back(SixDigits(value));
  }
  return absl::StrCat("\n", title, "\n", AlignedText(cells, "l", "  "));
}

std::string EigenvalueText(const std::string& title, const Repeated<v1::Eigenvalue>& values) {
  std::string text = absl::StrCat("\n", title, "\n");
  for (const v1::Eigenvalue& value : values) {
    if (value.imaginary() < 0) continue;
    absl::StrAppend(&text, "  ", SixDigits(value.real()),
                    value.imaginary() > 0 ? " ± " + SixDigits(value.imaginary()) + "i" : "", "\n");
  }
  return text;
}

std::string StabilityTitle(const v1::Linearization& linearization) {
  const auto& values = linearization.eigenvalues();
  double largest = 0;
  for (const v1::Eigenvalue& value : values)
    largest = std::max(largest, std::hypot(value.real(), value.imaginary()));
  const bool is_map = linearization.has_sample_time();
  const double growth = is_map ? largest - 1 : values[0].real();
  const bool is_marginal = std::abs(growth) <= (is_map ? 1e-9 : 1e-13 * largest);
  return absl::StrCat(
      "eigenvalues",
      is_map ? " of the map over a period of " + SixDigits(linearization.sample_time()) : "", ": ",
      linearization.stable() ? "stable"
      : is_marginal          ? "marginal"
      : growth > 0           ? "unstable"
                             : "upset by events");
}

// A law holds no quote, so a shell passes it on as it is. A sampled one is not for --set.
std::string LawText(const char* title, const Repeated<v1::Definition>& laws, bool is_sampled) {
  std::string text = absl::StrCat("\n", title, is_sampled ? ", held over each period\n" : "\n");
  for (const v1::Definition& law : laws) {
    text += is_sampled ? absl::StrCat("  ", law.name(), " = ", law.expression(), "\n")
                       : absl::StrCat("  --set '", law.name(), "=", law.expression(), "'\n");
  }
  return text;
}

Json MatrixJson(const v1::Matrix& matrix) {
  Json json = Json::array();
  for (const v1::Numbers& row : matrix.rows()) json.push_back(row.values());
  return json;
}

Json EigenvalueJson(const Repeated<v1::Eigenvalue>& values) {
  Json json = Json::array();
  for (const v1::Eigenvalue& value : values) json.push_back({value.real(), value.imaginary()});
  return json;
}

Json NamedValuesJson(const Repeated<std::string>& names,
                     const google::protobuf::RepeatedField<double>& values) {
  Json json = Json::object();
  for (int i = 0; i < names.size(); ++i) json[names[i]] = values[i];
  return json;
}

Json LawJson(const Repeated<v1::Definition>& laws) {
  Json json = Json::object();
  for (const v1::Definition& law : laws) json[law.name()] = law.expression();
  return json;
}

std::string LinearizationText(const v1::Linearization& linearization) {
  const Repeated<std::string>& states = linearization.states();
  const Repeated<std::string>& inputs = linearization.inputs();
  Cells point;
  for (int i = 0; i < states.size(); ++i)
    point.push_back({states[i], SixDigits(linearization.equilibrium(i))});
  for (int i = 0; i < inputs.size(); ++i)
    point.push_back({inputs[i], SixDigits(linearization.input_values(i))});
  for (const v1::Definition& each : linearization.free_values())
    point.push_back({each.name(), SixDigits(each.number())});
  const Repeated<std::string>& outputs = linearization.outputs();
  for (int i = 0; i < outputs.size(); ++i) {
    if (std::ranges::count(states, outputs[i]) + std::ranges::count(inputs, outputs[i]) == 0)
      point.push_back({outputs[i], SixDigits(linearization.output_values(i))});
  }
  return absl::StrCat("equilibrium\n", AlignedText(point, "l", "  "),
                      MatrixText("A", linearization.a(), states, states),
                      MatrixText("B", linearization.b(), states, inputs),
                      MatrixText("C", linearization.c(), outputs, states),
                      MatrixText("D", linearization.d(), outputs, inputs),
                      EigenvalueText(StabilityTitle(linearization), linearization.eigenvalues()));
}

Json OperatingPointJson(const v1::Linearization& linearization) {
  Json members = {
      {"states", linearization.states()},
      {"inputs", linearization.inputs()},
      {"equilibrium", NamedValuesJson(linearization.states(), linearization.equilibrium())},
      {"input_values", NamedValuesJson(linearization.inputs(), linearization.input_values())},
      {"stable", linearization.stable()},
      {"notes", linearization.notes()}};
  for (const v1::Definition& each : linearization.free_values())
    members["input_values"][each.name()] = each.number();
  for (const v1::Definition& each : linearization.drifts())
    members["drifts"][each.name()] = each.number();
  if (linearization.has_sample_time()) members["sample_time"] = linearization.sample_time();
  return members;
}

Json LinearizationJson(const v1::Linearization& linearization) {
  Json members = OperatingPointJson(linearization);
  members["a"] = MatrixJson(linearization.a());
  members["b"] = MatrixJson(linearization.b());
  members["eigenvalues"] = EigenvalueJson(linearization.eigenvalues());
  if (linearization.outputs().empty()) return members;
  members["outputs"] = linearization.outputs();
  members["output_values"] =
      NamedValuesJson(linearization.outputs(), linearization.output_values());
  members["c"] = MatrixJson(linearization.c());
  members["d"] = MatrixJson(linearization.d());
  return members;
}

}  // namespace

std::string ResultText(const v1::LinearizeResponse& response) {
  return LinearizationText(response.linearization());
}

Json ResultJson(const v1::LinearizeResponse& response) {
  return LinearizationJson(response.linearization());
}

std::string ResultText(const v1::DesignLqrResponse& regulator) {
  const v1::Linearization& linearization = regulator.linearization();
  const bool is_sampled = linearization.has_sample_time();
  return absl::StrCat(
      LinearizationText(linearization),
      MatrixText("gain", regulator.gain(), linearization.inputs(), linearization.states()),
      EigenvalueText("eigenvalues of the closed loop", regulator.closed_loop_eigenvalues()),
      regulator.surrogate_law().empty()
          ? LawText("law", regulator.law(), is_sampled)
          : LawText("law, in the surrogate's names", regulator.surrogate_law(), is_sampled) +
                LawText("law, for the full model", regulator.law(), is_sampled));
}

Json ResultJson(const v1::DesignLqrResponse& regulator) {
  Json members = LinearizationJson(regulator.linearization());
  members["gain"] = MatrixJson(regulator.gain());
  members["law"] = LawJson(regulator.law());
  members["closed_loop_eigenvalues"] = EigenvalueJson(regulator.closed_loop_eigenvalues());
  members["riccati"] = MatrixJson(regulator.riccati());
  if (!regulator.surrogate_law().empty())
    members["surrogate_law"] = LawJson(regulator.surrogate_law());
  return members;
}

std::string ResultText(const v1::DesignKalmanResponse& observer) {
  const v1::Linearization& linearization = observer.linearization();
  return absl::StrCat(
      LinearizationText(linearization),
      MatrixText("gain", observer.gain(), linearization.states(), linearization.outputs()),
      EigenvalueText("eigenvalues of the observer", observer.observer_eigenvalues()));
}

Json ResultJson(const v1::DesignKalmanResponse& observer) {
  Json members = LinearizationJson(observer.linearization());
  members["gain"] = MatrixJson(observer.gain());
  members["covariance"] = MatrixJson(observer.covariance());
  members["observer_eigenvalues"] = EigenvalueJson(observer.observer_eigenvalues());
  return members;
}

std::string BodeCsv(const v1::BodeResponse& response) {
  std::string text = "omega,magnitude,phase\n";
  for (int i = 0; i < response.omega_size(); ++i) {
    absl::StrAppend(&text, NumberText(response.omega(i)), ",", NumberText(response.magnitude(i)),
                    ",", NumberText(response.phase(i)), "\n");
  }
  return text;
}

Json BodeJson(const v1::BodeResponse& response, bool has_margins) {
  Json members = OperatingPointJson(response.linearization());
  members["omega"] = response.omega();
  members["magnitude"] = response.magnitude();
  members["phase"] = response.phase();
  if (!has_margins) return members;
  const auto add = [&](const char* key, bool exists, double value) {
    members[key] = exists ? Json(value) : Json();
  };
  add("gain_margin_db", response.has_gain_margin_db(), response.gain_margin_db());
  add("gain_margin_omega", response.has_gain_margin_db(), response.gain_margin_omega());
  add("phase_margin_degrees", response.has_phase_margin_degrees(), response.phase_margin_degrees());
  add("phase_margin_omega", response.has_phase_margin_degrees(), response.phase_margin_omega());
  return members;
}

std::string GainMarginText(const v1::BodeResponse& response) {
  if (!response.has_gain_margin_db()) return "no gain margin";
  return absl::StrFormat("gain margin: %.4g dB at omega = %.4g", response.gain_margin_db(),
                         response.gain_margin_omega());
}

std::string PhaseMarginText(const v1::BodeResponse& response) {
  if (!response.has_phase_margin_degrees()) return "no phase margin";
  return absl::StrFormat("phase margin: %.4g° at omega = %.4g", response.phase_margin_degrees(),
                         response.phase_margin_omega());
}

}  // namespace malkus::cli
