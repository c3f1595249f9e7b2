#include "server/engine/solve/delays/delays.h"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <utility>

#include "server/base/poll.h"

namespace malkus::solve {
namespace {

// A step's own error is up to a tolerance, so two steps may differ by this many.
constexpr double kTolerancesOfAgreement = 2;
// CVODE's predictor misses by some tens of tolerances. A miss of this many is something unforeseen.
constexpr double kTolerancesOfSurprise = 1000;
// CVODE sees the history only at its trial points, so a step passes no more pieces than this. What
// needed short steps once then needs them again.
constexpr std::size_t kPiecesInAStep = 4;
// A lag that no formula bounds keeps this many times the longest that it has been, and these
// pieces.
constexpr double kLagsKept = 100;
constexpr std::size_t kPiecesKept = 2000;
constexpr double kNoBound = 1e100;
// A step that overlaps takes about an expansion for each order, so it must be this many lags long.
constexpr double kLagsWorthOverlap = 16;
constexpr int kMostExpansions = 60;
constexpr int kStepsBetweenOverlaps = 8;  // After one that failed.
constexpr int kMostPassesAtStart = 200;
constexpr Eigen::Index kMostForNewtonAtStart = 64;

History::Piece EarlyPiece(const History& history) {
  return {.from = -kInfinity, .stretch = -1, .polynomial = {{history.early}}};
}

// A live run may lengthen such a lag at any time.
bool MayBeSet(const Problem& problem, expr::NodeId lag) {
  const expr::Graph& graph = problem.system().graph;
  const auto is_parameter = [&](expr::NodeId id) { return graph[id].op == expr::Op::kParameter; };
  return problem.is_live() &&
         std::ranges::any_of(expr::NodesNeededBy(graph, {&lag, 1}), is_parameter);
}

Polynomial SeriesAt(const Workspace& workspace, std::int64_t offset) {
  Polynomial series{.degree = workspace.table().order};
  // Where CVODE steps on with no series, the step is too short for more than the value to matter.
  if (!std::isfinite(workspace.view().Read(offset, series.degree, 1, series.c.data())))
    series = {{series.c[0]}};
  return series;
}

// Under CVODE only what is computed from the state has a radius.
double Reach(Workspace& workspace, double expected) {
  const bool has_radius = workspace.is_taylor() || !workspace.table().sources.entries.empty();
  return has_radius ? workspace.Radius(expected) : kInfinity;
}

}  // namespace

Delays::Delays(const Workspace& workspace, const Problem& problem,
               std::span<const std::vector<double>> saved)
    : problem_(problem), point_(workspace.point()) {
  const codegen::Program& program = workspace.program();
  std::vector<expr::NodeId> bounds;
  for (const codegen::DelayPlaces& each : program.delays) bounds.push_back(each.longest_lag);
  expr::Evaluator longest(program.system.graph, bounds);
  longest.Evaluate(problem.ProgramLeaves(point_));
  for (int delay = 0; const codegen::PointLayout::Delay& places : point_.layout().delays) {
    const bool may_be_set = MayBeSet(problem, problem.system().delays[delay].lag);
    for (int i = 0; i < expr::ElementCount(places.size); ++i) {
      base::Poll();
      Tap& tap = taps_.emplace_back(Tap{delay, i, &places});
      tap.is_lagged = bounds[delay] != expr::kNoNode;
      tap.needs_early = problem.system().delays[delay].before == expr::kNoNode;
      tap.lag_moves = program.delays[delay].lag >= 0;
      any_moves_ = any_moves_ || tap.lag_moves || !tap.is_held();
      tap.longest_lag = may_be_set ? kNoBound : tap.is_lagged ? longest[bounds[delay]][i] : 0;
      if (!saved.empty()) tap.history = History::Load(saved[taps_.size() - 1]).value_or(History());
      Write(tap, tap.piece = EarlyPiece(tap.history));
    }
    ++delay;
  }
}

std::vector<std::vector<double>> Delays::Save() const {
  std::vector<std::vector<double>> saved;
  for (const Tap& tap : taps_) saved.push_back(tap.history.Save());
  return saved;
}

// Each pass settles one more link of a chain. What is left is a loop, for Newton's method.
std::optional<Fault> Delays::Begin(Workspace& workspace, absl::FunctionRef<void()> settle) {
  std::vector<Tap*> taps;
  for (Tap& tap : taps_) {
    if (tap.needs_early) taps.push_back(&tap);
  }
  const Eigen::Index count = std::ssize(taps);
  const auto read = [&] {
    workspace.Call(workspace.program().kernels.signals);
    Eigen::VectorXd signals(count);
    for (Eigen::Index i = 0; i < count; ++i) signals[i] = At(*taps[i], taps[i]->places->signal);
    return signals;
  };
  const auto signals_at = [&](const Eigen::VectorXd& early) {
    base::Poll();
    for (Eigen::Index i = 0; i < count; ++i) {
      taps[i]->history.early = std::isfinite(early[i]) ? early[i] : 1;
      Write(*taps[i], taps[i]->piece = EarlyPiece(taps[i]->history));
    }
    settle();
    return read();
  };
  const auto links = std::ssize(point_.layout().delays);
  Eigen::VectorXd early = read();
  Eigen::Index worst = 0;
  for (int pass = 0; pass < links + kMostPassesAtStart; ++pass) {
    const Eigen::VectorXd signals = signals_at(early);
    for (worst = 0; worst < count; ++worst) {
      const double size = At(*taps[worst], taps[worst]->places->magnitude);
      if (!(std::abs(signals[worst] - early[worst]) <= 64 * kEpsilon * size)) break;
    }
    if (worst == count) return std::nullopt;
    if (pass <= links || !(signals + early).allFinite()) {
      early = signals;
      continue;
    }
    const Eigen::ArrayXd h = 1e-6 * (early.array().abs() + signals.array().abs()) + kShortestStep;
    Eigen::VectorXd step = signals - early;
    if (count > kMostForNewtonAtStart) {
      // So many are copies, each with a loop of its own. A slope of 1 is that of a mere link.
      const Eigen::ArrayXd gap = 1 - (signals_at(early + h.matrix()) - signals).array() / h;
      step.array() /= (gap.abs() > 1e-8).select(gap, 1);
    } else {
      Eigen::MatrixXd slopes = Eigen::MatrixXd::Identity(count, count);
      for (Eigen::Index j = 0; j < count; ++j)
        slopes.col(j) -=
            (signals_at(early + h[j] * Eigen::VectorXd::Unit(count, j)) - signals) / h[j];
      step = slopes.partialPivLu().solve(signals - early);
    }
    // Whole steps could cycle between the flat parts of a loop that saturates.
    const auto helps = [&] {
      return (signals_at(early + step) - early - step).norm() < 0.9 * (signals - early).norm();
    };
    for (int halvings = 0; halvings < 3 && !helps(); ++halvings) step /= 2;
    early += step;
  }
  return Fault{Fault::Kind::kNoEarlyValue, taps[worst]->delay, taps[worst]->element};
}

// Any fault shows again in the first Follow().
void Delays::Resume(Workspace& workspace, absl::FunctionRef<void()> settle) {
  for (std::size_t link = 0; link < point_.layout().delays.size(); ++link) {
    workspace.Call(workspace.program().kernels.signals);
    bool has_changed = false;
    for (Tap& tap : taps_) {
      const double lag = At(tap, tap.places->lag);
      has_changed = std::exchange(tap.lag, lag) != lag || has_changed;
    }
    if (link > 0 && !has_changed) break;
    Arrive();
    settle();
  }
}

// Times that are this near to the end of a piece count as past it.
double Delays::Margin(const Tap& tap) const {
  return 4 * SameInstant(std::max({point_.elapsed(), tap.lag_moves ? tap.lag : 0,
                                   kLeastAgeOfRun * problem_.grid().span}));
}

double Delays::Tolerance(double size) const {
  return kTolerancesOfAgreement * problem_.Tolerance(size);
}

// One that was short when it was made may by now be lost in the rounding of the time. Its
// polynomial would be read far outside it.
History::Piece Delays::PieceAt(const Tap& tap, std::size_t index) const {
  History::Piece piece = tap.history[index];
  if (index + 1 < tap.history.size() &&
      tap.history[index + 1].begin - piece.begin < 4 * Margin(tap))
    piece.polynomial = {{piece.At(piece.begin)}};
  return piece;
}

void Delays::Write(const Tap& tap, const History::Piece& piece) const {
  At(tap, tap.places->origin) = piece.origin;
  At(tap, tap.places->is_early) = piece.stretch < 0 ? 1 : 0;
  for (std::size_t k = 0; const std::int64_t place : tap.places->coefficients)
    At(tap, place) = piece.polynomial.c[k++];
}

void Delays::NoteSignal(Tap& tap) {
  History& history = tap.history;
  const double now = point_.elapsed();
  const double value = At(tap, tap.places->signal);
  tap.size = At(tap, tap.places->magnitude);
  if (tap.is_held()) return history.Hold(now, value);
  if (smoothness_ > History::kSmooth) return;
  const bool is_first = history.size() == 0 || history.is_open();
  // A jump that has only arrived carries the pieces' errors, so it dies away at their size.
  const bool jumps = history.size() == 0 ||
                     (is_at_instant_ && std::abs(value - tap.end) > 64 * kEpsilon * tap.size) ||
                     !(std::abs(value - history.last().At(now)) <= 8 * Tolerance(tap.size));
  if (jumps || is_first || smoothness_ < History::kSmooth)
    history.Open(now, value, jumps ? 0 : smoothness_);
}

std::optional<Fault> Delays::Follow(Workspace& workspace) {
  recorded_ = point_.elapsed();
  if (!any_moves_ && smoothness_ > History::kSmooth &&
      recorded_ < stop_ - 8 * SameInstant(recorded_))
    return std::nullopt;
  workspace.Call(workspace.program().kernels.signals);
  is_taylor_ = workspace.is_taylor();
  has_arrival_ = false;
  stop_ = kInfinity;
  for (Tap& tap : taps_) {
    if (!tap.is_lagged) continue;
    tap.lag = At(tap, tap.places->lag);
    if (!std::isfinite(At(tap, tap.places->signal) + tap.lag)) return Fault{};
    NoteSignal(tap);
    if (is_taylor_ || smoothness_ <= History::kSmooth) tap.assumed.reset();
    if (const std::optional<Fault> fault = Locate(tap, /*arrives=*/false)) return fault;
    if (!has_arrival_) NoteStop(tap);
  }
  return std::nullopt;
}

void Delays::Arrive() {
  for (Tap& tap : taps_) {
    if (tap.is_lagged) Locate(tap, /*arrives=*/true);
  }
  has_arrival_ = false;
}

std::optional<Fault> Delays::Locate(Tap& tap, bool arrives) {
  History& history = tap.history;
  const double now = point_.elapsed();
  const double margin = Margin(tap);
  history.longest_lag = std::max(history.longest_lag, tap.lag);
  if (tap.lag < -margin - problem_.rtol() * history.longest_lag)
    return Fault{Fault::Kind::kNegativeLag, tap.delay, tap.element};
  const double u = now - tap.lag + (tap.lag_moves ? 0 : margin);
  const bool is_early = u < 0;
  if (!is_early && history.Lacks(u)) return Fault{Fault::Kind::kForgotten, tap.delay, tap.element};
  if (!is_early) tap.index = history.Find(u, tap.index);
  const double stretch = is_early ? -1 : history[tap.index].stretch;
  // With a lag of zero, a held value may jump again at the instant at which it has arrived.
  const bool has_jumped =
      tap.is_held() && stretch == now && history[tap.index].At(now) != tap.piece.At(now);
  if ((stretch != tap.piece.stretch || has_jumped) && !arrives) {
    has_arrival_ = true;
    return std::nullopt;
  }
  // A signal's roughness passes into the rates, and so into one derivative more of the state.
  if (stretch != tap.piece.stretch) {
    const int passed =
        stretch < tap.piece.stretch ? tap.piece.smoothness : history[tap.index].smoothness;
    smoothness_ = std::min(smoothness_, passed + 1);
  }
  // A held value is the same throughout its stretch, unless that has only just begun.
  const bool is_written = tap.is_held() && stretch == tap.piece.stretch && stretch < now;
  if (is_early) {
    if (!tap.is_early()) tap.piece = EarlyPiece(history);
    tap.high = 0;
  } else {
    if (!is_written) tap.piece = PieceAt(tap, tap.index);
    const bool is_last = tap.index + 1 == history.size();
    tap.high = !is_last ? history[tap.index + 1].begin : tap.is_held() ? kInfinity : now;
  }
  tap.low = tap.piece.from;
  if (!is_written) Write(tap, tap.piece);
  return std::nullopt;
}

void Delays::NoteStop(const Tap& tap) {
  const History& history = tap.history;
  const std::size_t horizon = tap.index + (is_taylor_ ? 1 : kPiecesInAStep);
  std::size_t next = tap.index + 1;
  while (next < std::min(horizon, history.size()) && history[next].stretch == tap.piece.stretch)
    ++next;
  if (!tap.is_early() && next == history.size()) return;
  const double end = tap.is_early() ? 0 : history[next].begin;
  const bool arrives = tap.is_early() || history[next].stretch != tap.piece.stretch;
  if (!tap.lag_moves && (arrives || !is_taylor_)) stop_ = std::min(stop_, end + tap.lag);
  if (tap.lag_moves && !arrives && !is_taylor_) {
    const double now = point_.elapsed();
    stop_ = std::min(stop_, now + Margin(tap) + (end - (now - tap.lag)) / std::max(1.0, tap.speed));
  }
}

bool Delays::Overlap(Workspace& workspace, double expected, double room) {
  if (!any_moves_) return true;
  std::vector<Tap*> taps;
  bool is_forced = false;
  for (Tap& tap : taps_) {
    if (!tap.is_lagged || tap.is_held() || tap.is_early() || tap.index + 1 < tap.history.size())
      continue;
    taps.push_back(&tap);
    is_forced = is_forced || tap.lag <= Margin(tap) || tap.history.is_open();
  }
  if (taps.empty() || (!is_forced && --steps_until_overlap_ > 0)) return true;
  if (is_taylor_) workspace.Expand();
  const double reach = std::min(Reach(workspace, expected), room);
  std::erase_if(taps, [&](const Tap* tap) {
    return !(kLagsWorthOverlap * tap->lag <= reach) && tap->lag > Margin(*tap);
  });
  if (!taps.empty() && Iterate(workspace, taps, reach)) return true;
  for (const Tap* tap : taps) Write(*tap, tap->piece);
  if (!is_taylor_ && !taps.empty()) workspace.Expand();
  steps_until_overlap_ = is_taylor_ ? kStepsBetweenOverlaps : 1;
  return !is_forced;
}

// The signal's polynomial over this very step serves as its history, and the expansion is repeated
// until the two agree. Each pass gets one more order right.
bool Delays::Iterate(Workspace& workspace, std::span<Tap* const> taps, double reach) {
  const double now = point_.elapsed();
  std::vector<History::Piece> pieces;
  for (const Tap* tap : taps)
    pieces.push_back({now, now, now, 0, tap->piece.stretch, tap->piece.smoothness});
  double h = reach;
  for (int pass = 0, settled = 0; settled < std::ssize(taps); ++pass) {
    if (pass == kMostExpansions) return false;
    if (pass > 0) workspace.Expand();
    // A pass that is slow to settle over the whole step has done so over a shorter one.
    if (pass > 2 * workspace.table().order) reach /= 2;
    h = std::min(Reach(workspace, h), reach);
    settled = 0;
    for (std::size_t i = 0; const Tap* tap : taps) {
      const Polynomial series =
          SeriesAt(workspace, workspace.program().delays[tap->delay].signal + tap->element);
      Polynomial change = std::exchange(pieces[i].polynomial, series);
      change.degree = series.degree;
      for (int k = 0; k <= series.degree; ++k) change.c[k] -= series.c[k];
      const double tolerance = Tolerance(std::max(tap->size, series.SizeAt(h)));
      if (pass > 0 && change.SizeAt(std::max(h, tap->lag)) <= tolerance / 16) ++settled;
      Write(*tap, pieces[i++]);
    }
  }
  for (std::size_t i = 0; const Tap* tap : taps) {
    if (!tap->history.is_open() &&
        !tap->history.Agrees(pieces[i], now - tap->lag, 2 * Tolerance(tap->size)))
      return false;
    ++i;
  }
  for (std::size_t i = 0; Tap * tap : taps) {
    tap->piece = pieces[i++];
    tap->low = std::max(tap->low, now - tap->lag - h);
    tap->high = now + h;
  }
  return h > 0;
}

double Delays::Limit(const Workspace& workspace, double h) {
  if (!any_moves_) return h;
  const double now = point_.elapsed();
  for (Tap& tap : taps_) {
    if (!tap.is_lagged) continue;
    const double margin = Margin(tap);
    if (!tap.lag_moves) {
      const double left = tap.high + tap.lag - now;
      if (left < h - margin) h = (now + std::max(left, margin)) - now;
      continue;
    }
    // The step ends just past a border, so that the next one finds itself on the other side.
    const auto stay_above = [&](const Polynomial& g, double sign, double bound) {
      if (std::isinf(bound)) return;
      Polynomial distance = g;
      for (double& c : distance.c) c *= sign;
      distance.c[0] = std::max(distance.c[0] - sign * bound, 0.0) + margin;
      const double time = CarefulFirstRoot(distance, h, 0, margin).time;
      if (time < h) h = std::min(h, (now + std::max(time, margin)) - now);
    };
    const Polynomial lag =
        SeriesAt(workspace, workspace.program().delays[tap.delay].lag + tap.element);
    Polynomial u = lag;
    for (double& c : u.c) c = -c;
    u.c[0] += now;
    tap.speed = u.c[1] += 1;
    u.degree = std::max(u.degree, 1);
    stay_above(u, 1, tap.low);
    stay_above(u, -1, tap.high);
    stay_above(lag, 1, -margin - 2 * problem_.rtol() * tap.history.longest_lag);
  }
  return h;
}

bool Delays::Record(Workspace& workspace, double h) {
  const double start = recorded_;
  const double now = point_.elapsed();
  smoothness_ = History::kSmooth + 1;
  is_at_instant_ = false;
  if (any_moves_) workspace.Call(workspace.program().kernels.signals);
  bool was_foreseen = true;
  for (Tap& tap : taps_) {
    if (!tap.is_lagged) continue;
    History& history = tap.history;
    if (!tap.is_held()) {
      Polynomial series =
          SeriesAt(workspace, workspace.program().delays[tap.delay].signal + tap.element);
      const double end = tap.end = At(tap, tap.places->signal);
      const double tolerance = Tolerance(std::max(tap.size, std::abs(end)));
      if (tap.assumed &&
          !(std::abs(tap.assumed->At(now) - end) <= kTolerancesOfSurprise * tolerance)) {
        was_foreseen = false;
        tap.assumed.reset();
      }
      // Next to a point with no series, CVODE steps far beyond the radius.
      const double change = end - series.c[0];
      if (std::abs(series.At(h).value - end) > std::abs(change) + kTolerancesOfSurprise * tolerance)
        series = {{series.c[0]}};
      history.Add(series, start, h, tolerance);
    }
    const bool is_bounded = tap.longest_lag < kNoBound;
    const double kept = is_bounded ? tap.longest_lag : kLagsKept * history.longest_lag;
    history.Forget(start - kept - Margin(tap), is_bounded ? 0 : kPiecesKept);
  }
  return was_foreseen;
}

void Delays::Foresee(Workspace& workspace) {
  const auto has_just_begun = [](const Tap& tap) {
    return tap.is_lagged && !tap.is_held() && !tap.is_early() && tap.history.is_open() &&
           tap.index + 1 == tap.history.size();
  };
  if (std::ranges::none_of(taps_, has_just_begun)) return;
  const std::span<const double> state = workspace.point().state();
  std::copy_n(workspace.Rates(), state.size(), workspace.Row(1));
  std::ranges::copy(state, workspace.Row(0));
  for (int k = 2; k <= codegen::kCvodeOrder; ++k) std::fill_n(workspace.Row(k), state.size(), 0.0);
  workspace.Expand();
  for (Tap& tap : taps_) {
    if (!has_just_begun(tap)) continue;
    const Polynomial series =
        SeriesAt(workspace, workspace.program().delays[tap.delay].signal + tap.element);
    tap.piece.polynomial = {{series.c[0], series.c[1]}, 1};
    Write(tap, tap.piece);
  }
}

void Delays::LookBack(Workspace& workspace, bool is_trial) {
  if (is_trial && std::ranges::any_of(taps_, &Tap::lag_moves))
    workspace.Call(workspace.program().kernels.signals);
  for (Tap& tap : taps_) {
    if (!tap.is_lagged || tap.is_held() || tap.is_early()) continue;
    if (!is_trial) {
      Write(tap, tap.piece);
      continue;
    }
    const double u = point_.elapsed() - (tap.lag_moves ? At(tap, tap.places->lag) : tap.lag);
    const std::size_t index = tap.history.FindInStretch(u, tap.index);
    const bool has_just_begun = tap.history.is_open() && tap.index + 1 == tap.history.size();
    Write(tap, has_just_begun ? tap.piece : PieceAt(tap, index));
    tap.assumed.reset();
    if (index + 1 == tap.history.size() && u > recorded_ && !tap.history.is_open())
      tap.assumed = tap.history[index];
  }
}

}  // namespace malkus::solve
