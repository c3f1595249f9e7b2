#include "malkus/sweep_client.h"

#include <memory>
#include <optional>
#include <vector>

#include "client/cpp/src/channel.h"
#include "client/cpp/src/sweep_assembler.h"
#include "client/cpp/src/sweep_spread.h"

namespace malkus::client {

absl::StatusOr<v1::SweepSummary> SweepClient::Sweep(v1::SweepRequest request,
                                                    const SweepObserver& observer) const {
  request.set_packed(true);
  Channel& channel = Channel::Of(connection_);
  if (request.bands().empty()) {
    const std::vector<std::shared_ptr<Channel>> servers = channel.Replicas();
    if (servers.size() > 1) return SpreadSweep(servers, request, observer);
  }

  SweepAssembler assembler(request.selection(), observer);
  v1::SweepHeader header;
  std::optional<v1::SweepSummary> summary;
  v1::SweepResponse response;
  std::vector<double> row;  // Of the bands.
  const auto add_bands = [&] {
    const int columns = header.columns_size() - (header.time_recorded() ? 1 : 0);
    for (const double number : response.bands()) {
      row.push_back(number);
      if (std::ssize(row) < 2 + std::int64_t{columns} * request.bands_size()) continue;
      absl::Status taken = observer.on_bands ? observer.on_bands(row) : absl::OkStatus();
      if (!taken.ok()) return taken;
      row.clear();
    }
    return absl::OkStatus();
  };
  const absl::Status status = channel.Stream(kSweepMethod, request, response, [&] {
    if (response.has_header())
      return JoinHeader(response.header(), header) ? assembler.Begin(header) : absl::OkStatus();
    if (response.has_summary()) summary = response.summary();
    absl::Status added = assembler.Add(response);
    if (added.ok()) added = add_bands();
    return added.ok() ? assembler.Report(response.runs_ended()) : added;
  });
  if (!status.ok()) return status;
  if (!summary || !assembler.complete() || !row.empty()) return GarbledSweep();
  return *summary;
}

}  // namespace malkus::client
