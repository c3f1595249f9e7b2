#include "server/engine/solve/run/driver.h"

#include <stdexcept>

#include "server/base/poll.h"

namespace malkus::solve {

bool Drive(Run& run, const base::Executor& executor, absl::FunctionRef<bool(const Rows&)> take) {
  using enum Run::Progress;
  Rows rows = Rows::Holding(kValuesInCache, run.column_count(), run.row_count());
  for (Run::Progress progress = kPaused; progress != kFinished; rows.Clear()) {
    base::Poll();
    if (progress == kNeedsCompilation) executor.Compile([&run] { run.Compile(); });
    progress = run.Advance(rows, Clock::now() + kSlice);
    if (!take(rows)) break;
    if (progress != kFailed) continue;
    if (run.failure().of_server) throw std::runtime_error(run.failure().cause);
    return false;
  }
  return true;
}

}  // namespace malkus::solve
