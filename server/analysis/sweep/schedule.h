#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "server/analysis/sweep/runner.h"

namespace malkus::sweep {

// Deals blocks of a sweep's runs to one runner for each worker, and puts their results in order.
// Its memory is bounded: runners get no turns while too many results wait to be taken.
//
// One thread at a time may use it, while others take the turns.
class Schedule {
  struct Block {
    std::deque<Parcel> parcels;
    bool complete = false;
  };

 public:
  // A runner, which is lent for one turn at a time. It may outlive the schedule.
  struct Seat {
    Seat(const std::shared_ptr<const Plan>& plan, codegen::Cache& cache) : runner(plan, cache) {}

    // Advances the runner and gives it back.
    void TakeTurn(std::chrono::steady_clock::duration slice) {
      runner.Advance(std::chrono::steady_clock::now() + slice);
      turn_taken.store(true, std::memory_order_release);
    }

    Runner runner;
    std::atomic<bool> turn_taken = false;

    // The rest is the schedule's own.
    bool lent = false;
    Block* block = nullptr;
    std::uint64_t block_size = 0;
    double seconds_before_block = 0;
    Totals totals;  // The runner's, when it was last here.
  };

  // INVALID_ARGUMENT for options that make no sense.
  static absl::StatusOr<Schedule> Create(const std::shared_ptr<const Plan>& plan, int workers,
                                         codegen::Cache& cache);

  // Gathers what the turns that have been taken have done.
  void Collect();
  // A runner that has work, if there is room for its results. Else null.
  std::shared_ptr<Seat> NextTurn();

  // The size on the wire of the results that are next in order.
  std::size_t ready_bytes() const;
  // Moves the first of them into the response, up to that size.
  void TakeResults(std::size_t most_bytes, v1::SweepResponse& response);
  // No turn is out.
  bool idle() const;
  // Every result has been taken, and no turn is out.
  bool done() const { return dealt_ == runs_.count && blocks_.empty(); }

  Totals totals() const;
  std::size_t lanes() const { return lanes_; }

 private:
  Schedule() = default;
  std::uint64_t NextBlockSize(const Seat& seat) const;
  bool HasRoomFor(const Block* block) const;

  Runs runs_;
  std::uint64_t dealt_ = 0;
  std::size_t lanes_ = 1;
  std::uint64_t largest_block_ = 1;
  std::vector<std::shared_ptr<Seat>> seats_;
  std::deque<Block> blocks_;  // In order. Each has results that are yet to be taken.
  std::size_t memory_ = 0;    // Of their parcels.
};

}  // namespace malkus::sweep
