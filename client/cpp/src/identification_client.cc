#include "malkus/identification_client.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "client/cpp/src/channel.h"
#include "client/cpp/src/input_file.h"

namespace malkus::client {
namespace {

constexpr std::size_t kPartBytes = 256 << 10;

// Sends a part of a trajectory. False if the call takes no more.
using SendPart = std::function<bool(v1::Dataset part, bool continues, bool test)>;

// The part from that byte or row on, and moves `offset` past it. It is 0 again after the last part.
v1::Dataset NextPart(const v1::Dataset& whole, std::size_t& offset) {
  v1::Dataset part;
  part.set_name(whole.name());
  part.set_by(whole.by());
  part.set_sheet(whole.sheet());
  if (whole.has_sample_time()) part.set_sample_time(whole.sample_time());
  std::size_t size = whole.file().size();
  std::size_t step = kPartBytes;
  if (whole.has_file()) part.set_file(whole.file().substr(offset, step));
  if (whole.has_columns()) {
    step = 1 + kPartBytes / sizeof(double) / std::max(1, whole.columns().columns_size());
    v1::DataColumns& columns = *part.mutable_columns();
    for (const v1::DataColumn& column : whole.columns().columns()) {
      const std::size_t rows = column.values_size();
      v1::DataColumn& slice = *columns.add_columns();
      slice.set_name(column.name());
      slice.mutable_values()->Add(column.values().data() + std::min(rows, offset),
                                  column.values().data() + std::min(rows, offset + step));
      size = std::max(size, rows);
    }
  }
  offset = offset + step < size ? offset + step : 0;
  return part;
}

absl::Status SendDatasets(const v1::FitRequest& request, const SendPart& send) {
  for (int i = 0; i < request.data_size() + request.test_size(); ++i) {
    const bool test = i >= request.data_size();
    const v1::Dataset& whole = test ? request.test(i - request.data_size()) : request.data(i);
    std::size_t offset = 0;
    do {
      const bool continues = offset > 0;
      if (!send(NextPart(whole, offset), continues, test)) return absl::OkStatus();
    } while (offset > 0);
  }
  return absl::OkStatus();
}

absl::Status SendFiles(const std::vector<std::string>& paths, const FitFileOptions& files,
                       bool& read_a_pipe, const SendPart& send) {
  if (read_a_pipe) {
    return absl::ResourceExhaustedError(
        "the server was busy or went away, and data from a pipe cannot be sent again");
  }
  for (std::size_t i = 0; i < paths.size() + files.test.size(); ++i) {
    const bool test = i >= paths.size();
    const std::string& path = test ? files.test[i - paths.size()] : paths[i];
    const InputFile file = OpenInput(path);
    if (file == nullptr) return CannotRead(path, errno);
    read_a_pipe = read_a_pipe || path == "-" || std::ftell(file.get()) < 0;
    for (bool continues = false, full = true; full; continues = true) {
      v1::Dataset part = continues ? v1::Dataset() : files.layout;
      if (!continues) part.set_name(NameOfData(path));
      if (!ReadMore(file, kPartBytes, *part.mutable_file())) return CannotRead(path, errno);
      full = part.file().size() == kPartBytes;
      if (!send(std::move(part), continues, test)) return absl::OkStatus();
    }
  }
  return absl::OkStatus();
}

absl::Status NoFitResult() {
  return absl::InternalError("the server ended the call without a result");
}

// `send_data` may be called again, for a retry. `total_bytes` is 0 if it is not known.
absl::StatusOr<v1::FitResult> FitInParts(
    const Connection& connection, const std::function<absl::Status(const SendPart&)>& send_data,
    std::size_t total_bytes, const v1::ColumnRoles& columns, const v1::FitOptions& options,
    const FitObserver& observer) {
  const auto send_all = [&](const Channel::Send& send) {
    v1::FitProgress sending;
    sending.set_stage("sending");
    if (observer) observer(sending);
    v1::FitStreamRequest request;
    *request.mutable_columns() = columns;
    *request.mutable_options() = options;
    if (!send(request)) return absl::OkStatus();
    request.Clear();
    double sent = 0;
    return send_data([&](v1::Dataset part, bool continues, bool test) {
      sent += static_cast<double>(part.ByteSizeLong());
      *request.mutable_data() = std::move(part);
      request.set_continues(continues);
      request.set_test(test);
      if (!send(request)) return false;
      if (total_bytes > 0) sending.set_fraction(std::min(1.0, sent / total_bytes));
      if (observer) observer(sending);
      return true;
    });
  };
  v1::FitStreamResponse response;
  absl::StatusOr<v1::FitResult> result = NoFitResult();
  const absl::Status status =
      Channel::Of(connection).Upload("IdentificationService/FitStream", send_all, response, [&] {
        if (response.has_progress() && observer) observer(response.progress());
        if (response.has_result()) result = std::move(*response.mutable_result());
        return absl::OkStatus();
      });
  if (!status.ok()) return status;
  return result;
}

}  // namespace

absl::StatusOr<v1::FitResult> IdentificationClient::Fit(const v1::FitRequest& request,
                                                        const FitObserver& observer) const {
  if (observer || request.ByteSizeLong() > kPartBytes) {
    return FitInParts(connection_, std::bind_front(SendDatasets, std::cref(request)),
                      request.ByteSizeLong(), request.columns(), request.options(), observer);
  }
  auto response =
      Channel::Of(connection_).Unary<v1::FitResponse>("IdentificationService/Fit", request);
  if (!response.ok()) return response.status();
  return std::move(*response->mutable_result());
}

absl::StatusOr<v1::FitResult> IdentificationClient::FitFiles(const std::vector<std::string>& paths,
                                                             const v1::ColumnRoles& columns,
                                                             const v1::FitOptions& options,
                                                             const FitObserver& observer,
                                                             const FitFileOptions& files) const {
  std::size_t total_bytes = 0;
  for (const std::string& path : paths) {
    std::error_code unknown;
    const std::uintmax_t size = std::filesystem::file_size(path, unknown);
    total_bytes += unknown ? 0 : size;
  }
  bool read_a_pipe = false;
  const auto send_files = [&](const SendPart& send) {
    return SendFiles(paths, files, read_a_pipe, send);
  };
  return FitInParts(connection_, send_files, total_bytes, columns, options, observer);
}

absl::StatusOr<v1::DistillResponse> IdentificationClient::Distill(
    const v1::DistillRequest& request, const FitObserver& observer) const {
  v1::DistillResponse response;
  absl::StatusOr<v1::DistillResponse> last = NoFitResult();
  const absl::Status status =
      Channel::Of(connection_).Stream("IdentificationService/Distill", request, response, [&] {
        if (response.has_progress() && observer) observer(response.progress());
        if (response.has_result()) last = response;
        return absl::OkStatus();
      });
  if (!status.ok()) return status;
  return last;
}

}  // namespace malkus::client
