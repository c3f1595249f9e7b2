#include "server/io/convert/checkpoints.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "checkpoint.pb.h"
#include "server/engine/solve/delays/history.h"
#include "server/engine/solve/events/queue.h"

namespace malkus::convert {
namespace {

constexpr std::string_view kFormat = "malkusc2";
constexpr std::string_view kFirstFormat = "malkusc1";
constexpr std::size_t kWord = 8;  // The bytes of a format's name, of a checksum and of a double.
static_assert(std::endian::native == std::endian::little);

// FNV-1a. Unlike Abseil's hash it is the same in every process.
std::uint64_t Fingerprint(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

std::uint64_t FingerprintOfVariables(const engine::System& system) {
  std::string listing;
  for (const engine::Variable& each : system.variables) {
    absl::StrAppend(&listing, each.path, "[", each.size, "]");
  }
  for (const engine::Held& each : system.held)
    absl::StrAppend(&listing, each.path, "{", each.size, "}");
  for (const engine::Delay& each : system.delays)
    absl::StrAppend(&listing, each.path, "(", system.graph.size(each.signal), ")");
  for (const engine::Event& event : system.events) {
    if (!event.is_queued) continue;
    absl::StrAppend(&listing, event.path);
    for (const engine::Assignment& each : event.set) absl::StrAppend(&listing, "<", each.variable);
  }
  return Fingerprint(listing);
}

// Protobuf itself notices neither a changed number nor a cut between two fields.
std::string Checksum(std::string_view bytes) {
  const std::uint64_t hash = Fingerprint(bytes);
  return {reinterpret_cast<const char*>(&hash), kWord};
}

// In place of the message, the first format has words: the fingerprint of the variables; one that
// is not used; t_start and elapsed; the state; the switches; and perhaps one more, for `begun`.
bool MigrateFirstFormat(std::string_view bytes, std::size_t elements, stored::Checkpoint& message) {
  constexpr std::size_t kState = 4;
  std::vector<double> words(bytes.size() / kWord);
  if (bytes.size() % kWord != 0 || words.size() < kState) return false;
  std::memcpy(words.data(), bytes.data(), bytes.size());
  message.set_variables(std::bit_cast<std::uint64_t>(words[0]));
  message.set_t_start(words[2]);
  message.set_elapsed(words[3]);
  auto guard = words.begin() + std::min(kState + elements, words.size());
  message.mutable_state()->Add(words.begin() + kState, guard);
  for (; words.end() - guard >= 3; guard += 3) {
    message.mutable_switches()->Add(guard, guard + 3);
    // A guard that is at zero, and yet has a side, shows that the run has begun.
    if (std::abs(guard[0]) == 1 && guard[2] == 0) message.set_begun(true);
  }
  if (guard != words.end() || message.elapsed() > 0) message.set_begun(true);
  return true;
}

bool IsValid(const stored::Checkpoint& message, int elements, const engine::System& system) {
  int held = 0;
  int histories = 0;
  for (const engine::Held& each : system.held) held += expr::ElementCount(each.size);
  for (const engine::Delay& each : system.delays)
    histories += expr::ElementCount(system.graph.size(each.signal));
  const auto is_finite = [](double x) { return std::isfinite(x); };
  const auto is_history = [&](const stored::History& each) {
    const auto history = solve::History::Load(
        {each.numbers().data(), static_cast<std::size_t>(each.numbers_size())});
    return history && (history->size() == 0 || history->last().begin <= message.elapsed());
  };
  const auto is_queue = [&](const google::protobuf::RepeatedField<double>& numbers) {
    return solve::EventQueue::Load({numbers.data(), static_cast<std::size_t>(numbers.size())},
                                   system)
        .has_value();
  };
  return is_queue(message.queue()) && is_queue(message.instant().queue()) &&
         message.elapsed() >= 0 && std::isfinite(message.t_start() + message.elapsed()) &&
         message.state_size() == elements && std::ranges::all_of(message.state(), is_finite) &&
         message.held_size() == held && std::ranges::all_of(message.held(), is_finite) &&
         std::ranges::all_of(message.unknowns(), is_finite) &&
         message.histories_size() == histories &&
         std::ranges::all_of(message.histories(), is_history) &&
         (message.peaks().empty() || message.peaks_size() == elements) &&
         std::ranges::all_of(message.peaks(), [](double x) { return x >= 0; }) &&
         message.switches_size() % 3 == 0;
}

void Store(const LiveState& live, stored::Checkpoint& message) {
  const auto copy = [](const auto& from, auto* to) { to->Add(from.begin(), from.end()); };
  for (const auto& [path, values] : live.settings) {
    stored::Setting& setting = *message.add_settings();
    setting.set_path(path);
    copy(values, setting.mutable_values());
  }
  if (live.run.starts) copy(*live.run.starts, message.mutable_starts()->mutable_values());
  if (!live.run.instant) return;
  const auto& [point, conditions, passed_zero, fired] = *live.run.instant;
  stored::Instant& instant = *message.mutable_instant();
  copy(point.state, instant.mutable_state());
  copy(point.held, instant.mutable_held());
  copy(point.unknowns, instant.mutable_unknowns());
  copy(point.queue, instant.mutable_queue());
  copy(conditions, instant.mutable_conditions());
  copy(passed_zero, instant.mutable_passed_zero());
  instant.set_fired(fired);
}

// False if the message is damaged. `point` is what the rest of it holds.
bool Load(const stored::Checkpoint& message, const solve::Checkpoint& point, LiveState& live) {
  const auto numbers = [](const auto& field) { return std::vector(field.begin(), field.end()); };
  for (const stored::Setting& each : message.settings())
    live.settings[each.path()] = numbers(each.values());
  if (message.has_starts()) {
    const std::vector<double>& starts = live.run.starts.emplace(numbers(message.starts().values()));
    return starts.size() == point.state.size() + point.held.size() && point.elapsed == 0 &&
           std::ranges::none_of(starts, [](double x) { return std::isinf(x); });
  }
  if (!message.has_instant()) return true;
  const stored::Instant& from = message.instant();
  live.run.instant = {.point = {.state = numbers(from.state()),
                                .peaks = point.peaks,
                                .held = numbers(from.held()),
                                .unknowns = numbers(from.unknowns()),
                                .queue = numbers(from.queue())},
                      .conditions = {from.conditions().begin(), from.conditions().end()},
                      .passed_zero = {from.passed_zero().begin(), from.passed_zero().end()},
                      .fired = from.fired()};
  const auto are_finite = [](const auto& field) {
    return std::ranges::all_of(field, [](double x) { return std::isfinite(x); });
  };
  return from.state_size() == message.state_size() && from.held_size() == message.held_size() &&
         are_finite(from.state()) && are_finite(from.held()) && are_finite(from.unknowns());
}

}  // namespace

std::string EncodeCheckpoint(const solve::Checkpoint& checkpoint, const engine::System& system,
                             const LiveState* live) {
  stored::Checkpoint message;
  message.set_variables(FingerprintOfVariables(system));
  message.set_t_start(checkpoint.t_start);
  message.set_elapsed(checkpoint.elapsed);
  message.set_begun(checkpoint.begun);
  message.mutable_state()->Add(checkpoint.state.begin(), checkpoint.state.end());
  if (std::ranges::any_of(checkpoint.peaks, [](double peak) { return peak > 0; })) {
    message.mutable_peaks()->Add(checkpoint.peaks.begin(), checkpoint.peaks.end());
  }
  message.mutable_switches()->Add(checkpoint.switches.begin(), checkpoint.switches.end());
  message.mutable_held()->Add(checkpoint.held.begin(), checkpoint.held.end());
  message.mutable_unknowns()->Add(checkpoint.unknowns.begin(), checkpoint.unknowns.end());
  for (const std::vector<double>& each : checkpoint.histories)
    message.add_histories()->mutable_numbers()->Add(each.begin(), each.end());
  message.mutable_queue()->Add(checkpoint.queue.begin(), checkpoint.queue.end());
  if (live != nullptr) Store(*live, message);
  std::string bytes(kFormat);
  message.AppendToString(&bytes);
  bytes += Checksum(bytes);
  return bytes;
}

absl::StatusOr<solve::Checkpoint> DecodeCheckpoint(std::string_view bytes,
                                                   const engine::System& system, LiveState* live) {
  const absl::Status unknown =
      absl::InvalidArgumentError("the checkpoint is not one that this version of Malkus reads");
  const absl::Status damaged = absl::InvalidArgumentError("the checkpoint is damaged or cut short");
  if (!bytes.starts_with(kFormat) && !bytes.starts_with(kFirstFormat)) return unknown;
  if (bytes.size() < 2 * kWord) return damaged;
  if (!bytes.ends_with(Checksum(bytes.substr(0, bytes.size() - kWord)))) return damaged;

  int elements = 0;
  for (const engine::Variable& each : system.variables) elements += expr::ElementCount(each.size);
  const std::string_view contents = bytes.substr(kWord, bytes.size() - 2 * kWord);
  stored::Checkpoint message;
  const bool parsed =
      bytes.starts_with(kFirstFormat)
          ? MigrateFirstFormat(contents, elements, message)
          : message.ParseFromArray(contents.data(), static_cast<int>(contents.size()));
  if (!parsed) return damaged;
  // To go on without a part of the state would give a wrong result.
  if (!message.unknown_fields().empty()) return unknown;
  if (message.variables() != FingerprintOfVariables(system)) {
    return absl::InvalidArgumentError(
        "the checkpoint is of a model with other variables, or with arrays of other lengths");
  }
  if (!IsValid(message, elements, system)) return damaged;

  solve::Checkpoint checkpoint{.t_start = message.t_start(),
                               .elapsed = message.elapsed(),
                               .state = {message.state().begin(), message.state().end()},
                               .peaks = {message.peaks().begin(), message.peaks().end()},
                               .switches = {message.switches().begin(), message.switches().end()},
                               .begun = message.begun(),
                               .held = {message.held().begin(), message.held().end()},
                               .unknowns = {message.unknowns().begin(), message.unknowns().end()}};
  for (const stored::History& each : message.histories())
    checkpoint.histories.emplace_back(each.numbers().begin(), each.numbers().end());
  checkpoint.queue.assign(message.queue().begin(), message.queue().end());
  checkpoint.peaks.resize(elements);
  if (live != nullptr && !Load(message, checkpoint, *live)) return damaged;
  return checkpoint;
}

}  // namespace malkus::convert
