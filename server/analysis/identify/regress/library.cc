#include "server/analysis/identify/regress/library.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/analysis/identify/algebra/indices.h"
#include "server/base/limits.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/expr/syntax/build.h"
#include "server/io/tables/text.h"

namespace malkus::identify {
namespace {

constexpr std::size_t kHighestDegree = 30;  // Higher powers cannot be told apart in doubles.
constexpr std::size_t kLongestTerm = 2000;

std::string Spell(const std::vector<int>& factors, const std::vector<std::string>& names) {
  std::string name;
  for (auto at = factors.begin(); at != factors.end();) {
    const auto power = std::count(at, factors.end(), *at);
    absl::StrAppend(&name, name.empty() ? "" : "*", names[*at]);
    if (power > 1) absl::StrAppend(&name, "**", power);
    at += power;
  }
  return name.empty() ? "1" : name;
}

// Appends the node's factors, if it is a product of variables.
bool CollectFactors(const expr::Graph& graph, expr::NodeId id, std::vector<int>& factors) {
  const expr::Node node = graph[id];
  if (factors.size() > kHighestDegree) return false;
  if (node.op == expr::Op::kState) {
    factors.push_back(static_cast<int>(node.payload));
    return true;
  }
  if (node.op == expr::Op::kMultiply) {
    return CollectFactors(graph, graph.operand(id, 0), factors) &&
           CollectFactors(graph, graph.operand(id, 1), factors);
  }
  if (node.op != expr::Op::kPower) return graph.AsConstant(id) == 1.0;
  const double power = graph.AsConstant(graph.operand(id, 1)).value_or(0);
  if (!(power >= 1 && power <= kHighestDegree) || power != std::floor(power)) return false;
  for (int i = 0; i < power; ++i) {
    if (!CollectFactors(graph, graph.operand(id, 0), factors)) return false;
  }
  return true;
}

// The number of distinct values, or `enough` if there are that many.
int CountLevels(const std::vector<double>& values, int enough) {
  std::set<double> levels;
  for (std::size_t i = 0; i < values.size() && std::ssize(levels) < enough; ++i) {
    if (i == 0 || values[i] != values[i - 1]) levels.insert(values[i]);
  }
  return static_cast<int>(levels.size());
}

absl::StatusOr<int> FindState(const std::string& name, const Samples& samples) {
  const auto state = std::ranges::find(samples.names, name) - samples.names.begin();
  if (state < samples.states) return static_cast<int>(state);
  return absl::InvalidArgumentError(tables::Quote(name) + " is not a state, so it has no equation");
}

}  // namespace

absl::StatusOr<Library> Library::Create(const LibraryOptions& options, const Samples& samples,
                                        bool prune) {
  if (std::cmp_greater(options.degree, kHighestDegree)) {
    return absl::InvalidArgumentError(absl::StrCat("the degree must be at most ", kHighestDegree));
  }
  if (samples.variables() > options.max_terms) {
    return base::OverLimit("the number of states and inputs", options.max_terms, "--max-terms");
  }
  if (std::cmp_greater(options.terms.size() + options.excluded.size() + options.fixed.size(),
                       options.max_terms)) {
    return base::OverLimit("the number of listed terms", options.max_terms, "--max-terms");
  }
  Library library;
  library.degree_ = static_cast<int>(options.degree);
  library.max_terms_ = options.max_terms;
  if (absl::Status status = library.AddPolynomials(samples, prune); !status.ok()) return status;
  std::vector<std::string> texts;
  for (std::int64_t k = 1; k <= options.fourier && std::ssize(texts) <= options.max_terms; ++k) {
    for (const std::string& name : samples.names) {
      const std::string angle = k == 1 ? name : absl::StrCat(k, "*", name);
      texts.push_back("sin(" + angle + ")");
      texts.push_back("cos(" + angle + ")");
    }
  }
  texts.insert(texts.end(), options.terms.begin(), options.terms.end());
  for (const std::string& text : texts) {
    absl::StatusOr<Term> term = library.Parse(text, samples);
    if (!term.ok()) return term.status();
    const absl::StatusOr<int> position = library.Add(*std::move(term));
    if (!position.ok()) return position.status();
    library.listed_.push_back(*position);
  }
  library.candidate_count_ = library.size();
  if (absl::Status status = library.AddConstraints(options, samples); !status.ok()) return status;
  return library;
}

absl::Status Library::AddPolynomials(const Samples& samples, bool prune) {
  std::vector<int> levels;
  for (const std::vector<double>& values : samples.x) {
    levels.push_back(prune ? CountLevels(values, degree_ + 1) : degree_ + 1);
  }
  absl::Status status = Add({.name = "1"}).status();
  for (int parent = 0; parent < size() && std::ssize(terms_[parent].factors) < degree_; ++parent) {
    const std::vector<int> lower = terms_[parent].factors;
    for (int v = lower.empty() ? 0 : lower.back(); status.ok() && v < samples.variables(); ++v) {
      std::vector<int> factors = lower;
      factors.push_back(v);
      if (std::ranges::count(factors, v) >= levels[v]) continue;
      status = Add({Spell(factors, samples.names), factors}).status();
    }
  }
  polynomial_count_ = size();
  return status;
}

absl::Status Library::AddConstraints(const LibraryOptions& options, const Samples& samples) {
  fixed_.resize(samples.states);
  for (const LibraryOptions::Constraint& fixed : options.fixed) {
    const absl::StatusOr<int> state = FindState(fixed.state, samples);
    if (!state.ok()) return state.status();
    absl::StatusOr<Term> term = Parse(fixed.term, samples);
    const absl::StatusOr<int> position = term.ok() ? Add(*std::move(term)) : term.status();
    if (!position.ok()) return position.status();
    const std::string what = terms_[*position].name + " in the equation of " + fixed.state;
    if (!std::isfinite(fixed.coefficient)) {
      return absl::InvalidArgumentError("the coefficient of " + what + " must be finite");
    }
    if (!fixed_[*state].emplace(*position, fixed.coefficient).second) {
      return absl::InvalidArgumentError(what + " is fixed twice");
    }
  }
  excluded_.assign(samples.states, std::vector<bool>(size()));
  for (const int state : options.closed) excluded_[state].assign(size(), true);
  for (const LibraryOptions::Constraint& excluded : options.excluded) {
    const absl::StatusOr<int> only =
        excluded.state.empty() ? -1 : FindState(excluded.state, samples);
    if (!only.ok()) return only.status();
    const absl::StatusOr<Term> term = Parse(excluded.term, samples);
    if (!term.ok()) return term.status();
    const int position = Find(*term);
    if (position < 0) {
      if (term->is_monomial() && std::ssize(term->factors) <= degree_) continue;  // Pruned.
      return absl::InvalidArgumentError(term->name + " cannot be excluded: it is not a candidate");
    }
    if (*only >= 0 && fixed_[*only].contains(position)) {
      return absl::InvalidArgumentError(absl::StrCat(
          term->name, " is both fixed and excluded in the equation of ", excluded.state));
    }
    for (int state = 0; state < samples.states; ++state) {
      if (*only < 0 || *only == state) excluded_[state][position] = true;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Term> Library::Parse(const std::string& text, const Samples& samples) {
  if (text.size() > kLongestTerm) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the term ", tables::Quote(text), " is longer than ", kLongestTerm, " characters"));
  }
  const auto resolve = [&](std::string_view name) {
    const auto v = std::ranges::find(samples.names, name) - samples.names.begin();
    if (v < samples.variables()) return graph_.State(static_cast<int>(v));
    return name == samples.time_name ? graph_.Time() : expr::kNoNode;
  };
  const absl::StatusOr<expr::NodeId> root = expr::BuildText(graph_, text, resolve, samples.names);
  if (!root.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("in a term: ", root.status().message()));
  }
  for (const expr::NodeId id : expr::NodesNeededBy(graph_, std::span(&*root, 1))) {
    if (graph_.size(id) != expr::kScalar) {
      return absl::InvalidArgumentError("the term " + tables::Quote(text) + " may hold no array");
    }
  }
  std::vector<int> factors;
  if (!CollectFactors(graph_, *root, factors)) {
    return Term{.name = std::string(tables::Trim(text)), .node = *root};
  }
  std::ranges::sort(factors);
  return Term{Spell(factors, samples.names), factors};
}

int Library::Find(const Term& term) const {
  if (term.is_monomial()) return monomials_.contains(term.factors) ? Monomial(term.factors) : -1;
  return expressions_.contains(term.node) ? expressions_.at(term.node) : -1;
}

absl::StatusOr<int> Library::Add(Term term) {
  if (const int position = Find(term); position >= 0) return position;
  if (size() >= max_terms_) {
    return base::OverLimit("the number of candidate terms", max_terms_, "--max-terms");
  }
  (term.is_monomial() ? monomials_[term.factors] : expressions_[term.node]) = size();
  terms_.push_back(std::move(term));
  return size() - 1;
}

std::vector<int> Library::FreeTerms(int state) const {
  return IndicesWhere(candidate_count_, [&](int term) {
    return !excluded_[state][term] && !fixed_[state].contains(term);
  });
}

std::vector<double> Library::Coefficients(int state, std::span<const int> terms,
                                          std::span<const double> values) const {
  std::vector<double> coefficients = Scatter(values, terms, size());
  for (const auto& [term, value] : fixed_[state]) coefficients[term] = value;
  return coefficients;
}

expr::NodeId Library::Build(int term, expr::Graph& graph,
                            std::span<const expr::NodeId> variables) const {
  const Term& built = terms_[term];
  if (built.is_monomial()) {
    expr::NodeId product = graph.Constant(1);
    for (const int v : built.factors) {
      product = graph.Make(expr::Op::kMultiply, {product, variables[v]});
    }
    return product;
  }
  expr::NodeMap copies;
  expr::Rewrite(graph_, graph, {&built.node, 1}, copies,
                [&](expr::NodeId id, std::span<const expr::NodeId> /*operands*/) {
                  const expr::Node node = graph_[id];
                  return node.op == expr::Op::kState ? variables[node.payload] : expr::kNoNode;
                });
  return copies.at(built.node);
}

}  // namespace malkus::identify
