#include "server/service/handlers/fit_data.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/base/poll.h"
#include "server/io/convert/errors.h"
#include "server/io/tables/trajectories.h"

namespace malkus::service {

absl::Status FitData::Add(const v1::Dataset& dataset, bool continues, bool test) {
  if (dataset.content_case() == v1::Dataset::CONTENT_NOT_SET) {
    return absl::InvalidArgumentError("a dataset has neither columns nor a file");
  }
  if (continues && (!name_ || test != is_test_ || dataset.has_file() != (reader_ != nullptr))) {
    return absl::InvalidArgumentError(
        "`continues` is set, but no dataset of this kind came before");
  }
  if (!continues) {
    if (absl::Status status = EndTrajectory(); !status.ok()) return status;
    name_ = dataset.name().empty() ? absl::StrCat("dataset ", tables_.size() + tests_.size() + 1)
                                   : convert::FitText(dataset.name(), 1000);
    sample_time_ = dataset.has_sample_time() ? std::optional(dataset.sample_time()) : std::nullopt;
    by_ = dataset.by();
    is_test_ = test;
    const auto kind = sample_time_ ? tables::RowKind::kStep : tables::RowKind::kInstant;
    if (dataset.has_file()) reader_ = tables::MakeReader(*name_, {kind, dataset.sheet(), by_});
  }
  received_ += dataset.ByteSizeLong();
  return dataset.has_file() ? AddBytes(dataset.file()) : AddColumns(dataset.columns(), continues);
}

absl::Status FitData::AddBytes(std::string_view bytes) {
  absl::Status status = CheckSize(reader_->bytes_held());
  for (std::size_t at = 0; status.ok() && at < bytes.size(); at += kMessageBytes) {
    base::Poll();
    status = reader_->Append(bytes.substr(at, kMessageBytes));
    status.Update(CheckSize(reader_->bytes_held()));
  }
  return status;
}

absl::Status FitData::AddColumns(const v1::DataColumns& columns, bool continues) {
  if (!continues) {
    if (absl::Status status = CheckSize(columns.columns_size() * sizeof(tables::Column));
        !status.ok())
      return status;
    for (const v1::DataColumn& column : columns.columns())
      columns_.push_back({.heading = column.name()});
  }
  const auto same = [](const v1::DataColumn& part, const tables::Column& column) {
    return part.name().empty() || part.name() == column.heading;
  };
  if (!std::ranges::equal(columns.columns(), columns_, same)) {
    return absl::InvalidArgumentError(*name_ + " continues with other columns than it began with");
  }
  std::size_t bytes = 0;
  for (int c = 0; c < columns.columns_size(); ++c) {
    const auto& more = columns.columns(c).values();
    columns_[c].values.insert(columns_[c].values.end(), more.begin(), more.end());
    bytes += columns_[c].values.size() * sizeof(double);
  }
  return CheckSize(bytes);
}

absl::Status FitData::EndTrajectory() {
  if (!name_) return absl::OkStatus();
  absl::StatusOr<tables::Table> table =
      reader_ ? reader_->Finish() : tables::MakeTable(*name_, std::exchange(columns_, {}));
  name_.reset();
  reader_.reset();
  if (!table.ok()) return table.status();
  return tables::ForEachTrajectory(*std::move(table), by_, sample_time_, [this](tables::Table run) {
    held_ += sizeof run + run.source.size();
    for (const tables::Column& column : run.columns) {
      held_ += sizeof column + run.rows * sizeof(double);
      // Each run of a file has a copy of its texts.
      if (by_.empty()) continue;
      held_ += column.heading.size() + column.name.size() + column.unit.size();
      for (const std::string& label : column.labels) held_ += sizeof label + label.size();
    }
    (is_test_ ? tests_ : tables_).push_back(std::move(run));
    return CheckSize(0);
  });
}

absl::Status FitData::CheckSize(std::size_t open_bytes) const {
  const std::int64_t limit = call_.limits().fit_bytes;
  if (std::cmp_less_equal(std::max(received_, held_ + open_bytes), limit)) return absl::OkStatus();
  return base::OverLimit("the size of the data in bytes", limit, "--max-fit-bytes");
}

absl::StatusOr<std::vector<tables::Table>> FitData::Finish() {
  if (absl::Status status = EndTrajectory(); !status.ok()) return status;
  return std::move(tables_);
}

}  // namespace malkus::service
