#include <cmath>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/command.h"
#include "client/cli/demo/findings.h"
#include "client/cli/files.h"
#include "client/cli/fitting/fit_text.h"
#include "client/cli/json.h"
#include "client/cli/statistics.h"
#include "client/cli/stream_run.h"
#include "client/cli/terminal.h"
#include "client/cli/text.h"
#include "malkus/identification_client.h"

namespace malkus::cli {
namespace {

std::string EquationLine(const std::vector<TermPair>& pairs, const std::string& state,
                         std::optional<double> TermPair::* coefficient) {
  std::string sum;
  for (const TermPair& pair : pairs) {
    if (pair.state != state || !(pair.*coefficient)) continue;
    const double value = *(pair.*coefficient);
    const char* sign = sum.empty() ? (value < 0 ? "-" : "") : (value < 0 ? " - " : " + ");
    const std::string size = CoefficientText(std::abs(value));
    absl::StrAppend(&sum, sign,
                    pair.term == "1" ? size
                    : size == "1"    ? pair.term
                                     : size + "*" + pair.term);
  }
  return sum.empty() ? "0" : sum;
}

std::string EquationsBesidePublished(const v1::FitResult& fit) {
  const std::vector<TermPair> pairs = CompareWithPublished(fit);
  std::string text;
  for (const char* state : kDemoStates) {
    absl::StrAppendFormat(&text, "\n   fitted      %7s' = %s\n   published   %7s' = %s\n", state,
                          EquationLine(pairs, state, &TermPair::fitted), state,
                          EquationLine(pairs, state, &TermPair::published));
  }
  return text;
}

std::string FigureLines(const std::vector<FigurePair>& figures) {
  std::string text;
  for (const FigurePair& figure : figures) {
    absl::StrAppendFormat(&text, "   %-30s %11s %11s\n", figure.label, figure.wheel,
                          figure.surrogate);
  }
  return text;
}

class DemoCommand final : public Command {
 public:
  Help help() const override {
    return {"demo", "Simulates a chaotic waterwheel, learns a surrogate, and compares the two.",
            "malkus demo -o my-demo"};
  }

  void Declare(Flags& flags) override {
    flags.Text("-o,--output", "DIR", folder_, "for the files and the report; default malkus-demo");
    flags.Switch("--json", json_, "print one JSON object in place of the story");
  }

  absl::Status Run(Session& session) override {
    MALKUS_TRY(MakeFolder(folder_));
    MALKUS_TRY(Say("1. Simulating a waterwheel with 20 buckets for 5,000 time units\n"));
    MALKUS_TRY(SimulateWheel(session));

    MALKUS_TRY(Say(
        "2. Fitting equations to omega, x_total and y_total, and comparing with Collimator's\n"));
    MALKUS_TRY(FitSurrogate(session));
    MALKUS_TRY(Say(EquationsBesidePublished(findings_.fit) + "\n"));
    MALKUS_TRY(Say(absl::StrCat(
        "   verdict on held-out data: ", VerdictWord(findings_.fit.validation()), "\n\n")));

    MALKUS_TRY(Say("3. Simulating those equations as a model of their own\n\n"));
    MALKUS_TRY(SimulateSurrogate(session));
    MALKUS_TRY(Say(FigureLines({{"", "wheel", "surrogate"}}) +
                   FigureLines(CompareCosts(findings_)) + "\n" +
                   FigureLines(CompareAttractors(findings_))));

    MALKUS_TRY(WriteResult(InFolder("report.html"), Format::kHtml, DemoReport(findings_)));
    MALKUS_TRY(Say("\n4. Open the report: " + InFolder("report.html") + "\n"));
    return json_ ? WriteResult("", Format::kJson, JsonText(Summary()) + "\n") : absl::OkStatus();
  }

 private:
  static constexpr double kEnd = 5'000;
  static constexpr double kSpacing = 0.1;

  std::string InFolder(const char* name) const { return std::filesystem::path(folder_) / name; }

  absl::Status Say(const std::string& text) const {
    return json_ ? absl::OkStatus() : WriteResult("", Format::kText, Printable(text));
  }

  Json Summary() const {
    return {{"fit", FitJson(findings_.fit)},
            {"wheel", StatisticsJson(findings_.wheel.summary.statistics())},
            {"surrogate", StatisticsJson(findings_.surrogate.summary.statistics())},
            {"report", InFolder("report.html")}};
  }

  absl::Status Simulate(Session& session, v1::SimulateRequest request, const char* file,
                        client::Trajectory& trajectory) const {
    request.mutable_options()->set_t_end(kEnd);
    request.mutable_options()->set_dt(kSpacing);
    absl::StatusOr<Output> output = Output::Open(InFolder(file), Format::kCsv);
    if (!output.ok()) return output.status();
    absl::StatusOr<v1::RunSummary> summary = StreamRun(
        session, request, "   simulating", *NewCsvWriter(*output), *output, trajectory.Collector());
    if (summary.ok()) trajectory.summary = *summary;
    return summary.status();
  }

  absl::Status SimulateWheel(Session& session) {
    v1::SimulateRequest request;
    request.mutable_model()->set_builtin("waterwheel");
    for (const char* path : {"omega", "x_cm", "y_cm", "x_total", "y_total"}) {
      request.mutable_options()->mutable_overrides()->add_record(path);
    }
    return Simulate(session, request, "waterwheel.csv", findings_.wheel);
  }

  absl::Status FitSurrogate(Session& session) {
    v1::FitRequest request;
    v1::Dataset& data = *request.add_data();
    data.set_name("waterwheel.csv");
    const auto add_column = [&](const char* name) {
      v1::DataColumn& column = *data.mutable_columns()->add_columns();
      const std::span<const double> values = findings_.wheel.column(name);
      column.set_name(name);
      column.mutable_values()->Add(values.begin(), values.end());
    };
    add_column("t");
    for (const char* state : kDemoStates) add_column(state);
    request.mutable_options()->set_after(kDemoSettled);

    ProgressBar bar;
    absl::StatusOr<v1::FitResult> fit =
        client::IdentificationClient(session.connection)
            .Fit(request, [&](const v1::FitProgress& progress) {
              bar.Update("   " + progress.stage(), progress.fraction());
            });
    if (!fit.ok()) return fit.status();
    findings_.fit = *std::move(fit);
    return WriteResult(InFolder("surrogate.yaml"), Format::kYaml, findings_.fit.surrogate_yaml());
  }

  absl::Status SimulateSurrogate(Session& session) {
    v1::SimulateRequest request;
    v1::File& file = *request.mutable_model()->mutable_text()->mutable_file();
    file.set_name(InFolder("surrogate.yaml"));
    file.set_content(findings_.fit.surrogate_yaml());
    for (const char* state : kDemoStates) {
      request.mutable_options()->mutable_overrides()->add_record(state);
    }
    return Simulate(session, request, "surrogate.csv", findings_.surrogate);
  }

  std::string folder_ = "malkus-demo";
  bool json_ = false;
  Findings findings_;
};

}  // namespace

std::unique_ptr<Command> NewDemoCommand() { return std::make_unique<DemoCommand>(); }

}  // namespace malkus::cli
