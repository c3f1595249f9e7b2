// A Model message, in protobuf's text format, through to compiled code that runs. A run gives
// finite rows in order, or fails with a cause. Seeds may be model files.

#include <google/protobuf/text_format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <string>
#include <vector>

#include "server/engine/expr/check.h"
#include "server/engine/solve/batch/batch.h"
#include "server/engine/solve/run/run.h"
#include "server/io/convert/checkpoints.h"
#include "server/language/flatten/prepare.h"
#include "server/language/read/load.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/model_checks.h"
#include "tests/fuzz/model_mutator.h"

namespace malkus::fuzz {
namespace {

using google::protobuf::TextFormat;

v1::Model DecodeModel(std::string_view text) {
  const google::protobuf::LogSilencer silence;
  v1::Model model;
  if (TextFormat::ParseFromString(std::string(text), &model)) return model;
  model.Clear();
  language::Diagnostics diagnostics(kLimits);
  language::Load(SourceOfText(text), model, diagnostics);
  return model;
}

void CheckRows(const solve::Rows& rows) {
  MALKUS_CHECK(std::ranges::is_sorted(rows.column(0)));
  for (std::size_t c = 0; c < rows.columns(); ++c) {
    MALKUS_CHECK(std::ranges::all_of(rows.column(c), [](double x) { return std::isfinite(x); }));
  }
}

void Compile(solve::Run& run) { run.Compile(); }
void Compile(solve::Batch& batch) { MALKUS_CHECK(batch.Compile().ok()); }

// For a Run or a Batch.
solve::Run::Progress AdvanceBriefly(auto& runner, auto& output) {
  while (true) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(10);
    const solve::Run::Progress progress = runner.Advance(output, deadline);
    if (progress != solve::Run::Progress::kNeedsCompilation) return progress;
    Compile(runner);
  }
}

class BatchChecker final : public solve::Batch::Observer {
 public:
  void Add(std::size_t /*run*/, const solve::Rows& rows) override { CheckRows(rows); }
  void Forget(std::size_t /*run*/) override {}
  void AddReduced(std::size_t /*run*/, solve::Outputs /*outputs*/) override {}
  void End(std::size_t /*run*/, const solve::Statistics& /*statistics*/,
           const solve::Failure* failure) override {
    MALKUS_CHECK(failure == nullptr || !failure->cause.empty());
  }
};

void SweepBriefly(const language::Prepared& model, const solve::RunOptions& options,
                  codegen::Cache& cache) {
  const auto batch = solve::Batch::Create({model.system, options, {0}}, cache);
  if (!batch.ok()) return;
  const std::vector<double> values = {2, 1, 0, -1, 0.5, 1e-300, 1e300, 3, 20};
  (*batch)->Start(values.size(), values);
  BatchChecker checker;
  AdvanceBriefly(**batch, checker);
}

void RunBriefly(const language::Prepared& model) {
  using enum solve::Run::Progress;
  static codegen::Cache cache(std::size_t{32} << 20);
  const v1::SimulationDefaults& given = model.simulation;
  solve::RunOptions options = {.t_start = given.t_start(),
                               .t_end = given.has_t_end() ? given.t_end() : 1,
                               .rtol = given.has_rtol() ? given.rtol() : 1e-4};
  if (given.has_dt()) options.dt = given.dt();
  if (given.has_atol()) options.atol = given.atol();
  // One way for each input, since each needs a compilation.
  const int way = model.system->graph.node_count() % 4;
  if (way == 0) options.solver = solve::Solver::kCvode;
  if (way == 1 && !model.system->parameters.empty()) return SweepBriefly(model, options, cache);
  const auto created = solve::Run::Create(model.system, options, cache);
  if (!created.ok()) {
    MALKUS_CHECK(absl::IsInvalidArgument(created.status()));
    return;
  }
  solve::Run& run = **created;
  solve::Rows rows(run.column_count(), 200);
  const solve::Run::Progress progress = AdvanceBriefly(run, rows);
  CheckRows(rows);
  if (progress == kFailed) MALKUS_CHECK(!run.failure().cause.empty());
  if (progress != kFinished) return;
  const std::string saved = convert::EncodeCheckpoint(run.Save(), *model.system);
  MALKUS_CHECK(convert::DecodeCheckpoint(saved, *model.system).ok());
}

}  // namespace
}  // namespace malkus::fuzz

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                    unsigned seed) {
  namespace fuzz = malkus::fuzz;
  malkus::v1::Model model = fuzz::DecodeModel(fuzz::AsText(data, size));
  fuzz::MutateModel(model, seed);
  const std::string text = model.ShortDebugString();
  return text.size() > max_size ? size : text.copy(reinterpret_cast<char*>(data), max_size);
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace fuzz = malkus::fuzz;
  malkus::v1::ModelSource source;
  *source.mutable_model() = fuzz::DecodeModel(fuzz::AsText(data, size));
  fuzz::CheckRefusedOrWhole(source);
  const auto model = malkus::language::Prepare(source, {}, fuzz::kLimits);
  if (model.ok()) fuzz::RunBriefly(*model);
  return 0;
}
