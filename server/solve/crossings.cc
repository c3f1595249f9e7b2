#include "server/solve/crossings.h"

#include <algorithm>
#include <cmath>

#include "server/solve/rounding.h"

namespace malkus::solve {
namespace {

// A guard is a handful of operations, each of which rounds.
constexpr double kRoundings = 4 * kEpsilon;
// A guard that creeps out of its band is found by its value, up to one band for each term beyond.
constexpr double kCreep = Polynomial::kMostTerms + 1;

// Each approach to a pole leaves this share of the way, and none comes within so many bands,
// or this share of atol.
constexpr double kShareLeftToPole = 0.02;
constexpr double kPoleRoundings = 1e4;
constexpr double kNearestToPole = 1e-6;

}  // namespace

double BandOf(const GuardHistory& history, double magnitude) {
  return std::max(history.slack, kRoundings * magnitude);
}

double CrossingFinder::Find(Workspace& workspace, double h, bool ends_on_time,
                            std::int64_t located_count) {
  crossings_.clear();
  const double window = SameInstant(workspace.point().elapsed() + h);
  if (!workspace.has_guards() || (workspace.Screen(h + window) && rechecks_.empty())) return h;

  candidates_.clear();
  const codegen::SeriesTable& table = workspace.table();
  double* const margins = workspace.At(workspace.program().margins);
  for (const std::int64_t place : rechecks_) margins[place] = 0;
  for (const codegen::Block& block : table.guards.blocks) {
    const std::int64_t first = block.offset - table.guards.begin;
    for (std::int64_t place = first; place < first + block.count(); ++place) {
      if (!(margins[place] > 0)) Examine(workspace, place, h, located_count);
    }
  }
  if (!crossings_.empty()) return 0;
  rechecks_.clear();
  if (candidates_.empty()) return h;

  // The likeliest goes first, since the others are then ruled out over a shorter interval.
  const auto urgency = [](const Candidate& each) { return each.g.c[1] / each.g.c[0]; };
  const auto likeliest = std::ranges::min_element(candidates_, {}, urgency);
  const Candidate* first = nullptr;
  double end = h;
  const auto consider = [&](const Candidate& each) {
    const Root root =
        FirstRoot(each.g, end, each.noise, 4 * SameInstant(workspace.point().elapsed()));
    if (root.found || root.time < end) first = root.found ? &each : nullptr;
    end = root.time;
  };
  consider(*likeliest);
  for (const Candidate& each : candidates_) {
    if (&each != &*likeliest) consider(each);
  }
  if (first != nullptr && first->is_pole) {
    const double rest = kShareLeftToPole * end;
    crossings_.push_back({Crossing::Kind::kAhead, first->place, first->direction, 0, 1 / rest});
    return end - rest;
  }
  if (first != nullptr || (ends_on_time && end == h)) {
    CrossTogether(first, end, window, /*truncated=*/!table.sources.entries.empty());
  }
  return end;
}

void CrossingFinder::Examine(const Workspace& workspace, std::int64_t place, double h,
                             std::int64_t located_count) {
  const codegen::SeriesTable& table = workspace.table();
  const double* const f = workspace.Row(0) + table.guards.begin + place;
  // A root's magnitude is its base's, but the Taylor method watches the root.
  const codegen::Switch& owner = workspace.program().system.switches[cells_.SwitchAt(place)];
  const bool is_root = owner.cells == Cells::Kind::kRoot;
  const double magnitude = is_root && workspace.is_taylor()
                               ? std::abs(f[0])
                               : workspace.point().guards(Point::PerGuard::kMagnitude)[place];
  GuardHistory& history = histories_[place];
  const double band = BandOf(history, magnitude);
  bool inside = true;
  for (const int direction : {-1, 1}) {
    const double bound = cells_.Bound(place, direction);
    if (std::isinf(bound)) continue;
    Candidate& candidate = candidates_.emplace_back();
    candidate.place = place;
    candidate.direction = direction;
    candidate.deflation = 0;
    candidate.is_pole = owner.role == codegen::Switch::Role::kPole;
    candidate.noise = kRoundings * magnitude;
    Polynomial& g = candidate.g;
    g.degree = table.order;
    double sum = 0;
    for (int k = 0; k <= g.degree; ++k) sum += g.c[k] = -direction * f[k * table.stride];
    g.c[0] += direction * bound;
    if (!std::isfinite(sum)) {
      crossings_.push_back({Crossing::Kind::kUndefined, place});
      return;
    }
    // A pole that has not shown itself from so near is removable, and is stepped over.
    if (candidate.is_pole && g.c[0] > -band &&
        g.c[0] < kNearestToPole * problem_.atol() + kPoleRoundings * band) {
      candidates_.pop_back();
      continue;
    }
    if (g.c[0] > band) continue;
    inside = false;
    const Candidate on_border = candidate;
    candidates_.pop_back();
    ExamineBorder(on_border, f[0], band, h, history.left_rest_after != located_count);
  }
  if (inside) {
    history.slack = 0;
    history.reversals = 0;
    history.fired = false;
  }
}

void CrossingFinder::ExamineBorder(Candidate candidate, double value, double band, double h,
                                   bool may_rest) {
  Polynomial& g = candidate.g;
  const auto report = [&](Crossing::Kind kind) {
    crossings_.push_back({kind, candidate.place, candidate.direction, value, -g.c[1]});
  };
  if (g.c[0] < -band) {
    return report(g.c[0] < -kCreep * band ? Crossing::Kind::kOutside : Crossing::Kind::kOnBorder);
  }
  // Whether a bounce gets off the floor cannot wait for a later step, which would not see it.
  GuardHistory& history = histories_[candidate.place];
  const Departure leaves = Depart(g, band, history.fired ? kInfinity : h);
  if (leaves.direction < 0) return report(Crossing::Kind::kOnBorder);
  if (history.fired && g.c[1] < 0 && leaves.direction > 0) return report(Crossing::Kind::kTrapped);
  if (leaves.direction > 0) {
    history.fired = false;
    g.Deflate(leaves.order);
    candidate.deflation = leaves.order;
    candidate.noise = 0;
    candidates_.push_back(candidate);
    return;
  }
  const double border = cells_.Bound(candidate.place, candidate.direction);
  const bool is_mix = candidate.place >= std::ssize(histories_) / 2;
  if (may_rest && !is_mix && g.IsConstant() &&
      cells_.CellOf(candidate.place, border, 0) != cells_.mode(candidate.place)) {
    report(Crossing::Kind::kAtRest);
  }
}

// On a wheel of buckets one leaves the top as the next arrives. Their series are truncated, so the
// two roots differ by the size of the last terms, and between them water would be lost.
void CrossingFinder::CrossTogether(const Candidate* first, double h, double window,
                                   bool truncated) {
  for (const Candidate& each : candidates_) {
    const Polynomial& g = each.g;
    if (each.is_pole) continue;
    const auto [value, slope] = g.At(h);
    // No error that is forgiven below is a thousandth of the distance covered.
    if (&each != first && !(slope < 0 && value < -slope * (1e-3 * h + window) + each.noise))
      continue;
    const double noise = each.noise + kRoundings * g.SizeAt(h);
    double doubt = noise - slope * window;
    if (truncated && &each != first && g.degree > 1) {
      double power = 2;
      for (int k = 1; k < g.degree; ++k) power *= h;
      doubt += power * (std::abs(g.c[g.degree]) * h + 0.125 * std::abs(g.c[g.degree - 1]));
    }
    if (&each != first && value > doubt) continue;
    double scale = 1;
    for (int k = 0; k < each.deflation; ++k) scale *= h;
    crossings_.push_back(
        {Crossing::Kind::kLocated, each.place, each.direction, 0, -slope * scale, noise * scale});
  }
}

}  // namespace malkus::solve
