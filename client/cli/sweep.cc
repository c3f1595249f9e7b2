#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/cli/command.h"
#include "client/cli/files.h"
#include "client/cli/run_flags.h"
#include "client/cli/sweeping/stream_sweep.h"
#include "client/cli/sweeping/vary_flags.h"

namespace malkus::cli {
namespace {

absl::Status ReadShard(const std::string& text, v1::RunSelection& selection) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, '/');
  std::uint64_t index = 0;
  std::uint64_t count = 0;
  if (parts.size() != 2 || !absl::SimpleAtoi(parts[0], &index) ||
      !absl::SimpleAtoi(parts[1], &count) || index >= count) {
    return absl::InvalidArgumentError("--shard needs I/N, with I from 0 to N - 1, not \"" + text +
                                      "\"");
  }
  selection.set_first(index);
  selection.set_stride(count);
  return absl::OkStatus();
}

class SweepCommand final : public Command {
 public:
  Help help() const override {
    return {
        "sweep", "Runs a model for many values of its parameters, and writes a row for each run.",
        "malkus sweep waterwheel --vary k=0.06:0.14:5 --vary-init omega=-1,1 --reduce mean,std\n"
        "malkus sweep lorenz --vary rho=20:200:800 --record z --after 25 --plot lorenz.svg\n"
        "malkus sweep lorenz --vary-init x=normal:1:0.01 --draws 10000 --t-end 5 -o runs.csv"};
  }

  void Declare(Flags& flags) override {
    run_.DeclareModel(flags);
    flags.Text("-o,--output", "FILE", output_, "write the table here");
    flags.Switch("--json", json_, "write one JSON object in place of CSV");
    flags.Text("--plot", "FILE.svg", plot_,
               "also draw the results; for one varied path, with a bifurcation diagram");
    flags.Text("--maxima", "FILE", maxima_, "also write each run's local maxima, as CSV");
    flags.Text("--trajectories", "DIR", trajectories_,
               "also keep each run's rows, as DIR/run-INDEX.csv");
    flags.Group("Sweep options");
    vary_.Declare(flags);
    flags.Count("--draws", "N", draws_, UINT64_MAX,
                "runs for a SPEC of uniform:LOW:HIGH, loguniform:LOW:HIGH or normal:MEAN:STD");
    flags.Count("--seed", "S", seed_, UINT64_MAX, "of the draws; default 0");
    flags.Text("--runs", "FILE", table_,
               "CSV with a row for each run, headed by paths, or PATH.init");
    flags.List("--reduce", "A,B", statistics_, "of final, mean, std, min, max; default final");
    flags.Number("--after", "T", after_, "reduce only the rows from this time on");
    flags.Count("--keep-maxima", "N", kept_maxima_, kMostMaxima,
                "the last of each run and column; default 200");
    flags.Text("--shard", "I/N", shard_, "do only the runs whose index mod N is I");
    flags.NoEffect({"--seed"}, [this] { return !draws_; }, "without --draws");
    flags.NoEffect(
        {"--keep-maxima"}, [this] { return !NeedsMaxima(); },
        "without --maxima, or a --plot of one varied path");
    run_.Declare(flags);
  }

  absl::Status Run(Session& session) override {
    v1::SweepRequest request;
    MALKUS_TRY(FillRuns(request));
    MALKUS_TRY(FillReduction(request));
    MALKUS_TRY(run_.Read(*request.mutable_model(), *request.mutable_options()));
    if (absl::EndsWithIgnoreCase(output_, ".npy")) {
      return absl::InvalidArgumentError(
          "a sweep's table holds text, so it is CSV or JSON, not .npy");
    }
    Output table, maxima, picture;
    MALKUS_TRY_ASSIGN(table, Output::Open(output_, json_ ? Format::kJson : Format::kCsv));
    MALKUS_TRY_ASSIGN(maxima, Output::OpenIfNamed(maxima_, Format::kCsv));
    MALKUS_TRY_ASSIGN(picture, Output::OpenIfNamed(plot_, Format::kSvg));

    std::vector<std::unique_ptr<SweepSink>> sinks;
    if (!trajectories_.empty()) sinks.push_back(NewTrajectorySink(trajectories_));
    sinks.push_back(NewTableSink(table, json_));
    if (maxima.wanted()) sinks.push_back(NewMaximaSink(maxima));
    if (picture.wanted()) sinks.push_back(NewPlotSink(picture, request));
    v1::SweepSummary summary;
    // Rows on the terminal are their own sign of progress, and a bar would garble them.
    const absl::Status status =
        StreamSweep(session.connection, request, sinks, !table.is_terminal(), summary);
    for (const Output* output : {&table, &maxima}) {
      if (!output->partial_path().empty())
        session.last_lines.push_back("the rows so far are in " + output->partial_path());
    }
    if (summary.has_statistics()) run_.Report(summary.statistics(), session);
    return status;
  }

 private:
  static constexpr std::uint64_t kMostMaxima = 10'000;
  // Enough to fill a chaotic band of a diagram.
  static constexpr std::uint64_t kDefaultMaxima = 200;

  absl::Status FillRuns(v1::SweepRequest& request) const {
    MALKUS_TRY(vary_.Fill(*request.mutable_vary()));
    if (request.vary().empty() && table_.empty()) {
      return absl::InvalidArgumentError("nothing varies: give --vary, --vary-init or --runs");
    }
    if (draws_ == 0U) return absl::InvalidArgumentError("--draws must be at least 1");
    request.set_draws(draws_.value_or(0));
    request.set_seed(seed_.value_or(0));
    if (!shard_.empty()) MALKUS_TRY(ReadShard(shard_, *request.mutable_selection()));
    if (table_.empty()) return absl::OkStatus();
    if (table_ == "-" && run_.model() == "-")
      return absl::InvalidArgumentError(
          "the model and the runs cannot both come from standard input");
    MALKUS_TRY_ASSIGN(*request.mutable_table()->mutable_content(),
                      table_ == "-" ? ReadStandardInput() : ReadFile(table_));
    request.mutable_table()->set_name(table_ == "-" ? "standard input" : table_);
    return absl::OkStatus();
  }

  absl::Status FillReduction(v1::SweepRequest& request) const {
    for (const std::string& name : statistics_) {
      v1::Statistic statistic = v1::STATISTIC_UNSPECIFIED;
      v1::Statistic_Parse("STATISTIC_" + absl::AsciiStrToUpper(name), &statistic);
      if (statistic == v1::STATISTIC_UNSPECIFIED) {
        return absl::InvalidArgumentError("--reduce takes final, mean, std, min and max, not \"" +
                                          name + "\"");
      }
      request.add_statistics(statistic);
    }
    if (after_) request.set_after(*after_);
    request.set_trajectories(!trajectories_.empty());
    if (!maxima_.empty() && kept_maxima_ == 0U)
      return absl::InvalidArgumentError("--maxima needs --keep-maxima of at least 1");
    if (NeedsMaxima()) request.set_maxima(kept_maxima_.value_or(kDefaultMaxima));
    return absl::OkStatus();
  }

  // For their table, or for a bifurcation diagram.
  bool NeedsMaxima() const {
    google::protobuf::RepeatedPtrField<v1::Variation> vary;
    vary_.Fill(vary).IgnoreError();  // FillRuns() reports it.
    const auto varies = [](const v1::Variation& each) {
      return each.values().values_size() + each.range().count() != 1;
    };
    // A table's columns are not known here, so one of them may be all that varies.
    const auto paths = std::ranges::count_if(vary, varies) + (table_.empty() ? 0 : 1);
    return !maxima_.empty() || (!plot_.empty() && paths <= 1);
  }

  std::string output_;
  std::string plot_;
  std::string maxima_;
  std::string trajectories_;
  std::string table_;
  std::string shard_;
  std::vector<std::string> statistics_;
  std::optional<double> after_;
  std::optional<std::uint64_t> draws_;
  std::optional<std::uint64_t> seed_;
  std::optional<std::uint64_t> kept_maxima_;
  bool json_ = false;
  VaryFlags vary_;
  RunFlags run_;
};

}  // namespace

std::unique_ptr<Command> NewSweepCommand() { return std::make_unique<SweepCommand>(); }

}  // namespace malkus::cli
