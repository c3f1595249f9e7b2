#include "server/engine/solve/events/time_events.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/base/poll.h"
#include "server/engine/codegen/rewrite/timed_conditions.h"

namespace malkus::solve {
namespace {

using expr::NodeId;
using expr::Op;

// value + slope * (the time since the start)
struct Line {
  double value = 0;
  double slope = 0;
};

// The sides of timed comparisons, element by element.
class Lines {
 public:
  Lines(const FormulaInputs& inputs, std::span<const NodeId> comparisons) : inputs_(inputs) {
    const expr::Graph& graph = inputs.graph;
    const auto is_constant = [&](NodeId id) { return !graph[id].varies; };
    for (const NodeId id : expr::NodesNeededBy(graph, comparisons, is_constant)) {
      if (is_constant(id) || expr::IsCondition(graph[id].op)) continue;
      base::Poll();
      std::vector<Line> lines(expr::ElementCount(graph.size(id)));
      for (int i = 0; i < std::ssize(lines); ++i) lines[i] = Compute(id, i);
      lines_[id] = std::move(lines);
    }
  }

  Line OfOperand(NodeId id, int which, int element) const {
    const NodeId operand = inputs_.graph.operand(id, which);
    if (inputs_.graph.size(operand) == expr::kScalar) element = 0;
    if (!inputs_.graph[operand].varies) return {inputs_.constants[operand][element], 0};
    return lines_.at(operand)[element];
  }

 private:
  Line Compute(NodeId id, int element) const {
    const Op op = inputs_.graph[id].op;
    if (expr::IsLeaf(op)) return {0, 1};
    const Line a = OfOperand(id, 0, element);
    if (op == Op::kBroadcast) return a;
    if (op == Op::kNegate) return {-a.value, -a.slope};
    const Line b = OfOperand(id, 1, element);
    const double value = expr::Apply(op, a.value, b.value);
    if (op == Op::kMultiply) return {value, a.slope * b.value + a.value * b.slope};
    return {value, expr::Apply(op, a.slope, op == Op::kDivide ? b.value : b.slope)};
  }

  const FormulaInputs& inputs_;
  absl::flat_hash_map<NodeId, std::vector<Line>> lines_;
};

// From t_start = 100, t = 100.2 comes after 0.2000000000000028. The row and the beat of that time
// come after 0.2, so the shortest decimal that gives the same t is taken.
double AsDecimal(double elapsed, double t_start) {
  for (double scale = 1; scale * SameInstant(t_start + elapsed) < 1 && scale <= 1e22; scale *= 10) {
    const double decimal = std::rint(elapsed * scale) / scale;
    if (t_start + decimal == t_start + elapsed) return decimal;
  }
  return elapsed;
}

}  // namespace

TimeEvents::TimeEvents(const codegen::SmoothSystem& system, const Problem& problem,
                       const Point& point, const FormulaInputs& inputs, bool begun)
    : comparisons_(codegen::TimedComparisons(system)), truths_(comparisons_.size()) {
  AddBeats(system, inputs, point.elapsed());
  AddTurns(inputs, problem, point.elapsed(), begun, /*repeats=*/false);
}

void TimeEvents::Retune(const codegen::SmoothSystem& system, const Problem& problem,
                        const Point& point, const FormulaInputs& inputs, bool repeats) {
  const double now = point.elapsed();
  const bool begun = std::exchange(opening_, {}).empty();
  entries_ = {};
  AddBeats(system, inputs, repeats ? now - 2 * SameInstant(now) : now);
  if (!comparisons_.empty()) AddTurns(inputs, problem, now, begun, repeats);
}

void TimeEvents::AddBeats(const codegen::SmoothSystem& system, const FormulaInputs& inputs,
                          double now) {
  for (int event = 0; event < std::ssize(system.events); ++event) {
    if (system.events[event].every == expr::kNoNode) continue;
    for (int i = 0; const double period : inputs.constants[system.events[event].every]) {
      const double beat = std::max(1.0, std::floor(now / period));
      AddBeatAfter(now, {.period = period, .beat = beat, .instance = {event, i++}});
    }
  }
}

// A beat's time is a product, not a running sum, so that it does not drift.
void TimeEvents::AddBeatAfter(double now, Entry entry) {
  while (entry.beat * entry.period <= now + SameInstant(now)) ++entry.beat;
  entry.earliest = entry.time = entry.beat * entry.period;
  entries_.push(entry);
}

void TimeEvents::AddTurns(const FormulaInputs& inputs, const Problem& problem, double now,
                          bool begun, bool repeats) {
  const Lines lines(inputs, comparisons_);
  // A far origin is taken from the constants before the time is added, and so blurs nothing.
  const double origin = problem.structure().far_origin ? 0 : problem.grid().t_start;
  for (int index = 0; index < std::ssize(comparisons_); ++index) {
    const expr::Node node = inputs.graph[comparisons_[index]];
    const auto truth_at = [&](double difference) { return expr::Apply(node.op, difference, 0); };
    std::vector<double>& truth = truths_[index];
    truth.resize(expr::ElementCount(node.size));
    for (int i = 0; i < std::ssize(truth); ++i) {
      const Line left = lines.OfOperand(comparisons_[index], 0, i);
      const Line right = lines.OfOperand(comparisons_[index], 1, i);
      const double slope = left.slope - right.slope;
      const double root = (right.value - left.value) / slope;
      if (!std::isfinite(root)) {
        truth[i] = truth_at(left.value - right.value);
        continue;
      }
      const double time = AsDecimal(root, origin);
      const double doubt =
          SameInstant(time) + SameInstant(left.value / slope) + SameInstant(right.value / slope);
      const Turn turn{index, i, truth_at(0), truth_at(slope)};
      if (repeats ? time + doubt >= now - SameInstant(now)
                  : time - doubt > now + SameInstant(now)) {
        truth[i] = truth_at(-slope);
        entries_.push({.earliest = time - doubt, .time = time, .turn = turn});
      } else if (!begun && time + doubt >= now) {
        truth[i] = turn.at;
        opening_.push_back({index, i, turn.after, turn.after});  // The instant itself is seen.
      } else {
        truth[i] = turn.after;
      }
    }
  }
}

void TimeEvents::TakeDue(double now, std::vector<Instance>& beats, std::vector<Turn>& turns) {
  while (IsDue(now)) {
    const Entry entry = entries_.top();
    entries_.pop();
    if (entry.period == 0) {
      turns.push_back(entry.turn);
    } else {
      beats.push_back(entry.instance);
      AddBeatAfter(now, entry);
    }
  }
}

void TimeEvents::TakeOpeningTurns(std::vector<Turn>& turns) {
  turns.insert(turns.end(), opening_.begin(), opening_.end());
  opening_.clear();
}

}  // namespace malkus::solve
