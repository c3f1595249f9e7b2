#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands/command.h"
#include "client/cli/options/output_flags.h"
#include "client/cli/options/run_flags.h"
#include "client/cli/options/vary_flags.h"
#include "client/cli/results/sweep/stream_sweep.h"

namespace malkus::cli {
namespace {

constexpr std::uint64_t kMostMaxima = 10'000;
// Enough to fill a chaotic band of a diagram.
constexpr std::uint64_t kDefaultMaxima = 200;

absl::Status ReadShard(const std::string& text, v1::RunSelection& selection) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, '/');
  std::uint64_t index = 0;
  std::uint64_t count = 0;
  const bool valid = parts.size() == 2 && absl::SimpleAtoi(parts[0], &index) &&
                     absl::SimpleAtoi(parts[1], &count) && index < count;
  selection.set_first(index);
  selection.set_stride(count);
  return Need(valid, "--shard", "I/N, with I from 0 to N - 1", text);
}

absl::Status AddStatistic(const std::string& name, v1::SweepRequest& request) {
  v1::Statistic statistic = v1::STATISTIC_UNSPECIFIED;
  v1::Statistic_Parse("STATISTIC_" + absl::AsciiStrToUpper(name), &statistic);
  request.add_statistics(statistic);
  if (statistic != v1::STATISTIC_UNSPECIFIED) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "--reduce takes final, mean, std, min, max, overshoot, rise, settling and lyapunov, not \"" +
      name + "\"");
}

absl::Status ReadPercentiles(const std::string& text, v1::SweepRequest& request) {
  request.clear_bands();
  for (const absl::string_view part : absl::StrSplit(text, ',')) {
    MALKUS_TRY(Need(absl::SimpleAtod(part, request.mutable_bands()->Add()), "--bands",
                    "percentiles such as 5,50,95, and then a file", text));
  }
  return absl::OkStatus();
}

// Whether a plot has a bifurcation diagram. A table's columns are not known here, so one of them
// may be all that varies.
bool VariesOnePath(const v1::SweepRequest& request, bool has_table) {
  const auto varies = [](const v1::Variation& each) {
    return each.values().values_size() + each.range().count() != 1;
  };
  return std::ranges::count_if(request.vary(), varies) + (has_table ? 1 : 0) <= 1;
}

absl::Status Sweep(Flags& flags, Session& session) {
  using Request = v1::SweepRequest;
  Request request;
  std::string plot_file, maxima_file, bands_file, trajectories, runs;
  google::protobuf::RepeatedPtrField<std::string> statistics;
  std::uint64_t kept_maxima = kDefaultMaxima;
  const auto needs_maxima = [&] {
    return !maxima_file.empty() ||
           (!plot_file.empty() && bands_file.empty() && VariesOnePath(request, !runs.empty()));
  };
  RunFlags run(flags, *request.mutable_model(), *request.mutable_options());
  OutputFlags out(flags, "write the table here", "write one JSON object in place of CSV");
  flags.Text(
      "--plot", "FILE.svg", plot_file,
      "also draw the bands, or else the results, with a bifurcation diagram if one path varies");
  flags.Pair(
      "--bands", "P1,P2 FILE", "also write these percentiles over the runs at each time, as CSV",
      [&](const std::string& text) { return ReadPercentiles(text, request); },
      [&](const std::string& text) {
        bands_file = text;
        return absl::OkStatus();
      });
  flags.Text("--maxima", "FILE", maxima_file, "also write each run's local maxima, as CSV");
  flags.Text("--trajectories", "DIR", trajectories,
             "also keep each run's rows, as DIR/run-INDEX.csv");
  flags.Group("Sweep options");
  DeclareVariations(flags, *request.mutable_vary());
  flags.Field("--draws", "N", request, &Request::set_draws,
              "runs for a SPEC of uniform:LOW:HIGH, loguniform:LOW:HIGH, normal:MEAN:STD or "
              "lognormal:MU:SIGMA");
  flags.Field("--seed", "S", request, &Request::set_seed,
              "of these draws and of the model's own; default 0");
  flags.Text("--runs", "FILE", runs,
             "a table with a row for each run, headed by paths, or PATH.init");
  flags.List("--reduce", "A,B", statistics,
             "of final, mean, std, min, max, overshoot, rise, settling, lyapunov; default final");
  flags.Field("--after", "T", request, &Request::set_after,
              "reduce only the rows from this time on");
  flags.Count(
      "--keep-maxima", "N", [&](std::uint64_t count) { kept_maxima = count; }, kMostMaxima,
      "the last of each run and column; default 200");
  flags.Each(
      "--shard", "I/N", "do only the runs whose index mod N is I",
      [&](const std::string& text) { return ReadShard(text, *request.mutable_selection()); });
  flags.NoEffect({"--keep-maxima"}, "without --maxima, or a --plot of one varied path",
                 [&] { return !needs_maxima(); });
  run.DeclareOptions(session);
  run.DeclareRows();
  run.DeclareFileLayout(&runs);
  MALKUS_TRY(session.Start());

  if (request.vary().empty() && runs.empty())
    return absl::InvalidArgumentError("nothing varies: give --vary, --vary-init or --runs");
  // The server then refuses it unless the model draws.
  if (flags.Given("--seed") && !flags.Given("--draws"))
    request.mutable_options()->set_seed(request.seed());
  if (flags.Given("--draws") && request.draws() == 0)
    return absl::InvalidArgumentError("--draws must be at least 1");
  if (runs == "-" && run.model() == "-")
    return absl::InvalidArgumentError(
        "the model and the runs cannot both come from standard input");
  if (!runs.empty()) {
    MALKUS_TRY_ASSIGN(*request.mutable_table()->mutable_content(),
                      runs == "-" ? ReadStandardInput() : ReadFile(runs));
    request.mutable_table()->set_name(runs == "-" ? "standard input" : runs);
    request.set_sheet(run.sheet());
  }
  for (const std::string& name : statistics) MALKUS_TRY(AddStatistic(name, request));
  request.set_trajectories(!trajectories.empty());
  if (!maxima_file.empty() && kept_maxima == 0)
    return absl::InvalidArgumentError("--maxima needs --keep-maxima of at least 1");
  if (needs_maxima()) request.set_maxima(kept_maxima);
  MALKUS_TRY(run.Read());
  if (absl::EndsWithIgnoreCase(out.path, ".npy"))
    return absl::InvalidArgumentError("a sweep's table holds text, so it is CSV or JSON, not .npy");
  MALKUS_TRY_ASSIGN(Output table, out.Open(Format::kCsv));
  MALKUS_TRY_ASSIGN(Output maxima, Output::OpenIfNamed(maxima_file, Format::kCsv));
  MALKUS_TRY_ASSIGN(Output bands, Output::OpenIfNamed(bands_file, Format::kCsv));
  MALKUS_TRY_ASSIGN(Output picture, Output::OpenIfNamed(plot_file, Format::kSvg));

  std::vector<std::unique_ptr<SweepSink>> sinks;
  if (!trajectories.empty()) sinks.push_back(NewTrajectorySink(trajectories));
  sinks.push_back(NewTableSink(table));
  if (maxima.wanted()) sinks.push_back(NewMaximaSink(maxima));
  if (bands.wanted()) sinks.push_back(NewBandsSink(bands, picture, request));
  if (picture.wanted() && !bands.wanted()) sinks.push_back(NewPlotSink(picture, request));
  // Rows on the terminal are their own sign of progress, and a bar would garble them.
  const absl::Status status = StreamSweep(session, request, sinks, !table.is_terminal());
  session.NoteIfUnfinished(table);
  session.NoteIfUnfinished(maxima);
  session.NoteIfUnfinished(bands);
  return status;
}

}  // namespace

extern const Command kSweep = {
    "sweep", "Runs a model for many values of its parameters, and writes a row for each run.",
    "malkus sweep waterwheel --vary k=0.06:0.14:5 --vary-init omega=-1,1 --reduce mean,std\n"
    "malkus sweep lorenz --vary rho=20:200:800 --record z --after 25 --plot lorenz.svg\n"
    "malkus sweep lorenz --vary-init x=normal:1:0.01 --draws 10000 --t-end 5 -o runs.csv",
    Sweep};

}  // namespace malkus::cli
