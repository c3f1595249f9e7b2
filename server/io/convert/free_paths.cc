#include "server/io/convert/free_paths.h"

#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/base/messages.h"
#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/text.h"
#include "server/engine/system/tangents.h"
#include "server/language/flatten/recorded_value.h"

namespace malkus::convert {
namespace {

absl::Status BadPath(std::string_view field, std::string_view name, std::string_view why) {
  return absl::InvalidArgumentError(
      expr::Cat(base::Mention(field), ": ", base::Shortened(name, 200), " ", why));
}

// A model that records paths, to tell what they are at the start of a run.
class StartValues {
 public:
  explicit StartValues(const engine::System& system) : system_(system) {
    for (int i = 0; const engine::Variable& each : system_.variables)
      starts_[system_.graph.State(i++, each.size)] = each.initial;
    for (int i = 0; const engine::Held& each : system_.held)
      starts_[system_.graph.Leaf(expr::Op::kHeld, i++, each.size)] = each.initial;
  }

  // kNoNode unless it is constant. Copies that share one number have it once.
  expr::NodeId NodeOf(const language::VariedPath& path) {
    expr::Graph& graph = system_.graph;
    expr::NodeId node = language::ColumnOf(system_, path.path);
    if (node != expr::kNoNode && path.init) node = expr::Substitute(graph, node, starts_);
    if (node == expr::kNoNode || graph[node].varies) return expr::kNoNode;
    return graph[node].op == expr::Op::kBroadcast ? graph.operand(node, 0) : node;
  }

  std::vector<double> Of(expr::NodeId node) const {
    return language::ConstantValues(system_, node);
  }

  double Slope(const language::VariedPath& of, int by_parameter) {
    expr::Graph& graph = system_.graph;
    const expr::NodeId node = NodeOf(of);
    const expr::NodeMap direction = {{graph.Parameter(by_parameter), graph.Constant(1)}};
    return Of(expr::Differentiate(graph, {&node, 1}, direction)[0])[0];
  }

 private:
  engine::System system_;
  expr::NodeMap starts_;
};

// Gives the model's own values to the paths that have none.
absl::Status FindValues(const engine::System& recording, std::span<const FreePath> paths,
                        std::string_view field, std::span<language::VariedPath> varied) {
  StartValues start(recording);
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const expr::NodeId node = start.NodeOf(varied[i]);
    const std::vector<double> values =
        node != expr::kNoNode ? start.Of(node) : std::vector<double>();
    if (values.size() > 1) {
      return BadPath(field, paths[i].name,
                     absl::StrCat("is an array; name its elements, such as ", varied[i].path, "[0]",
                                  varied[i].init ? ".init" : ""));
    }
    if (!paths[i].value && !values.empty()) varied[i].value = values[0];
    if (!paths[i].value && values.empty()) varied[i].value = NAN;
  }
  return absl::OkStatus();
}

// Where the model computes one path from another, as a start value from a parameter, a change of
// the other moves it too.
absl::Status FindFollowers(const v1::ModelSource& source, v1::Overrides overrides,
                           const language::Prepared& model, const base::Limits& limits,
                           std::vector<engine::Tangents::Direction>& directions) {
  std::vector<language::VariedPath> paths;
  std::vector<int> computed;
  overrides.clear_record();
  for (int i = 0; const auto& [name, parameter, followers] : directions) {
    paths.push_back(AsVaried(name, model.system->parameters[parameter].values[0]));
    if (model.varied[i].replaces_formula) {
      computed.push_back(i);
      overrides.add_record(paths[i].path);
    }
    ++i;
  }
  for (int j = 0; !computed.empty() && j < std::ssize(paths); ++j) {
    const auto alone = language::Prepare(source, overrides, limits, {&paths[j], 1});
    if (!alone.ok()) return alone.status();
    StartValues start(*alone->system);
    for (const int i : computed) {
      const double slope = i == j ? 0 : start.Slope(paths[i], alone->varied[0].parameter);
      if (slope != 0) directions[j].followers.emplace_back(i, slope);
    }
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
  if (!system.predictors.empty()) {
    return absl::InvalidArgumentError(
        system.predictors[0].path +
        " is a predictive controller, whose moves have no derivatives here; use a sweep, or leave "
        "the controller out and feed in its recorded moves");
  }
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
  v1::Overrides recording = overrides;
  recording.clear_record();
  std::vector<language::VariedPath> given;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    recording.add_record(varied[i].path);
    if (paths[i].value) given.push_back(varied[i]);
  }
  // A guess stands in only where the model lacks a value, since it would hide an array.
  auto own = language::Prepare(source, recording, limits);
  if (!own.ok() && !given.empty()) own = language::Prepare(source, recording, limits, given);
  std::vector<language::VariedPath> found = varied;
  if (own.ok()) {
    if (absl::Status status = FindValues(*own->system, paths, field, found); !status.ok())
      return status;
  }
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (std::isfinite(found[i].value)) varied[i].value = found[i].value;
  }
  // Its error says best what is wrong with a path.
  absl::StatusOr<language::Prepared> model = language::Prepare(source, overrides, limits, varied);
  if (!model.ok()) return model;
  if (!own.ok()) {
    return absl::InvalidArgumentError(expr::Cat(std::string(own.status().message()), "\n",
                                                base::Mention(field),
                                                " needs a value to start from"));
  }
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (!std::isfinite(found[i].value))
      return BadPath(field, paths[i].name, "is not one number that stays the same during the run");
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
  if (absl::Status status = FindFollowers(source, overrides, *model, limits, directions);
      !status.ok())
    return status;
  model->system =
      std::make_shared<const engine::System>(engine::WithTangents(*model->system, directions));
  return model;
}

}  // namespace malkus::convert
