#include <filesystem>

#include "absl/strings/str_format.h"
#include "client/cli/commands/command.h"
#include "client/cli/results/demo_findings.h"
#include "client/cli/results/fit_text.h"
#include "client/cli/results/stream_run.h"
#include "malkus/dynamics_client.h"

namespace malkus::cli {
namespace {

constexpr double kDemoEnd = 5'000;

std::string ShortProduct(double size, const std::string& name) {
  const std::string number = CoefficientText(size);
  return name == "1" ? number : number == "1" ? name : number + "*" + name;
}

std::string EquationsBesidePublished(const v1::FitResult& fit) {
  const std::vector<TermPair> pairs = CompareWithPublished(fit);
  std::string text;
  for (const char* state : kDemoStates) {
    absl::StrAppendFormat(&text, "\n   fitted      %7s' = %s\n   published   %7s' = %s\n", state,
                          SumText(TermsOf(pairs, state, &TermPair::fitted), ShortProduct), state,
                          SumText(TermsOf(pairs, state, &TermPair::published), ShortProduct));
  }
  return text;
}

std::string FigureLines(const std::vector<FigurePair>& figures) {
  std::string text;
  for (const auto& [label, wheel, surrogate] : figures)
    absl::StrAppendFormat(&text, "   %-30s %11s %11s\n", label, wheel, surrogate);
  return text;
}

absl::Status RecordRun(Session& session, const v1::ModelSource& model, const auto& columns,
                       const std::string& file, client::Trajectory& trajectory) {
  v1::SimulateRequest request;
  *request.mutable_model() = model;
  v1::RunOptions& options = *request.mutable_options();
  options.set_t_end(kDemoEnd);
  options.set_dt(0.1);
  for (const char* path : columns) options.mutable_overrides()->add_record(path);
  MALKUS_TRY_ASSIGN(Output output, Output::Open(file, Format::kCsv));
  MALKUS_TRY_ASSIGN(trajectory.summary,
                    StreamRun(session, request, "   simulating", output, trajectory.Collector()));
  return absl::OkStatus();
}

absl::StatusOr<v1::LyapunovResponse> MeasureChaos(Session& session, const v1::ModelSource& model) {
  v1::LyapunovRequest request;
  *request.mutable_model() = model;
  request.mutable_options()->set_t_end(kDemoEnd);
  request.set_count(1);
  request.set_after(kDemoSettled);
  return client::DynamicsClient(session.connection()).Lyapunov(request);
}

absl::StatusOr<v1::FitResult> FitWheel(Session& session, const client::Trajectory& wheel) {
  v1::FitRequest request;
  v1::Dataset& data = *request.add_data();
  data.set_name("waterwheel.csv");
  const auto add_column = [&](const char* name) {
    v1::DataColumn& column = *data.mutable_columns()->add_columns();
    column.set_name(name);
    column.mutable_values()->Add(wheel.column(name).begin(), wheel.column(name).end());
  };
  add_column("t");
  for (const char* state : kDemoStates) add_column(state);
  request.mutable_options()->set_after(kDemoSettled);
  return client::IdentificationClient(session.connection()).Fit(request, ShowProgress("   "));
}

absl::Status Demo(Flags& flags, Session& session) {
  std::string folder = "malkus-demo";
  bool json = false;
  flags.Text("-o,--output", "DIR", folder, "for the files and the report; default malkus-demo");
  flags.Switch("--json", json, "print one JSON object in place of the story");
  MALKUS_TRY(session.Start());

  const auto path = [&](const char* name) -> std::string {
    return std::filesystem::path(folder) / name;
  };
  const auto say = [&](const std::string& text) {
    return json ? absl::OkStatus() : WriteResult("", Format::kText, Printable(text));
  };
  Findings findings;
  auto& [wheel, fit, surrogate, chaos_of_wheel, chaos_of_surrogate] = findings;
  v1::ModelSource model;
  MALKUS_TRY(MakeFolder(folder));
  MALKUS_TRY(say("1. Simulating a waterwheel with 20 buckets for 5,000 time units\n"));
  model.set_builtin("waterwheel");
  const std::array recorded = {"omega", "x_cm", "y_cm", "x_total", "y_total"};
  MALKUS_TRY(RecordRun(session, model, recorded, path("waterwheel.csv"), wheel));
  MALKUS_TRY_ASSIGN(chaos_of_wheel, MeasureChaos(session, model));

  MALKUS_TRY(
      say("2. Fitting equations to omega, x_total and y_total, and comparing with Collimator's\n"));
  MALKUS_TRY_ASSIGN(fit, FitWheel(session, wheel));
  MALKUS_TRY(WriteResult(path("surrogate.yaml"), Format::kYaml, fit.surrogate_yaml()));
  MALKUS_TRY(say(EquationsBesidePublished(fit) +
                 "\n   verdict on held-out data: " + VerdictWord(fit.validation()) + "\n\n"));

  MALKUS_TRY(say("3. Simulating those equations as a model of their own\n\n"));
  model.mutable_text()->mutable_file()->set_name(path("surrogate.yaml"));
  model.mutable_text()->mutable_file()->set_content(fit.surrogate_yaml());
  MALKUS_TRY(RecordRun(session, model, kDemoStates, path("surrogate.csv"), surrogate));
  MALKUS_TRY_ASSIGN(chaos_of_surrogate, MeasureChaos(session, model));
  MALKUS_TRY(say(FigureLines({{"", "wheel", "surrogate"}}) + FigureLines(CompareCosts(findings)) +
                 "\n" + FigureLines(CompareAttractors(findings))));

  MALKUS_TRY(WriteResult(path("report.html"), Format::kHtml, DemoReport(findings)));
  if (!json) return say("\n4. Open the report: " + path("report.html") + "\n");
  const Json summary = {{"fit", FitJson(fit)},
                        {"wheel", StatisticsJson(wheel.summary.statistics())},
                        {"surrogate", StatisticsJson(surrogate.summary.statistics())},
                        {"report", path("report.html")}};
  return WriteResult("", Format::kJson, JsonText(summary) + "\n");
}

}  // namespace

extern const Command kDemo = {
    "demo", "Simulates a chaotic waterwheel, learns a surrogate, and compares the two.",
    "malkus demo -o my-demo", Demo};

}  // namespace malkus::cli
