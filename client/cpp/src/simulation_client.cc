#include "malkus/simulation_client.h"

#include <algorithm>

#include "client/cpp/src/channel.h"

namespace malkus::client {
namespace {

// Joins what the server has split over messages, and refuses a stream that does not add up.
class TrajectoryAssembler {
 public:
  explicit TrajectoryAssembler(const TrajectoryObserver& observer) : observer_(observer) {}

  absl::Status Add(const v1::SimulateResponse& response) {
    if (response.has_header()) return AddHeader(response.header());
    if (response.has_chunk()) return AddChunk(response.chunk());
    if (response.has_summary()) {
      *summary_.mutable_statistics() = response.summary().statistics();
      *summary_.mutable_warnings() = response.summary().warnings();
      summary_.mutable_checkpoint()->append(response.summary().checkpoint());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<v1::RunSummary> Finish() {
    if (!summary_.has_statistics() || summary_.statistics().rows() != rows_) return Garbled();
    return std::move(summary_);
  }

 private:
  static absl::Status Garbled() {
    return absl::DataLossError("the server's stream of rows is incomplete or out of order");
  }

  absl::Status AddHeader(const v1::TrajectoryHeader& part) {
    header_.MergeFrom(part);
    if (width_ > 0 || std::cmp_greater(header_.columns_size(), header_.column_count())) {
      return Garbled();
    }
    if (std::cmp_less(header_.columns_size(), header_.column_count())) return absl::OkStatus();
    width_ = header_.column_count();
    return observer_.on_header ? observer_.on_header(header_) : absl::OkStatus();
  }

  absl::Status AddChunk(const v1::TrajectoryChunk& chunk) {
    std::span<const double> values(chunk.values().data(), chunk.values().size());
    if (width_ == 0 || chunk.first_column() != wide_row_.size()) return Garbled();
    if (chunk.row_count() == 1 && values.size() < width_) {
      wide_row_.insert(wide_row_.end(), values.begin(), values.end());
      if (wide_row_.size() < width_) return absl::OkStatus();
      values = wide_row_;
    }
    if (values.size() != chunk.row_count() * width_) return Garbled();

    rows_ += chunk.row_count();
    const RowBlock block(values, width_, chunk.t_reached());
    absl::Status status = observer_.on_rows ? observer_.on_rows(block) : absl::OkStatus();
    wide_row_.clear();
    return status;
  }

  const TrajectoryObserver& observer_;
  v1::TrajectoryHeader header_;
  std::size_t width_ = 0;  // Once the header is whole.
  std::vector<double> wide_row_;
  std::uint64_t rows_ = 0;
  v1::RunSummary summary_;
};

}  // namespace

std::span<const double> Trajectory::column(std::string_view name) const {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return {};
  return columns[found - names.begin()];
}

TrajectoryObserver Trajectory::Collector() {
  const auto take_names = [this](const v1::TrajectoryHeader& header) {
    names.assign(header.columns().begin(), header.columns().end());
    columns.assign(names.size(), {});
    return absl::OkStatus();
  };
  const auto take_rows = [this](const RowBlock& block) {
    for (std::size_t c = 0; c < block.column_count(); ++c) {
      std::vector<double>& column = columns[c];
      column.insert(column.end(), block.column(c).begin(), block.column(c).end());
    }
    return absl::OkStatus();
  };
  return {take_names, take_rows};
}

absl::StatusOr<v1::ListModelsResponse> SimulationClient::ListModels() const {
  return Channel::Of(connection_)
      .Unary<v1::ListModelsResponse>("SimulationService/ListModels", v1::ListModelsRequest());
}

absl::StatusOr<v1::CheckModelResponse> SimulationClient::CheckModel(
    const v1::CheckModelRequest& request) const {
  return Channel::Of(connection_)
      .Unary<v1::CheckModelResponse>("SimulationService/CheckModel", request);
}

absl::StatusOr<v1::ExportModelResponse> SimulationClient::ExportModel(
    const v1::ExportModelRequest& request) const {
  return Channel::Of(connection_)
      .Unary<v1::ExportModelResponse>("SimulationService/ExportModel", request);
}

absl::StatusOr<v1::RunSummary> SimulationClient::Simulate(
    const v1::SimulateRequest& request, const TrajectoryObserver& observer) const {
  TrajectoryAssembler assembler(observer);
  v1::SimulateRequest sent = request;
  if (!sent.has_large_chunks()) sent.set_large_chunks(true);
  v1::SimulateResponse response;
  const absl::Status status =
      Channel::Of(connection_).Stream("SimulationService/Simulate", sent, response, [&] {
        return assembler.Add(response);
      });
  if (!status.ok()) return status;
  return assembler.Finish();
}

absl::StatusOr<Trajectory> SimulationClient::Simulate(const v1::SimulateRequest& request) const {
  Trajectory trajectory;
  absl::StatusOr<v1::RunSummary> summary = Simulate(request, trajectory.Collector());
  if (!summary.ok()) return summary.status();
  trajectory.summary = *std::move(summary);
  return trajectory;
}

}  // namespace malkus::client
