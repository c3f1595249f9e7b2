#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "server/base/account.h"
#include "server/base/messages.h"
#include "server/base/poll.h"
#include "server/engine/solve/run/run.h"
#include "server/engine/solve/state/stopwatch.h"
#include "server/engine/system/tangents.h"
#include "server/io/convert/checkpoints.h"
#include "server/io/convert/range_watch.h"
#include "server/io/convert/runs.h"
#include "server/service/handlers/handlers.h"
#include "server/service/handlers/model_cache.h"
#include "server/service/handlers/pacing.h"
#include "server/service/handlers/thinning.h"

namespace malkus::service {
namespace {

constexpr std::size_t kChunkValues = kMessageBytes / sizeof(double);
// A message wakes several threads on both sides, which costs as much as 256 KiB of rows do.
constexpr std::size_t kLargeChunkBytes = 4 * kMessageBytes;

// Sends `head` with its values, which are those of the rows from `first_row` on, up to
// `end_column`. They are written straight from the rows, since a copy by way of the message would
// cost half as much as computing them.
void SendValues(Call& call, const v1::TrajectoryChunk& head, const solve::Rows& rows,
                std::size_t first_row, std::size_t end_column) {
  using Out = google::protobuf::io::CodedOutputStream;
  static_assert(std::endian::native == std::endian::little, "as packed doubles are");
  // A field of bytes has a tag, its length and the bytes. These two have tags of one byte.
  const auto size_of_field = [](std::size_t bytes) { return 1 + Out::VarintSize64(bytes) + bytes; };
  const auto begin_field = [](int number, std::size_t bytes, std::uint8_t* out) {
    return Out::WriteVarint64ToArray(bytes, Out::WriteTagToArray(8 * number + 2, out));
  };
  const std::size_t column_bytes = head.row_count() * sizeof(double);
  const std::size_t value_bytes = column_bytes * (end_column - head.first_column());
  const std::size_t chunk_bytes = head.ByteSizeLong() + size_of_field(value_bytes);
  call.Send(size_of_field(chunk_bytes), [&](std::uint8_t* out) {
    out = begin_field(v1::SimulateResponse::kChunkFieldNumber, chunk_bytes, out);
    out = head.SerializeWithCachedSizesToArray(out);
    out = begin_field(v1::TrajectoryChunk::kValuesFieldNumber, value_bytes, out);
    for (std::size_t c = head.first_column(); c < end_column; ++c, out += column_bytes)
      std::memcpy(out, rows.column(c).data() + first_row, column_bytes);
  });
}

// Streams one run. It waits for the client between messages, so a run holds its rows and a few
// messages, whatever its length.
class RunStream {
 public:
  RunStream(Call& call, const v1::SimulateRequest& request, const convert::PreparedRun& prepared,
            solve::Run& run, convert::RangeWatch& watch)
      : call_(call),
        prepared_(prepared),
        run_(run),
        watch_(watch),
        send_from_(request.has_send_from() ? request.send_from() : -HUGE_VAL),
        rows_(solve::Rows::Holding(kChunkValues, run.column_count(), run.row_count())),
        pacer_(request.pace(),
               request.has_pace_from() ? std::max(request.pace_from(), run.t()) : run.t()) {
    may_enlarge_ = request.large_chunks() && request.thin_intervals() == 0 && !pacer_.paced() &&
                   run.column_count() <= kChunkValues;
    if (request.thin_intervals() == 0) return;
    thinner_.emplace(columns_, run.row_count(), request.thin_intervals());
    thinned_.emplace(columns_, 2 * rows_.capacity() + thinner_->most_held());
  }

  // Also when the call is cancelled.
  ~RunStream() {
    const v1::RunStatistics totals = Statistics();
    call_.AddTimes(totals.compile_seconds(), totals.solve_seconds());
  }

  // The run gets its code and its memory before anything is sent, since a client tries a refused
  // call again only if it has had no answer.
  Task Begin() {
    for (Advance(); progress_ == kNeedsCompilation && rows_.count() == 0; Advance()) {
      co_await call_.Yield(Lane::kCompiling);
      run_.Compile();
    }
    base::Poll();
    co_return absl::OkStatus();
  }

  Task SendHeader() {
    v1::SimulateResponse response;
    v1::TrajectoryHeader& header = *response.mutable_header();
    header.set_column_count(columns_);
    header.set_row_count(run_.row_count());
    header.set_t_start(t_start_);
    header.set_t_end(prepared_.options.t_end);
    header.mutable_warnings()->Add(prepared_.warnings.begin(), prepared_.warnings.end());
    header.add_columns("t");
    std::size_t bytes = header.ByteSizeLong();
    for (std::size_t column = 0; column < prepared_.system->columns.size(); ++column) {
      const int size = prepared_.system->graph.size(prepared_.system->columns[column].node);
      for (int i = 0; i < expr::ElementCount(size); ++i) {
        if (bytes >= kMessageBytes) {
          call_.Send(response);
          header.clear_warnings();
          header.clear_columns();
          bytes = 0;
          co_await call_.Yield(Lane::kSliced);
        }
        std::string& name = *header.add_columns();
        name = engine::Heading(*prepared_.system, column, i);
        bytes += name.size() + 2;
      }
    }
    call_.Send(response);
    co_return absl::OkStatus();
  }

  Task SendRows() {
    solve::Rows& ready = thinned_ ? *thinned_ : rows_;
    flushed_ = Clock::now();
    bool first_rows = true;
    while (true) {
      if (thinner_) Thin(/*last=*/progress_ == kFinished || progress_ == kFailed);
      const bool rows_due = ready.count() > 0 && (first_rows || progress_ != kPaused ||
                                                  ready.count() >= rows_.capacity());
      if (rows_due || Clock::now() - flushed_ > (pacer_.paced() ? kFrame : kFlush)) {
        first_rows = first_rows && ready.count() == 0;
        if (absl::Status status = co_await Flush(ready); !status.ok()) co_return status;
      }
      if (progress_ == kFinished) co_return absl::OkStatus();
      if (progress_ == kFailed) co_return Failed();
      if (may_enlarge_ && rows_.count() == 0) EnlargeChunksIfLong();
      if (progress_ == kNeedsCompilation) {
        co_await call_.Yield(Lane::kCompiling);
        run_.Compile();
        flushed_ = Clock::now();
      }
      co_await call_.Yield(Lane::kSliced);
      Advance();
    }
  }

  Task SendSummary(bool with_checkpoint) {
    const std::string checkpoint =
        with_checkpoint ? convert::EncodeCheckpoint(run_.Save(), *prepared_.system) : std::string();
    v1::SimulateResponse response;
    *response.mutable_summary()->mutable_statistics() = Statistics();
    for (const v1::Problem& each : watch_.Warnings())
      *response.mutable_summary()->add_warnings() = each;
    for (std::size_t sent = 0;;) {
      response.mutable_summary()->set_checkpoint(checkpoint.substr(sent, kMessageBytes));
      call_.Send(response);
      sent += kMessageBytes;
      if (sent >= checkpoint.size()) co_return absl::OkStatus();
      co_await call_.Yield(Lane::kSliced);
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  using enum solve::Run::Progress;

  // Half of the 100 ms that the API promises, which leaves room for the wait for a worker.
  static constexpr std::chrono::milliseconds kFlush{50};
  // A paced run sends its rows about as often as a screen is redrawn.
  static constexpr std::chrono::milliseconds kFrame{16};

  void Advance() { progress_ = run_.Advance(rows_, Clock::now() + solve::kSlice); }

  // A short stream keeps small chunks, and so does a reader that stalls early. By this point a slow
  // reader has more than four times the usual patience: see PatienceWithReader().
  void EnlargeChunksIfLong() {
    constexpr std::size_t kBytesInSmallChunks = 8 << 20;
    if (rows_sent_ * columns_ * sizeof(double) < kBytesInSmallChunks) return;
    may_enlarge_ = false;
    // The rows, and two messages.
    if (!base::WorkingFor::Current()->RaiseDeposit(3 * kLargeChunkBytes)) return;
    rows_ = solve::Rows::Holding(kLargeChunkBytes / sizeof(double), rows_.columns(), 0);
  }

  // A model that was left behind is the likeliest cause.
  absl::Status Failed() const {
    solve::Failure failure = run_.failure();
    if (const auto outside = watch_.Warnings(); !outside.empty())
      failure.cause += "; " + outside[0].message();
    return convert::RunFailed(failure, Statistics());
  }

  void Thin(bool last) {
    const solve::Stopwatch stopwatch(filling_seconds_);
    watch_.Add(rows_);
    thinner_->Add(rows_, last, *thinned_);
    rows_.Clear();
  }

  // Sends the rows, each when it is due, and clears them. With none it tells of the progress.
  Task Flush(solve::Rows& rows) {
    if (!thinner_) watch_.Add(rows);
    const std::span<const double> times = rows.column(0);
    for (std::size_t sent = std::ranges::lower_bound(times, send_from_) - times.begin();;) {
      const Clock::time_point now = Clock::now();
      const double due = pacer_.Due(run_.t(), now);
      const std::size_t count = std::min<std::size_t>(
          std::upper_bound(times.begin() + sent, times.end(), due) - (times.begin() + sent),
          rows_.capacity());
      if (count > 0 || times.empty() || now - flushed_ >= kFlush) {
        for (std::size_t column = SendChunk(rows, sent, count, 0, due); column < columns_;) {
          co_await call_.Yield(Lane::kSliced);
          column = SendChunk(rows, sent, count, column, due);
        }
        sent += count;
        flushed_ = now;
      }
      if (sent == times.size()) break;
      if (times[sent] <= due) {
        co_await call_.Yield(Lane::kSliced);
        continue;
      }
      const auto delay =
          std::chrono::ceil<Clock::duration>(std::clamp<std::chrono::duration<double>>(
              pacer_.Delay(due, times[sent]), kFrame, kFlush));
      co_await call_.Wait(Lane::kSliced, std::min(now + delay, flushed_ + kFlush));
    }
    rows_sent_ += rows.count();
    rows.Clear();
    co_return absl::OkStatus();
  }

  // Sends `row_count` rows from `first_row`, with as many columns from `first` as fit. Returns the
  // next column.
  std::size_t SendChunk(const solve::Rows& rows, std::size_t first_row, std::size_t row_count,
                        std::size_t first, double due) {
    const std::size_t end = row_count == 0 ? columns_ : std::min(columns_, first + kChunkValues);
    const solve::Stopwatch stopwatch(filling_seconds_);
    v1::TrajectoryChunk head;
    head.set_row_count(row_count);
    head.set_first_column(first);
    head.set_t_reached(std::min(run_.t(), due));
    SendValues(call_, head, rows, first_row, end);
    return end;
  }

  v1::RunStatistics Statistics() const {
    solve::Statistics statistics = run_.statistics();
    statistics.compile_seconds += prepared_.seconds;
    statistics.solve_seconds += filling_seconds_;
    return convert::ToMessage(statistics);
  }

  Call& call_;
  const convert::PreparedRun& prepared_;
  solve::Run& run_;
  convert::RangeWatch& watch_;
  const double send_from_;
  const std::size_t columns_ = watch_.own_columns();  // That are sent.
  const double t_start_ = run_.t();
  solve::Rows rows_;
  solve::Run::Progress progress_ = kPaused;  // Of the last slice.
  Pacer pacer_;
  std::optional<Thinner> thinner_;
  std::optional<solve::Rows> thinned_;  // What the thinner has kept, until it is sent.
  Clock::time_point flushed_;
  std::size_t rows_sent_ = 0;
  bool may_enlarge_ = false;
  double filling_seconds_ = 0;
};

// A model takes the same lumped course whether or not its elements are wanted too, where it can.
absl::StatusOr<std::unique_ptr<solve::Run>> CreateRun(
    Call& call, const v1::SimulateRequest& request, const std::vector<std::string>& sensitivity,
    const std::shared_ptr<const engine::System>& system, convert::PreparedRun& prepared) {
  codegen::Cache& cache = call.server().cache;
  if (request.return_checkpoint() || solve::ColumnCount(*system) > 1 + system->columns.size()) {
    if (auto run = solve::Run::CreateFollowed(system, prepared.options, cache)) return run;
  }
  const std::shared_ptr<const engine::System> lumped =
      request.return_checkpoint()
          ? nullptr
          : CachedLumping(call, request.model(), request.options(), sensitivity, *system, prepared);
  return lumped != nullptr ? solve::Run::CreateLumped(system, lumped, prepared.options, cache)
                           : solve::Run::Create(system, prepared.options, cache);
}

}  // namespace

Task Simulate(Call& call, const v1::SimulateRequest& request) {
  if (!std::isfinite(request.pace()) || request.pace() < 0) {
    co_return absl::InvalidArgumentError(
        "pace must be a positive, finite multiple of real time, or 0 for as fast as possible");
  }
  if (!std::isfinite(request.pace_from()))
    co_return absl::InvalidArgumentError("pace_from must be a finite time");
  if (!std::isfinite(request.send_from()))
    co_return absl::InvalidArgumentError("send_from must be a finite time");
  if (request.thin_intervals() > 0 && !request.options().overrides().rows_when().empty()) {
    co_return absl::InvalidArgumentError(
        "rows cannot be thinned if their number is unknown, as it is with " +
        base::Mention("overrides.rows_when"));
  }
  const std::vector<std::string> sensitivity(request.sensitivity().begin(),
                                             request.sensitivity().end());
  if (!sensitivity.empty() && (request.return_checkpoint() || !request.checkpoint().empty())) {
    co_return absl::InvalidArgumentError("a checkpoint holds no sensitivities, so a run with " +
                                         base::Mention("sensitivity") + " cannot use or give one");
  }
  convert::PreparedRun prepared;
  absl::Status status =
      co_await PrepareCachedRun(call, request.model(), request.options(), prepared, sensitivity);
  if (!status.ok()) co_return status;
  if (!request.checkpoint().empty()) {
    auto checkpoint = convert::DecodeCheckpoint(request.checkpoint(), *prepared.system);
    if (!checkpoint.ok()) co_return checkpoint.status();
    prepared.options.checkpoint = *std::move(checkpoint);
  }
  // The derivatives must be the last columns.
  if (!sensitivity.empty()) prepared.ranges.clear();
  std::shared_ptr<const engine::System> watched = prepared.system;
  convert::RangeWatch watch(prepared.ranges, watched);
  const auto run = CreateRun(call, request, sensitivity, watched, prepared);
  if (!run.ok()) co_return run.status();
  status = language::CheckRunMeetsInputs(prepared.inputs, (*run)->t(), prepared.options.t_end);
  if (!status.ok()) co_return status;

  RunStream stream(call, request, prepared, **run, watch);
  status = co_await stream.Begin();
  if (status.ok()) status = co_await stream.SendHeader();
  if (status.ok()) status = co_await stream.SendRows();
  if (status.ok()) status = co_await stream.SendSummary(request.return_checkpoint());
  co_return status;
}

}  // namespace malkus::service
