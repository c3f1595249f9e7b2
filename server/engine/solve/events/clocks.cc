#include "server/engine/solve/events/clocks.h"

#include <algorithm>
#include <cmath>

namespace malkus::solve {

Clocks::Clocks(const Problem& problem, const Point& point, bool continues)
    : point_(point), t_start_(problem.grid().t_start) {
  const engine::System& system = problem.system();
  std::vector<expr::NodeId> roots;
  for (const engine::Clock& clock : system.clocks)
    roots.insert(roots.end(), {clock.period, clock.offset});
  expr::Evaluator values(system.graph, roots);
  values.Evaluate(problem.Constants());
  const double now = point.elapsed();
  for (std::size_t c = 0; c < system.clocks.size(); ++c) {
    for (int i = 0; i < point.layout().ticks[c].count(); ++i) {
      Beat beat{point.data() + point.layout().ticks[c].offset + i,
                values[system.clocks[c].period][i], values[system.clocks[c].offset][i]};
      const double largest = problem.grid().span + beat.spacing + beat.offset;
      const auto with_start =
          DecimalScale({beat.spacing, beat.offset, t_start_}, largest + std::abs(t_start_));
      if (const auto scale =
              with_start ? with_start : DecimalScale({beat.spacing, beat.offset}, largest)) {
        beat = {beat.flag, std::rint(beat.spacing * *scale), std::rint(beat.offset * *scale),
                *scale};
        if (with_start) beat.start = std::rint(t_start_ * *scale);
      }
      beat.MoveTo(std::max(0.0, std::floor((now * beat.scale - beat.offset) / beat.spacing) - 1));
      while (continues ? beat.time <= now + SameInstant(now) : beat.time < now - SameInstant(now))
        beat.MoveTo(beat.count + 1);
      next_ = std::min(next_, beat.time);
      beats_.push_back(beat);
    }
  }
}

void Clocks::Mark() {
  const double now = point_.elapsed();
  double& t = point_.data()[point_.layout().tick_time];
  t = t_start_ + now;
  for (const Beat& beat : beats_) {
    *beat.flag = beat.time <= now + SameInstant(now) ? 1 : 0;
    if (*beat.flag != 0 && beat.start)
      t = (*beat.start + beat.offset + beat.count * beat.spacing) / beat.scale;
  }
}

std::optional<Fault> Clocks::Update(Workspace& workspace) {
  const codegen::Program& program = workspace.program();
  workspace.Call(program.kernels.tick);
  const std::vector<codegen::Block>& held = point_.layout().held;
  for (int h = 0; h < std::ssize(held); ++h) {
    const double* const next = workspace.At(program.next_held[h]);
    for (int i = 0; i < held[h].count(); ++i) {
      if (!std::isfinite(next[i])) return Fault{Fault::Kind::kBadSample, h, i};
    }
  }
  for (std::size_t h = 0; const codegen::Block& each : held) {
    const double* const next = workspace.At(program.next_held[h++]);
    for (int i = 0; i < each.count(); ++i) point_.data()[each.offset + i] = next[i];
  }
  return std::nullopt;
}

void Clocks::Pass() {
  next_ = kInfinity;
  for (Beat& beat : beats_) {
    if (*beat.flag != 0) beat.MoveTo(beat.count + 1);
    next_ = std::min(next_, beat.time);
  }
}

}  // namespace malkus::solve
