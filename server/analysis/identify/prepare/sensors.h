#pragma once

#include <span>
#include <vector>

#include "server/analysis/identify/prepare/samples.h"

namespace malkus::identify {

// Brings sensors that were read at different times to common rows. `columns` are the table's
// states, of which there are `states`, and then its inputs. A table with few gaps stays as it is.
//
// A slower sensor leaves cells empty, or repeats its reading. The rows that stay are those of the
// slowest state, since faster columns then keep their independent noise. If a faster column would
// lose detail there, its rows are taken, and the slower columns are interpolated.
//
// Returns, for each column, the white noise that is as strong as what interpolation spread over its
// rows. That is 0 unless it gained rows.
std::vector<double> AlignSensors(tables::Table& table, int time, std::span<const int> columns,
                                 int states, Remarks& remarks);

}  // namespace malkus::identify
