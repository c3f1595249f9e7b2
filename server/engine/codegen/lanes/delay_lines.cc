#include "server/engine/codegen/lanes/delay_lines.h"

namespace malkus::codegen::lanes {
namespace {

// A controller's delay is seldom more than a few of its periods, and each place takes two
// registers.
constexpr int kPlacesInQueue = 8;

}  // namespace

DelayLines::DelayLines(Context& context) : c_(context) {
  for (std::size_t d = 0; d < c_.system.delays.size(); ++d) {
    const PointLayout::Delay& at = c_.system.point.delays[d];
    places_.insert(places_.end(), {at.coefficients[0], at.is_early});
    for (int i = 0; i < expr::ElementCount(at.size); ++i) {
      lines_.push_back(
          {d, i, c_.InPoint(at.coefficients[0] + i), c_.InPoint(at.is_early + i), c_.b.New()});
      for (int k = 0; c_.system.delays[d].lag != kNoNode && k < kPlacesInQueue; ++k)
        lines_.back().queue.push_back({c_.b.New(), c_.b.New()});
    }
  }
}

Expr DelayLines::ElementOf(NodeId node, const Line& line) const {
  const Elements all = c_.model.Of(node);
  return all[line.element % all.size()];
}

void DelayLines::Open() {
  for (const Line& line : lines_) {
    line.value.Set(ElementOf(c_.system.delays[line.delay].signal, line));
    line.is_early.Set(1.0);
    for (const Change& each : line.queue) each.time.Set(kNever);
    c_.GiveUpIf(!IsFinite(*line.value));
  }
}

void DelayLines::Send(bool at_start) {
  for (const Line& line : lines_) {
    if (line.queue.empty()) continue;
    const Expr signal = ElementOf(c_.system.delays[line.delay].signal, line);
    const Expr lag = ElementOf(c_.system.delays[line.delay].lag, line);
    if (at_start) c_.GiveUpIf(!(lag > (16 * kSameInstant) * c_.model.Setting(Setting::kSpan)));
    Expr waits = c_.b.Number(at_start) || !Equal(signal, *line.sent);
    line.sent.Set(signal);
    for (const Change& each : line.queue) {
      const Expr fits = waits && !(*each.time < kNever);
      each.time.SetIf(fits, *c_.elapsed + lag);
      each.value.SetIf(fits, signal);
      waits = waits && !fits;
    }
    c_.GiveUpIf(waits || !IsFinite(signal + lag));
  }
}

Expr DelayLines::NextArrival() const {
  Expr next = c_.b.Number(kNever);
  for (const Line& line : lines_) {
    if (!line.queue.empty())
      next = next.graph->AsConstant(next) ? *line.queue[0].time : Min(*line.queue[0].time, next);
  }
  return next;
}

void DelayLines::Arrive(Expr by) {
  for (const Line& line : lines_) {
    if (line.queue.empty()) continue;
    c_.b.If(*line.queue[0].time <= by, [&] {
      line.value.Set(*line.queue[0].value);
      line.is_early.Set(0.0);
      for (std::size_t i = 0; i + 1 < line.queue.size(); ++i) {
        line.queue[i].time.Set(*line.queue[i + 1].time);
        line.queue[i].value.Set(*line.queue[i + 1].value);
      }
      line.queue.back().time.Set(kNever);
    });
  }
}

}  // namespace malkus::codegen::lanes
