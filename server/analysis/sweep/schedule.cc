#include "server/analysis/sweep/schedule.h"

#include <algorithm>
#include <utility>

#include "server/engine/solve/state/problem.h"

namespace malkus::sweep {
namespace {

// A block's results take at most this, unless its lanes alone need more. A worker may be two blocks
// ahead of the slowest.
constexpr std::size_t kBlockMemory = 1 << 20;
// Blocks grow until they take this long, which hides the idle lanes and the turn at their ends.
constexpr double kBlockSeconds = 0.01;
constexpr double kLeastBlockSeconds = 0.001;
// Lanes stay nearly full if each has this many runs.
constexpr std::uint64_t kRunsPerLane = 8;

std::uint64_t DivideUp(std::uint64_t a, std::uint64_t b) { return (a + b - 1) / b; }

std::size_t MemoryOfResult(const Plan& plan) {
  const bool keeps_rows = plan.needs_rows() || plan.reduction.needs_step();
  const std::size_t for_column = plan.reduction.statistics.size() + plan.reduction.most_maxima +
                                 (keeps_rows ? plan.grid.last_row + 1 : 0);
  // A packed result has no message, and its runner keeps a few pointers for it.
  return (plan.packed && plan.has_plain_results() ? 4 * sizeof(void*) : 3 * sizeof(v1::RunResult)) +
         sizeof(double) *
             (plan.design.width() + solve::ColumnCount(*plan.shape.system) * for_column);
}

}  // namespace

absl::StatusOr<Schedule> Schedule::Create(const std::shared_ptr<const Plan>& plan, int workers,
                                          codegen::Cache& cache) {
  Schedule schedule;
  schedule.runs_ = plan->runs;
  for (auto seats = std::clamp<std::uint64_t>(plan->runs.count, 1, workers); seats > 0; --seats) {
    schedule.seats_.push_back(std::make_shared<Seat>(plan, cache));
  }
  const absl::StatusOr<std::size_t> lanes = schedule.seats_[0]->runner.Learn(plan->shape);
  if (!lanes.ok()) return lanes.status();
  schedule.lanes_ = *lanes;
  // Rows are held until their run is next, so the workers must stay close together.
  schedule.largest_block_ =
      plan->trajectories
          ? kRunsPerLane
          : std::max(kBlockMemory / MemoryOfResult(*plan) / *lanes, std::size_t{1}) * *lanes;
  for (const auto& seat : schedule.seats_) {
    seat->block_size = std::min(kRunsPerLane * *lanes, schedule.largest_block_);
    seat->totals = seat->runner.totals();
  }
  return schedule;
}

void Schedule::Collect() {
  for (const auto& seat : seats_) {
    if (!seat->lent || !seat->turn_taken.exchange(false, std::memory_order_acquire)) continue;
    seat->lent = false;
    seat->totals = seat->runner.totals();
    for (Parcel& parcel : seat->runner.TakeParcels()) {
      memory_ += parcel.memory();
      seat->block->parcels.push_back(std::move(parcel));
    }
    if (seat->runner.need() != Runner::Need::kStart) continue;
    std::exchange(seat->block, nullptr)->complete = true;
    const double seconds = seat->totals.statistics.solve_seconds;
    if (seconds - std::exchange(seat->seconds_before_block, seconds) < kBlockSeconds) {
      seat->block_size = std::min(2 * seat->block_size, largest_block_);
    }
  }
}

std::shared_ptr<Schedule::Seat> Schedule::NextTurn() {
  for (const auto& seat : seats_) {
    if (seat->lent || !HasRoomFor(seat->block)) continue;
    if (seat->block == nullptr) {
      if (dealt_ == runs_.count) continue;
      const std::uint64_t size = NextBlockSize(*seat);
      seat->runner.Start({runs_[dealt_], runs_.stride, size});
      seat->block = &blocks_.emplace_back();
      dealt_ += size;
    }
    seat->lent = true;
    return seat;
  }
  return nullptr;
}

// Blocks shrink towards the end, so that the workers finish together.
std::uint64_t Schedule::NextBlockSize(const Seat& seat) const {
  const std::uint64_t left = runs_.count - dealt_;
  const std::uint64_t unit = std::min<std::uint64_t>(lanes_, DivideUp(runs_.count, seats_.size()));
  const std::uint64_t share =
      seats_.size() == 1 ? left : DivideUp(left, 2 * seats_.size() * unit) * unit;
  // But blocks so short would lose more at their ends than they even out.
  const std::uint64_t done = seat.totals.ended;
  const double in_least_time = kLeastBlockSeconds * static_cast<double>(done) /
                               std::max(seat.totals.statistics.solve_seconds, 1e-6);
  const std::uint64_t fair = std::max(DivideUp(runs_.count, seats_.size()), done) - done;
  const std::uint64_t least = std::min(static_cast<std::uint64_t>(in_least_time), fair);
  return std::min({left, std::max(share, least / unit * unit), seat.block_size});
}

// The earliest block under way must go on whatever the others hold, since they wait for it.
bool Schedule::HasRoomFor(const Block* block) const {
  if (memory_ < 2 * kBlockMemory * seats_.size()) return true;
  const auto earliest = std::ranges::find(blocks_, false, &Block::complete);
  return earliest != blocks_.end() && &*earliest == block && ready_bytes() < Parcel::kMostBytes;
}

std::size_t Schedule::ready_bytes() const {
  std::size_t bytes = 0;
  for (const Block& block : blocks_) {
    for (const Parcel& parcel : block.parcels) bytes += parcel.bytes;
    if (!block.complete) break;
  }
  return bytes;
}

void Schedule::TakeResults(std::size_t most_bytes, v1::SweepResponse& response) {
  while (!blocks_.empty()) {
    for (std::deque<Parcel>& parcels = blocks_.front().parcels; !parcels.empty();
         parcels.pop_front()) {
      if (parcels.front().bytes > most_bytes) return;
      most_bytes -= parcels.front().bytes;
      memory_ -= parcels.front().memory();
      for (v1::RunResult& result : parcels.front().results) response.add_results()->Swap(&result);
    }
    if (!blocks_.front().complete) return;
    blocks_.pop_front();
  }
}

bool Schedule::idle() const {
  return std::ranges::none_of(seats_, [](const auto& seat) { return seat->lent; });
}

Totals Schedule::totals() const {
  Totals sum;
  for (const auto& seat : seats_) {
    sum.statistics.Add(seat->totals.statistics);
    sum.ended += seat->totals.ended;
    sum.failed += seat->totals.failed;
  }
  return sum;
}

}  // namespace malkus::sweep
