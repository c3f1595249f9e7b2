#include "server/io/convert/free_paths.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/base/messages.h"
#include "server/engine/expr/text.h"
#include "server/engine/system/tangents.h"
#include "server/engine/system/values.h"
#include "server/language/flatten/recorded_value.h"

namespace malkus::convert {
namespace {

absl::Status BadPath(std::string_view field, std::string_view name, std::string_view why) {
  return absl::InvalidArgumentError(
      expr::Cat(base::Mention(field), ": ", base::Shortened(name, 200), " ", why));
}

// Of a variable's column, or of one that does not vary. Empty for any other.
std::vector<double> ValuesAtStart(const engine::System& system, expr::NodeId node, bool of_start) {
  if (node == expr::kNoNode || (system.graph[node].varies && !of_start)) return {};
  const engine::Values values;
  std::map<std::pair<expr::Op, std::int64_t>, std::vector<double>> starts;
  expr::Evaluator evaluator(system.graph, {&node, 1});
  for (const expr::NodeId id : evaluator.nodes()) {
    const expr::Node leaf = system.graph[id];
    if (!leaf.varies || !expr::IsLeaf(leaf.op)) continue;
    if (leaf.op != expr::Op::kState && leaf.op != expr::Op::kHeld) return {};
    starts[{leaf.op, leaf.payload}] = language::ConstantValues(
        system, leaf.op == expr::Op::kState ? system.variables[leaf.payload].initial
                                            : system.held[leaf.payload].initial);
  }
  evaluator.Evaluate([&](const expr::Node& leaf) -> std::span<const double> {
    return leaf.varies ? starts.at({leaf.op, leaf.payload}) : values.Leaves(system)(leaf);
  });
  return {evaluator[node].begin(), evaluator[node].end()};
}

// Gives the model's own values to the paths that have none.
absl::Status FindValues(const v1::ModelSource& source, v1::Overrides overrides,
                        std::span<const FreePath> paths, std::string_view field,
                        const base::Limits& limits, std::span<language::VariedPath> varied) {
  std::vector<language::VariedPath> given;
  overrides.clear_record();
  for (std::size_t i = 0; i < paths.size(); ++i)
    paths[i].value ? given.push_back(varied[i]) : overrides.add_record(varied[i].path);
  if (given.size() == paths.size()) return absl::OkStatus();
  const auto model = language::Prepare(source, overrides, limits, given);
  if (!model.ok()) return model.status();
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (paths[i].value) continue;
    const std::vector<double> values = ValuesAtStart(
        *model->system, language::ColumnOf(*model->system, varied[i].path), varied[i].init);
    if (values.empty())
      return BadPath(field, paths[i].name, "is not one number that stays the same during the run");
    if (std::ranges::adjacent_find(values, std::not_equal_to()) != values.end()) {
      return BadPath(field, paths[i].name,
                     absl::StrCat("is an array; name its elements, such as ", varied[i].path, "[0]",
                                  varied[i].init ? ".init" : ""));
    }
    varied[i].value = values[0];
  }
  return absl::OkStatus();
}

}  // namespace

language::VariedPath AsVaried(std::string_view name, double value) {
  constexpr std::string_view kInit = ".init";
  const bool init = name.ends_with(kInit);
  if (init) name.remove_suffix(kInit.size());
  return {.path = std::string(name), .init = init, .value = value, .in_sweep = false};
}

absl::Status CheckSizeOfTangents(const engine::System& system, std::int64_t directions,
                                 const base::Limits& limits) {
  std::int64_t elements = 0;
  for (const engine::Variable& each : system.variables) elements += expr::ElementCount(each.size);
  for (const engine::Held& each : system.held) elements += expr::ElementCount(each.size);
  for (const engine::Unknown& each : system.unknowns) elements += expr::ElementCount(each.size);
  for (const engine::Named& each : system.columns)
    elements += expr::ElementCount(system.graph.size(each.node));
  if (elements * directions > limits.model_size) {
    return base::OverLimit("the number of the model's sensitivities", limits.model_size,
                           "--max-model-size");
  }
  std::int64_t arrays = 0;
  for (expr::NodeId id = 0; id < system.graph.node_count(); ++id)
    arrays += system.graph.size(id) != expr::kScalar ? 1 : 0;
  if (arrays * directions <= limits.expression_nodes) return absl::OkStatus();
  return base::OverLimit("the number of expression nodes of the sensitivities",
                         limits.expression_nodes, "--max-expression-nodes");
}

absl::StatusOr<language::Prepared> PrepareFree(const v1::ModelSource& source,
                                               const v1::Overrides& overrides,
                                               std::span<const FreePath> paths,
                                               std::string_view field, const base::Limits& limits) {
  if (paths.size() > kMostFreePaths) {
    return absl::InvalidArgumentError(absl::StrCat(base::Mention(field), " has ", paths.size(),
                                                   " paths; the most is ", kMostFreePaths));
  }
  std::vector<language::VariedPath> varied;
  for (const FreePath& each : paths) {
    if (!std::isfinite(each.value.value_or(0))) return BadPath(field, each.name, "must be finite");
    varied.push_back(AsVaried(each.name, each.value.value_or(1)));
    varied.back().origin = field;
  }
  const absl::Status found = FindValues(source, overrides, paths, field, limits, varied);
  // Its error says better what is wrong with a path.
  absl::StatusOr<language::Prepared> model = language::Prepare(source, overrides, limits, varied);
  if (!model.ok()) return model;
  if (!found.ok()) return found;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (model->varied[i].shapes_system)
      return BadPath(field, paths[i].name, "is a count or an index, which has no derivative");
  }
  const absl::Status status = CheckSizeOfTangents(*model->system, std::ssize(paths), limits);
  return status.ok() ? std::move(model) : status;
}

absl::StatusOr<language::Prepared> PrepareSensitivities(const v1::ModelSource& source,
                                                        const v1::Overrides& overrides,
                                                        std::span<const std::string> names,
                                                        const base::Limits& limits) {
  std::vector<FreePath> paths;
  for (const std::string& name : names) paths.push_back({name});
  auto model = PrepareFree(source, overrides, paths, "sensitivity", limits);
  if (!model.ok()) return model;
  std::vector<engine::Tangents::Direction> directions;
  for (std::size_t i = 0; i < names.size(); ++i)
    directions.push_back({names[i], model->varied[i].parameter});
  model->system =
      std::make_shared<const engine::System>(engine::WithTangents(*model->system, directions));
  return model;
}

}  // namespace malkus::convert
