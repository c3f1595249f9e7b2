#include "server/engine/solve/switches/crossings.h"

#include <emmintrin.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/solve/state/rounding.h"
#include "server/engine/solve/switches/steady_root.h"

namespace malkus::solve {
namespace {

// A guard that creeps out of its band is found by its value, up to one band for each term beyond.
constexpr double kCreep = Polynomial::kMostTerms + 1;

constexpr std::int64_t kGuardsInMask = 64;

// The search squares a guard's coefficients, which would underflow from about here.
constexpr double kTiny = 1e-60;

// Divides a tiny guard by a power of two near its size, and returns that.
double Normalise(RootSearch& search, double h) {
  const double size = search.g.SizeAt(h);
  if (!(size < kTiny)) return 1;
  const double unit = std::ldexp(1, std::ilogb(std::max(size, codegen::kLeastTolerance)));
  for (double& c : search.g.c) c /= unit;
  search.noise /= unit;
  return unit;
}

// A bit for each margin that is not positive. There is no branch to mispredict.
std::uint64_t Suspects(const double* margins, int count) {
  std::uint64_t mask = 0;
  for (int i = 0; i < count; i += 2) {
    const __m128d pair = _mm_cmpngt_pd(_mm_loadu_pd(margins + i), _mm_setzero_pd());
    mask |= static_cast<std::uint64_t>(_mm_movemask_pd(pair)) << i;
  }
  return mask & (~std::uint64_t{0} >> (kGuardsInMask - count));
}

}  // namespace

double CrossingFinder::FindSteady(const Workspace& workspace, double h, double window) {
  const codegen::SeriesTable& table = workspace.table();
  if (table.guards.blocks.size() > 1 || table.guards.blocks[0].count() > kGuardsInMask) return 0;
  std::int64_t place = 0;
  if (const int count = table.guards.blocks[0].count(); count > 1) {
    const std::uint64_t suspects = Suspects(workspace.At(workspace.program().margins), count);
    if (!std::has_single_bit(suspects)) return 0;
    place = std::countr_zero(suspects);
  }
  const Modes::Kind kind = workspace.program().system.switches[modes_.SwitchAt(place)].kind;
  if (kind == Modes::Kind::kRoot || kind == Modes::Kind::kLeader ||
      table.SeparatedAt(table.guards.begin + place) != nullptr) {
    return 0;
  }
  const double* const c = workspace.Row(0) + table.guards.begin + place;
  const double magnitude = workspace.point().guards(Point::PerGuard::kMagnitude)[place];
  GuardHistory& history = histories_[place];
  const double band = history.Band(magnitude);
  const int direction = c[table.stride] > 0 ? 1 : -1;
  const double gap = modes_.Bound(place, direction) - c[0];
  const double behind = direction * (c[0] - modes_.Bound(place, -direction));
  if (!(direction * gap > band && behind >= -band && std::abs(c[table.stride]) * h > band))
    return 0;
  // A guard that leaves a border with none ahead is clear if it is steady.
  const double far = std::isinf(gap) ? 4 * h * c[table.stride] : gap;
  const SteadyRoot root =
      FindSteadyRoot(c, table.stride, table.order, far, kRoundings * magnitude, h, window);
  if (root.outcome == SteadyRoot::Outcome::kUndecided) return 0;
  if (behind > band) {
    history.slack = 0;
    history.reversals = 0;
  }
  if (root.outcome == SteadyRoot::Outcome::kClear) return h;
  Crossing& crossing = crossings_.emplace_back();
  crossing.place = place;
  crossing.direction = direction;
  crossing.speed = root.speed;
  crossing.noise = kRoundings * (magnitude + 2 * std::abs(gap));
  return root.time;
}

double CrossingFinder::FindAny(const Workspace& workspace, double h, double window,
                               bool ends_on_time, std::int64_t located_count) {
  ExamineSuspects(workspace, h, located_count);
  if (!crossings_.empty()) return 0;

  double end = h;
  const Candidate* const first = Locate(end, 4 * SameInstant(workspace.point().elapsed()));
  if (first != nullptr || (ends_on_time && end == h)) {
    CrossTogether(first, end, window, /*truncated=*/!workspace.table().sources.entries.empty());
  }
  return end;
}

void CrossingFinder::ExamineSuspects(const Workspace& workspace, double h,
                                     std::int64_t located_count) {
  candidate_count_ = 0;
  const codegen::SeriesTable& table = workspace.table();
  const double* const margins = workspace.At(workspace.program().margins);
  for (const codegen::Block& block : table.guards.blocks) {
    const std::int64_t begin = block.offset - table.guards.begin;
    const std::int64_t end = begin + block.count();
    for (std::int64_t first = begin; first < end; first += kGuardsInMask) {
      const auto count = static_cast<int>(std::min(end - first, kGuardsInMask));
      for (std::uint64_t mask = Suspects(margins + first, count); mask != 0; mask &= mask - 1) {
        Examine(workspace, first + std::countr_zero(mask), h, located_count);
      }
    }
  }
}

const CrossingFinder::Candidate* CrossingFinder::Locate(double& h, double least_step) {
  const Candidate* first = nullptr;
  for (std::span<Candidate> rest = candidates(); !rest.empty();) {
    const std::span<Candidate> some =
        rest.first(std::min<std::size_t>(rest.size(), kSearchesAtOnce));
    rest = rest.subspan(some.size());
    std::array<RootSearch*, kSearchesAtOnce> searches{};
    for (std::size_t i = 0; i < some.size(); ++i) searches[i] = &some[i];
    ApproachRoots({searches.data(), some.size()}, h);
    for (const Candidate& each : some) {
      if (each.outcome != RootSearch::Outcome::kFound || each.reach > h) continue;
      first = &each;
      h = each.reach;
    }
  }
  for (const Candidate& each : candidates()) {
    if (each.outcome != RootSearch::Outcome::kUndecided || each.reach > h) continue;
    const Root root = CarefulFirstRoot(each.g, h, each.noise, least_step);
    if (root.found || root.time < h) first = root.found ? &each : nullptr;
    h = root.time;
  }
  return first;
}

void CrossingFinder::Examine(const Workspace& workspace, std::int64_t place, double h,
                             std::int64_t located_count) {
  const codegen::SeriesTable& table = workspace.table();
  const double value = workspace.Row(0)[table.guards.begin + place];
  // A root's magnitude is its base's, but the Taylor method watches the root.
  const codegen::Switch& owner = workspace.program().system.switches[modes_.SwitchAt(place)];
  const bool is_root = owner.kind == Modes::Kind::kRoot;
  // The leader's lead over itself is only rounding.
  if (owner.kind == Modes::Kind::kLeader &&
      static_cast<double>(place - owner.offset) == modes_.mode(owner.offset)) {
    return;
  }
  const double magnitude = is_root && workspace.is_taylor()
                               ? std::abs(value)
                               : workspace.point().guards(Point::PerGuard::kMagnitude)[place];
  GuardHistory& history = histories_[place];
  const double band = history.Band(magnitude);
  bool inside = true;
  for (const int direction : {-1, 1}) {
    const double bound = modes_.Bound(place, direction);
    if (std::isinf(bound)) continue;
    if (candidate_count_ == candidates_.size()) candidates_.emplace_back();
    Candidate& candidate = candidates_[candidate_count_];
    candidate.place = place;
    candidate.direction = direction;
    candidate.deflation = 0;
    candidate.noise = kRoundings * magnitude;
    Polynomial& g = candidate.g;
    g.degree = table.order;
    const double sum =
        workspace.view().Read(table.guards.begin + place, g.degree, -direction, g.c.data());
    g.c[0] += direction * bound;
    // The clamped root of a negative base that stands still has a series, of zeros.
    const bool is_clamped = is_root && workspace.is_taylor() && value == 0 &&
                            workspace.point().guards(Point::PerGuard::kValue)[place] < 0;
    if (!std::isfinite(sum) || is_clamped) {
      crossings_.push_back({Crossing::Kind::kUndefined, place});
      return;
    }
    const bool is_clear = g.c[0] > band;
    inside = inside && is_clear;
    if (is_clear ||
        ExamineBorder(candidate, value, band, h, history.left_rest_after != located_count)) {
      ++candidate_count_;
      candidate.unit = g.c[0] < kTiny ? Normalise(candidate, h) : 1;
    }
  }
  if (inside) {
    history.slack = 0;
    history.reversals = 0;
  }
}

bool CrossingFinder::ExamineBorder(Candidate& candidate, double value, double band, double h,
                                   bool may_rest) {
  Polynomial& g = candidate.g;
  const auto report = [&](Crossing::Kind kind) {
    crossings_.push_back({kind, candidate.place, candidate.direction, value, -g.c[1]});
    return false;
  };
  if (g.c[0] < -band) {
    return report(g.c[0] < -kCreep * band ? Crossing::Kind::kOutside : Crossing::Kind::kOnBorder);
  }
  const Departure leaves = Depart(g, band, h);
  if (leaves.direction < 0) return report(Crossing::Kind::kOnBorder);
  if (leaves.direction > 0) {
    g.Deflate(leaves.order);
    candidate.deflation = leaves.order;
    candidate.noise = 0;
    return true;
  }
  const double border = modes_.Bound(candidate.place, candidate.direction);
  const bool is_mix = candidate.place >= std::ssize(histories_) / 2;
  if (may_rest && !is_mix && g.IsConstant() &&
      modes_.ModeOf(candidate.place, border, 0) != modes_.mode(candidate.place)) {
    return report(Crossing::Kind::kAtRest);
  }
  return false;
}

// On a wheel of buckets one leaves the top as the next arrives. Their series are truncated, so the
// two roots differ by the size of the last terms, and between them water would be lost.
void CrossingFinder::CrossTogether(const Candidate* first, double h, double window,
                                   bool truncated) {
  // No error that is forgiven below is a thousandth of the distance covered.
  const double near = 1e-3 * h + window;
  for (const Candidate& each : candidates()) {
    const Polynomial& g = each.g;
    if (each.reach > h + 16 * near) continue;
    const auto [value, slope] = g.At(h);
    if (&each != first && !(slope < 0 && value < -slope * near + each.noise)) continue;
    const double noise = each.noise + kRoundings * g.SizeAt(h);
    double doubt = noise - slope * window;
    if (truncated && &each != first && g.degree > 1) {
      double power = 2;
      for (int k = 1; k < g.degree; ++k) power *= h;
      doubt += power * (std::abs(g.c[g.degree]) * h + 0.125 * std::abs(g.c[g.degree - 1]));
    }
    if (&each != first && value > doubt) continue;
    double scale = each.unit;
    for (int k = 0; k < each.deflation; ++k) scale *= h;
    crossings_.push_back(
        {Crossing::Kind::kLocated, each.place, each.direction, 0, -slope * scale, noise * scale});
  }
}

}  // namespace malkus::solve
