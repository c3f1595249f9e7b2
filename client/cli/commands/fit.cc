#include "client/cli/commands/command.h"
#include "client/cli/options/data_flags.h"
#include "client/cli/options/fit_flags.h"
#include "client/cli/results/fit_text.h"

namespace malkus::cli {
namespace {

absl::Status Fit(Flags& flags, Session& session) {
  std::vector<std::string> files;
  v1::ColumnRoles columns;
  v1::FitOptions options;
  client::FitFileOptions more;
  flags.Arguments("DATA", files,
                  "CSV, .xlsx or .npy files, one for each trajectory; - for standard input");
  FitFlags fit(flags, options);
  flags.Group("Fit options");
  flags.List("--states", "A,B", *columns.mutable_states(),
             "columns, or NAME=COLUMN; default: all but time and inputs");
  flags.List("--inputs", "U,V", *columns.mutable_inputs(),
             "columns that enter the terms and get no equation");
  flags.Text("--time", "NAME", *columns.mutable_time(),
             "the column of time; default: by its name, else the first");
  DeclareDataFlags(flags, more.layout);
  flags.Each("--test", "FILE", "also score the result on this record, which the fit does not see",
             [&](const std::string& file) {
               more.test.push_back(file);
               return absl::OkStatus();
             });
  fit.DeclareOptions();
  flags.NoEffect({"--seed"}, "without --ensemble", [&] { return options.ensemble() == 0; });
  MALKUS_TRY(session.Start());

  for (const std::string& file : files) NoteInput(file);
  for (const std::string& file : more.test) NoteInput(file);
  MALKUS_TRY(fit.Open());
  const client::IdentificationClient client(session.connection());
  MALKUS_TRY_ASSIGN(const v1::FitResult result,
                    client.FitFiles(files, columns, options, ShowProgress(), more));
  const std::string name = files[0].substr(files[0].rfind('/') + 1);
  return fit.Deliver(result,
                     (name == "-" ? "the data" : name) + (files.size() > 1 ? " and others" : ""));
}

}  // namespace

extern const Command kFit = {
    "fit", "Learns equations from data, and says how far to trust them.",
    "malkus fit data.csv -o surrogate.yaml --report report.html\n"
    "malkus fit run1.csv run2.csv --inputs u --degree 3 --terms 'sin(x)' --ensemble 100\n"
    "malkus fit data.csv --threshold 0.1 --json",
    Fit};

}  // namespace malkus::cli
