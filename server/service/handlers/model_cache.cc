#include "server/service/handlers/model_cache.h"

#include <bit>
#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/solve/run/run.h"
#include "server/engine/system/lumping.h"
#include "server/io/convert/free_paths.h"

namespace malkus::service {
namespace {

// The key is copied and hashed within one turn of a worker.
constexpr std::size_t kLongestModelKey = std::size_t{1} << 20;

std::size_t BytesOf(const language::Prepared& model) {
  constexpr std::size_t kBytesPerNode = 64;  // With its operands, and its share of the index.
  const engine::System& system = *model.system;
  std::size_t bytes = sizeof model + sizeof system + model.simulation.SpaceUsedLong() +
                      kBytesPerNode * system.graph.node_count();
  for (const auto& each : model.warnings) bytes += each.SpaceUsedLong();
  for (const auto& each : model.ranges) bytes += sizeof each + each.path.size();
  for (const auto& each : system.variables) bytes += sizeof each + each.path.size();
  for (const auto& each : system.columns) bytes += sizeof each + each.name.size();
  for (const auto& each : system.definitions) bytes += sizeof each + each.name.size();
  for (const auto& each : system.events) {
    bytes += sizeof each + each.path.size() + each.set.size() * sizeof(engine::Assignment);
  }
  for (const auto& each : system.parameters) {
    bytes += sizeof each + each.path.size() + each.values.size() * sizeof(double);
  }
  for (const auto& each : system.graph.tables()) {
    bytes += sizeof each + each.name.size() + 2 * each.x.size() * sizeof(double);
  }
  return bytes;
}

// The whole of all three, or empty if they are too large to keep.
std::string ModelKey(const v1::ModelSource& source, const v1::Overrides& overrides,
                     const std::vector<std::string>& sensitivity) {
  std::string key;
  for (const std::string& each : sensitivity) absl::StrAppend(&key, each.size(), ",", each);
  const std::size_t source_bytes = source.ByteSizeLong();
  if (key.size() + source_bytes + overrides.ByteSizeLong() > kLongestModelKey) return "";
  absl::StrAppend(&key, source_bytes, ":");
  source.AppendToString(&key);
  overrides.AppendToString(&key);
  return key;
}

}  // namespace

Task PrepareCachedRun(Call& call, const v1::ModelSource& source, const v1::RunOptions& options,
                      convert::PreparedRun& run, const std::vector<std::string>& sensitivity) {
  // Setting up a run of more takes longer than a worker's turn.
  constexpr int kMostNodesOnWorker = 2'000;
  const std::string key = ModelKey(source, options.overrides(), sensitivity);
  std::shared_ptr<const language::Prepared> model = call.server().models.Find(key);
  if (model == nullptr || model->system->graph.node_count() > kMostNodesOnWorker) {
    co_await call.Yield(Lane::kReading);
  }
  const auto start = std::chrono::steady_clock::now();
  if (model == nullptr) {
    absl::StatusOr<language::Prepared> fresh =
        sensitivity.empty() ? language::Prepare(source, options.overrides(), call.limits())
                            : convert::PrepareSensitivities(source, options.overrides(),
                                                            sensitivity, call.limits());
    if (!fresh.ok()) co_return fresh.status();
    model = std::make_shared<const language::Prepared>(*std::move(fresh));
    if (!key.empty()) call.server().models.Insert(key, model, BytesOf(*model));
  }
  absl::StatusOr<convert::PreparedRun> prepared = convert::RunOf(*model, options, start);
  if (!prepared.ok()) co_return prepared.status();
  run = *std::move(prepared);
  co_return absl::OkStatus();
}

std::shared_ptr<const engine::System> CachedLumping(Call& call, const v1::ModelSource& source,
                                                    const v1::RunOptions& options,
                                                    const std::vector<std::string>& sensitivity,
                                                    const engine::System& system,
                                                    convert::PreparedRun& run) {
  if (run.options.checkpoint || !engine::MayLump(system)) return nullptr;
  const solve::Stopwatch stopwatch(run.seconds);
  const std::string model = ModelKey(source, options.overrides(), sensitivity);
  // A model's own key starts with a digit.
  const std::string key = absl::StrCat("lumped ", std::bit_cast<std::uint64_t>(run.options.t_start),
                                       " ", run.options.seed, " ", model);
  if (const auto kept = call.server().models.Find(key)) return kept->system;
  const auto lumped = std::make_shared<const language::Prepared>(
      language::Prepared{.system = solve::LumpedFor(system, run.options)});
  if (!model.empty())
    call.server().models.Insert(key, lumped, lumped->system ? BytesOf(*lumped) : sizeof *lumped);
  return lumped->system;
}

}  // namespace malkus::service
