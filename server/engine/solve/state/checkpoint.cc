#include "server/engine/solve/state/checkpoint.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "absl/strings/str_cat.h"

// The format, in little-endian words of 8 bytes: kMagic; the fingerprint of the variables; a word
// that is not used; t_start and elapsed; the state; the switches; a 1 if the run has begun though
// no time has elapsed; the fingerprint of all before.
namespace malkus::solve {
namespace {

constexpr std::string_view kMagic = "malkusc1";
constexpr std::size_t kWord = 8;
constexpr std::size_t kFixedWords = 6;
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
  return Fingerprint(listing);
}

template <class Word>
void Put(std::string& bytes, Word word) {
  static_assert(sizeof word == kWord);
  bytes.append(reinterpret_cast<const char*>(&word), kWord);
}

template <class Word>
Word Take(std::string_view& bytes) {
  Word word{};
  std::memcpy(&word, bytes.data(), kWord);
  bytes.remove_prefix(kWord);
  return word;
}

// A guard that is at zero, and yet has a side, shows it as well as the mark does.
bool TakeBegun(std::vector<double>& switches) {
  bool begun = switches.size() % 3 == 1;
  if (begun) switches.pop_back();
  for (std::size_t i = 0; i + 2 < switches.size(); i += 3) {
    begun = begun || (std::abs(switches[i]) == 1 && switches[i + 2] == 0);
  }
  return begun;
}

}  // namespace

void MoveTo(const Checkpoint& checkpoint, const engine::System& system, Point& point) {
  point.elapsed() = checkpoint.elapsed;
  auto value = checkpoint.state.begin();
  for (std::size_t i = 0; i < system.variables.size(); ++i) {
    for (double& element : point.variable(i)) element = *value++;
  }
}

std::string Encode(const Checkpoint& checkpoint, const engine::System& system) {
  std::string bytes(kMagic);
  Put(bytes, FingerprintOfVariables(system));
  Put(bytes, std::uint64_t{0});
  Put(bytes, checkpoint.t_start);
  Put(bytes, checkpoint.elapsed);
  for (const double value : checkpoint.state) Put(bytes, value);
  for (const double value : checkpoint.switches) Put(bytes, value);
  if (checkpoint.begun && checkpoint.elapsed == 0) Put(bytes, 1.0);
  Put(bytes, Fingerprint(bytes));
  return bytes;
}

absl::StatusOr<Checkpoint> Decode(std::string_view bytes, const engine::System& system) {
  if (!bytes.starts_with(kMagic)) {
    return absl::InvalidArgumentError(
        "the checkpoint is not one that this version of Malkus reads");
  }
  const absl::Status damaged = absl::InvalidArgumentError("the checkpoint is damaged or cut short");
  if (bytes.size() % kWord != 0 || bytes.size() < kFixedWords * kWord) return damaged;
  std::string_view trailer = bytes.substr(bytes.size() - kWord);
  bytes.remove_suffix(kWord);
  if (Take<std::uint64_t>(trailer) != Fingerprint(bytes)) return damaged;
  bytes.remove_prefix(kMagic.size());
  if (Take<std::uint64_t>(bytes) != FingerprintOfVariables(system)) {
    return absl::InvalidArgumentError(
        "the checkpoint is of a model with other variables, or with arrays of other lengths");
  }
  Checkpoint checkpoint;
  bytes.remove_prefix(kWord);
  checkpoint.t_start = Take<double>(bytes);
  checkpoint.elapsed = Take<double>(bytes);
  std::size_t elements = 0;
  for (const engine::Variable& each : system.variables) elements += expr::ElementCount(each.size);
  while (!bytes.empty()) {
    (checkpoint.state.size() < elements ? checkpoint.state : checkpoint.switches)
        .push_back(Take<double>(bytes));
  }
  checkpoint.begun = TakeBegun(checkpoint.switches) || checkpoint.elapsed > 0;
  const auto finite = [](double x) { return std::isfinite(x); };
  const bool valid = checkpoint.state.size() == elements && checkpoint.elapsed >= 0 &&
                     finite(checkpoint.t_start + checkpoint.elapsed) &&
                     std::ranges::all_of(checkpoint.state, finite);
  if (!valid) return damaged;
  return checkpoint;
}

}  // namespace malkus::solve
