#include "malkus/identification_client.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "client/cpp/src/channel.h"

namespace malkus::client {
namespace {

constexpr std::size_t kPartBytes = 256 << 10;

// Data, cut into parts that each fit a message.
class Parts {
 public:
  virtual ~Parts() = default;
  // Goes back to the start, for a retry.
  virtual absl::Status Rewind() = 0;
  // Sets `data` and `continues`, or gives false after the last part.
  virtual absl::StatusOr<bool> Next(v1::FitStreamRequest& request) = 0;
  virtual double fraction() const = 0;
};

class RequestParts final : public Parts {
 public:
  explicit RequestParts(const v1::FitRequest& request)
      : whole_(request), total_(request.ByteSizeLong()) {}

  absl::Status Rewind() override {
    dataset_ = 0;
    offset_ = sent_ = 0;
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Next(v1::FitStreamRequest& request) override {
    if (dataset_ == whole_.data_size()) return false;
    const v1::Dataset& from = whole_.data(dataset_);
    v1::Dataset& part = *request.mutable_data();
    request.set_continues(offset_ > 0);
    part.set_name(from.name());
    std::size_t size = from.file().size();  // In bytes or in rows.
    std::size_t step = kPartBytes;
    if (from.has_file()) part.set_file(from.file().substr(offset_, step));
    if (from.has_columns()) {
      step = 1 + kPartBytes / sizeof(double) / std::max(1, from.columns().columns_size());
      v1::DataColumns& columns = *part.mutable_columns();
      for (const v1::DataColumn& column : from.columns().columns()) {
        const std::size_t rows = column.values_size();
        v1::DataColumn& slice = *columns.add_columns();
        slice.set_name(column.name());
        slice.mutable_values()->Add(column.values().data() + std::min(rows, offset_),
                                    column.values().data() + std::min(rows, offset_ + step));
        size = std::max(size, rows);
      }
    }
    sent_ += part.ByteSizeLong();
    offset_ += step;
    if (offset_ >= size) {
      ++dataset_;
      offset_ = 0;
    }
    return true;
  }

  double fraction() const override {
    return static_cast<double>(sent_) / static_cast<double>(total_ + 1);
  }

 private:
  const v1::FitRequest& whole_;
  std::size_t total_;
  int dataset_ = 0;
  std::size_t offset_ = 0;
  std::size_t sent_ = 0;
};

class FileParts final : public Parts {
 public:
  explicit FileParts(const std::vector<std::string>& paths) : paths_(paths) {
    for (const std::string& path : paths) {
      std::error_code unknown;
      const std::uintmax_t size = std::filesystem::file_size(path, unknown);
      total_ += unknown ? 0 : size;
    }
  }

  absl::Status Rewind() override {
    if (read_a_pipe_) {
      return absl::ResourceExhaustedError(
          "the server was busy or went away, and data from a pipe cannot be sent again");
    }
    file_.reset();
    next_ = sent_ = 0;
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Next(v1::FitStreamRequest& request) override {
    request.set_continues(file_ != nullptr);
    if (file_ == nullptr) {
      if (next_ == paths_.size()) return false;
      const std::string& path = paths_[next_++];
      file_.reset(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"));
      if (file_ == nullptr) return Unreadable();
      read_a_pipe_ = read_a_pipe_ || path == "-" || std::ftell(file_.get()) < 0;
      request.mutable_data()->set_name(path == "-" ? "<stdin>" : ValidText(path));
    }
    std::string& bytes = *request.mutable_data()->mutable_file();
    bytes.resize(kPartBytes);
    bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file_.get()));
    if (std::ferror(file_.get()) != 0) return Unreadable();
    sent_ += bytes.size();
    if (bytes.size() < kPartBytes) file_.reset();
    return true;
  }

  double fraction() const override {
    return total_ == 0 ? 0 : static_cast<double>(sent_) / static_cast<double>(total_);
  }

 private:
  struct Closer {
    void operator()(std::FILE* file) const {
      if (file != stdin) std::fclose(file);
    }
  };

  // A path may hold any bytes, but a message's strings must be UTF-8.
  static std::string ValidText(std::string text) {
    if (!google::protobuf::internal::IsStructurallyValidUTF8(text)) {
      std::ranges::replace_if(text, [](char c) { return (c & 0x80) != 0; }, '?');
    }
    return text;
  }

  absl::Status Unreadable() const {
    return absl::InvalidArgumentError(absl::StrCat("cannot read ", paths_[next_ - 1], ": ",
                                                   std::generic_category().message(errno)));
  }

  const std::vector<std::string>& paths_;
  std::uintmax_t total_ = 0;
  std::size_t next_ = 0;
  std::size_t sent_ = 0;
  std::unique_ptr<std::FILE, Closer> file_;
  bool read_a_pipe_ = false;
};

absl::Status NoFitResult() {
  return absl::InternalError("the server ended the call without a result");
}

absl::StatusOr<v1::FitResult> FitInParts(const Connection& connection, Parts& parts,
                                         const v1::ColumnRoles& columns,
                                         const v1::FitOptions& options,
                                         const FitObserver& observer) {
  v1::FitStreamRequest request;
  v1::FitProgress sending;
  sending.set_stage("sending");
  const auto next = [&](std::size_t index) -> absl::StatusOr<bool> {
    request.Clear();
    if (index == 0) {
      if (absl::Status status = parts.Rewind(); !status.ok()) return status;
      *request.mutable_columns() = columns;
      *request.mutable_options() = options;
    }
    sending.set_fraction(std::min(1.0, parts.fraction()));
    if (observer) observer(sending);
    return parts.Next(request);
  };
  v1::FitStreamResponse response;
  absl::StatusOr<v1::FitResult> result = NoFitResult();
  const absl::Status status =
      Channel::Of(connection)
          .Upload("IdentificationService/FitStream", request, next, response, [&] {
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
    RequestParts parts(request);
    return FitInParts(connection_, parts, request.columns(), request.options(), observer);
  }
  auto response =
      Channel::Of(connection_).Unary<v1::FitResponse>("IdentificationService/Fit", request);
  if (!response.ok()) return response.status();
  return std::move(*response->mutable_result());
}

absl::StatusOr<v1::FitResult> IdentificationClient::FitFiles(const std::vector<std::string>& paths,
                                                             const v1::ColumnRoles& columns,
                                                             const v1::FitOptions& options,
                                                             const FitObserver& observer) const {
  FileParts parts(paths);
  return FitInParts(connection_, parts, columns, options, observer);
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
