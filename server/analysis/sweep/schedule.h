#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "server/analysis/sweep/runner.h"

namespace malkus::sweep {

// Deals blocks of a sweep's runs to one runner for each worker, and puts their results in order.
// Its memory is bounded: runners get no turns while too many results wait to be taken.
//
// One thread at a time may use it, while others take the turns.
class Schedule {
  struct Seat;

 public:
  // The loan of a runner, for one slice. It may outlive the schedule.
  class Turn {
   public:
    // For what it needs before Take().
    Runner& runner() const;
    // Advances the runner and gives it back.
    void Take(std::chrono::steady_clock::duration slice) const;

   private:
    friend class Schedule;
    explicit Turn(std::shared_ptr<Seat> seat) : seat_(std::move(seat)) {}
    std::shared_ptr<Seat> seat_;
  };

  // INVALID_ARGUMENT for options that make no sense.
  static absl::StatusOr<Schedule> Create(const std::shared_ptr<const Plan>& plan, const Runs& runs,
                                         int workers, codegen::Cache& cache);

  // Gathers what the turns that have been taken have done.
  void Collect();
  // A runner that has work, if there is room for its results.
  std::optional<Turn> NextTurn();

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
  struct Block {
    std::deque<Parcel> parcels;
    bool complete = false;
  };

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
