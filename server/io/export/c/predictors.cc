#include "server/io/export/c/predictors.h"

#include <algorithm>
#include <array>

#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/text.h"
#include "server/engine/mpc/optimiser.h"
#include "server/engine/mpc/stages.h"

namespace malkus::exporter {

using expr::Cat;

std::string COptimiser(const CSymbols& symbols) {
  return Cat("typedef ", symbols.real, " mpc_real;\n\n", mpc::Source(), "\n");
}

std::string CPredictor(CSymbols& symbols, std::size_t number, const CPlanSite& site) {
  constexpr std::array kNames = {"rates", "slopes", "curvature", "costs", "cost_slopes"};
  // As for CFunction's arrays.
  constexpr std::size_t kMostOnStack = 16'384;
  const engine::Predictor& predictor = symbols.system.predictors[number];
  const expr::Graph& graph = symbols.system.graph;
  const std::string in = symbols.variable_names.Add("argument");
  const std::string out = symbols.variable_names.Add("value");
  const std::string optimiser = symbols.variable_names.Add("optimiser");

  std::string code = CComment(Cat("What ", predictor.path, " predicts with."));
  std::string cases;
  std::size_t results = 1;
  for (std::size_t i = 0; const std::vector<expr::NodeId>& nodes : predictor.functions) {
    for (const expr::NodeId id : NodesNeededBy(graph, nodes)) {
      if (mpc::IsArgument(graph[id]))
        symbols.leaves[id] = Cat(in, "[", engine::Predictor::Argument(graph[id].payload), "]");
    }
    CFunction function(symbols, nodes, site.kind);
    for (std::size_t j = 0; j < nodes.size(); ++j)
      function.Store(out, Cat(j), expr::kScalar, function.ValueOf(nodes[j]));
    const std::string name = Cat("mpc_", kNames[i], "_", number);
    code += function.Finish("static void " + name, {"const mpc_real* " + in, "mpc_real* " + out});
    code += "\n";
    cases += Cat("  if (function == ", i++, ") ", name, "(par, s->arguments, s->results);\n");
    results = std::max(results, nodes.size());
  }
  code += Cat("static void mpc_evaluate_", number, "(const mpc_optimiser* s, int function) {\n",
              "  const ", symbols.prefix, "_parameters* const par = (const ", symbols.prefix,
              "_parameters*)s->context;\n", cases, "}\n\n");

  const mpc::Sizes& sizes = predictor.sizes;
  CFunction function(symbols, predictor.given, site.kind);
  function.Add(Cat("mpc_real ", in, "[", predictor.first_given + predictor.given.size(),
                   "] = {0}, ", out, "[", results, "];"));
  for (int i = predictor.first_given; const expr::NodeId id : predictor.given)
    function.Store(in, Cat(i++), expr::kScalar, function.ValueOf(id));
  std::string work = site.work;
  const bool is_static = work.empty() && mpc::WorkSize(sizes) > kMostOnStack;
  if (work.empty()) {
    work = symbols.variable_names.Add("room");
    function.Add(
        Cat(is_static ? symbols.large : "", "mpc_real ", work, "[", mpc::WorkSize(sizes), "];"));
  }
  function.Add(Cat("mpc_optimiser ", optimiser, " = {.n = ", sizes.states, ", .m = ", sizes.moves,
                   ", .p = ", sizes.keeps, ", .horizon = ", sizes.horizon, ", .most_iterations = ",
                   sizes.most_iterations, ", .most_steps = ", sizes.most_steps,
                   ", .is_discrete = ", sizes.is_discrete, ", .evaluate = mpc_evaluate_", number,
                   ", .context = par, .arguments = ", in, ", .results = ", out, "};"));
  const std::string status = symbols.variable_names.Add("outcome");
  function.Add(Cat("const int ", status, " = mpc_make_plan(&", optimiser, ", ", site.plan, ", ",
                   work, ");"));
  if (!site.iterations.empty())
    function.Add(Cat(site.iterations, " = ", optimiser, ".iterations;"));
  function.Add(Cat("return ", status, ";"));
  return Cat(code,
             is_static && !symbols.features.contains("host")
                 ? "// Its work space is static, so only one thread at a time may call it.\n"
                 : "",
             function.Finish(Cat("static int mpc_plan_", number), site.arguments), "\n");
}

}  // namespace malkus::exporter
