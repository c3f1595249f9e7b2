#pragma once

#include "client/cli/session/flags.h"
#include "malkus/v1/identification.pb.h"

namespace malkus::cli {

// --sample-time, --by and --sheet, which say how to read every data file. Each file's dataset is to
// start as a copy of `layout`.
inline void DeclareDataFlags(Flags& flags, v1::Dataset& layout) {
  flags.Field("--sample-time", "H", layout, &v1::Dataset::set_sample_time,
              "the time from row to row, for data with no column of time");
  flags.NoEffect({"--time"}, "with --sample-time", [&layout] { return layout.has_sample_time(); });
  flags.Text("--by", "COLUMN", *layout.mutable_by(), "splits a file into runs by this column");
  flags.Text("--sheet", "NAME", *layout.mutable_sheet(),
             "of a workbook; default: the only one with a table of numbers");
}

}  // namespace malkus::cli
