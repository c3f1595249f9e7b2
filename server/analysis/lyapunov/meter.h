#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "server/analysis/lyapunov/frame.h"
#include "server/analysis/lyapunov/growth.h"
#include "server/analysis/lyapunov/subject.h"
#include "server/engine/solve/run/run.h"

namespace malkus::lyapunov {

// Measures the exponents of one run, by the method of Benettin and others (1980): the tangents are
// made orthonormal after each stretch, and the logarithms of their heights add up. It is advanced a
// slice at a time, as a solve::Run is, and the slicing changes no bit.
class Meter {
 public:
  using Progress = solve::Run::Progress;

  // The sums start at `after`, or else after a tenth of the run. Unless it `insists`, it gives up
  // the directions that a stiff model shrinks too fast to follow. The cache must outlive it.
  Meter(std::shared_ptr<const Subject> subject, solve::RunOptions options,
        std::optional<double> after, bool insists, codegen::Cache& cache);

  Progress Advance(solve::Clock::time_point deadline);
  // False if the compiler has failed, which failure() then explains. That says nothing of the
  // model.
  bool Compile();
  // After kFinished: there is more to do.
  void ExtendTo(double t_end);

  const solve::Failure& failure() const { return failure_; }
  const solve::Statistics& statistics() const { return statistics_; }
  std::int64_t stretches() const { return stretches_; }
  // At even times from `after` on. The directions that were given up are not among them.
  const std::vector<Growth>& marks() const { return marks_; }

 private:
  enum class Phase : std::uint8_t {
    kScouting,   // A trial finds the sizes of the coordinates, which fix the norm.
    kSettling,   // The run begins anew, and its tangents are zero.
    kAligning,   // The frame turns towards its directions. What is lost is replaced.
    kMeasuring,  // A stretch that strains the tangents too much is done again.
  };

  bool StartStretch();
  void TakeRows();
  void EndStretch(solve::Checkpoint end);
  void FixNorm(const solve::Checkpoint& end);
  // False if the stretch has to be done again.
  bool TakeFrame(const solve::Checkpoint& end);
  void GiveUp(std::size_t direction);
  void PutFrame(solve::Checkpoint& point);
  // Appends samples of the tangent's past, which count towards its length.
  void SamplePast(const solve::Checkpoint& point, Vector& vector) const;
  double ShortestStretch(bool is_coarse) const;

  const std::shared_ptr<const Subject> subject_;
  solve::RunOptions options_;
  codegen::Cache& cache_;
  const bool insists_;
  const double after_;
  const double first_span_;
  const double log_tolerance_;

  Phase phase_ = Phase::kScouting;
  std::deque<double> stops_;  // The times at which stretches must end.
  solve::Checkpoint point_;
  double t_;
  double length_ = 0;  // That the next stretch should have.
  std::unique_ptr<solve::Run> run_;
  std::optional<solve::Rows> rows_;

  std::vector<double> sizes_;  // Of each group of coordinates. The frame is in these units,
  double gain_ = 1;            // and the tangents are that many times as long.
  std::vector<Vector> frame_;
  std::vector<double> lags_;  // Of the taps.
  double past_factor_ = 0;    // What takes the tangent's histories in point_ to the frame's units.
  int vectors_made_ = 0;
  int strained_in_a_row_ = 0;
  std::vector<double> logarithms_;
  std::vector<Growth> marks_;

  solve::Failure failure_;
  solve::Statistics statistics_;
  std::int64_t stretches_ = 0;
};

}  // namespace malkus::lyapunov
