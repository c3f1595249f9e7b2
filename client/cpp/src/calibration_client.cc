#include "malkus/calibration_client.h"

#include <cerrno>
#include <cstdio>

#include "client/cpp/src/channel.h"
#include "client/cpp/src/input_file.h"

namespace malkus::client {

absl::StatusOr<v1::CalibrationResult> CalibrationClient::Calibrate(
    const v1::CalibrateRequest& request, const CalibrationObserver& observer) const {
  v1::CalibrateResponse response;
  absl::StatusOr<v1::CalibrationResult> result =
      absl::InternalError("the server ended the call without a result");
  const absl::Status status =
      Channel::Of(connection_).Stream("CalibrationService/Calibrate", request, response, [&] {
        if (response.has_result()) result = std::move(*response.mutable_result());
        return response.has_progress() && observer ? observer(response.progress())
                                                   : absl::OkStatus();
      });
  if (!status.ok()) return status;
  return result;
}

absl::StatusOr<v1::Dataset> LoadDataset(const std::string& path) {
  // Half of what one message can hold, and far above a server's default limit.
  constexpr std::size_t kMostBytes = std::size_t{1} << 30;
  const InputFile input = OpenInput(path);
  if (input == nullptr) return CannotRead(path, errno);
  v1::Dataset data;
  data.set_name(NameOfData(path));
  while (std::feof(input.get()) == 0) {
    if (!ReadMore(input, 1 << 16, *data.mutable_file())) return CannotRead(data.name(), errno);
    if (data.file().size() > kMostBytes) return CannotRead(data.name(), EFBIG);
  }
  return data;
}

}  // namespace malkus::client
