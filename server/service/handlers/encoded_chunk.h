#pragma once

#include <cstddef>
#include <cstdint>

#include "malkus/v1/simulation.pb.h"
#include "server/engine/solve/state/rows.h"

namespace malkus::service {

// The bytes of a v1::SimulateResponse with a chunk of rows. They are written straight from the
// rows, since a copy by way of the message would cost half as much as computing them.
class EncodedChunk {
 public:
  // Of `row_count` rows from `first_row`, and the columns from `first_column` up to `end_column`.
  EncodedChunk(const solve::Rows& rows, std::size_t first_row, std::size_t row_count,
               std::size_t first_column, std::size_t end_column, double t_reached);

  std::size_t size() const;
  void Write(std::uint8_t* out) const;

 private:
  const solve::Rows& rows_;
  std::size_t first_row_;
  std::size_t end_column_;
  v1::TrajectoryChunk head_;  // All but the values.
  std::size_t value_bytes_;
  std::size_t chunk_bytes_;
};

}  // namespace malkus::service
