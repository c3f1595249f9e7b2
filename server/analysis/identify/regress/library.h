#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/analysis/identify/prepare/samples.h"
#include "server/engine/expr/graph.h"

namespace malkus::identify {

struct LibraryOptions {
  struct Constraint {
    std::string state;  // An exclusion without one holds for every equation.
    std::string term;
    double coefficient = 0;
  };

  std::int64_t degree = 2;
  std::int64_t fourier = 0;
  std::vector<std::string> terms;
  std::vector<Constraint> excluded;
  std::vector<Constraint> fixed;
  std::int64_t max_terms = 5000;
  std::vector<int> closed;  // The states that have only their fixed terms.
};

// A candidate: a product of variables, or any other expression.
struct Term {
  std::string name;
  std::vector<int> factors;           // Ascending: x**2*y is {0, 0, 1}.
  expr::NodeId node = expr::kNoNode;  // In the library's graph, where variable v is State(v).

  bool is_monomial() const { return node == expr::kNoNode; }
};

// The candidate terms. The monomials up to the degree come first, by degree and then in the
// dictionary order of their factors.
class Library {
 public:
  // With `prune`, a variable that takes only d distinct values gets no power of d or more, since
  // the lower powers span it.
  static absl::StatusOr<Library> Create(const LibraryOptions& options, const Samples& samples,
                                        bool prune);

  int size() const { return static_cast<int>(terms_.size()); }
  const Term& operator[](int term) const { return terms_[term]; }
  int states() const { return static_cast<int>(fixed_.size()); }
  int degree() const { return degree_; }
  // How many terms the degree alone gave.
  int polynomial_count() const { return polynomial_count_; }
  // Where each term of the Fourier series and of the list went.
  const std::vector<int>& listed() const { return listed_; }
  // The monomial with those factors, which must be there.
  int Monomial(const std::vector<int>& factors) const { return monomials_.at(factors); }
  const expr::Graph& graph() const { return graph_; }

  // The terms whose coefficients a state's fit may choose, ascending.
  std::vector<int> FreeTerms(int state) const;
  // The terms whose coefficients are given.
  const std::map<int, double>& fixed(int state) const { return fixed_[state]; }
  // A coefficient for each term: the given ones, `values` for `terms`, and otherwise 0.
  std::vector<double> Coefficients(int state, std::span<const int> terms = {},
                                   std::span<const double> values = {}) const;

  // The term in another graph, as a function of those nodes for the variables.
  expr::NodeId Build(int term, expr::Graph& graph, std::span<const expr::NodeId> variables) const;

 private:
  absl::Status AddPolynomials(const Samples& samples, bool prune);
  absl::Status AddConstraints(const LibraryOptions& options, const Samples& samples);
  absl::StatusOr<Term> Parse(const std::string& text, const Samples& samples);
  // -1 if it is not there.
  int Find(const Term& term) const;
  // Returns its position, whether it was there already or not.
  absl::StatusOr<int> Add(Term term);

  int degree_ = 0;
  int polynomial_count_ = 0;
  int candidate_count_ = 0;  // The terms after these are there only to be fixed.
  std::int64_t max_terms_ = 0;
  expr::Graph graph_;
  std::vector<Term> terms_;
  std::vector<int> listed_;
  std::map<std::vector<int>, int> monomials_;
  std::map<expr::NodeId, int> expressions_;
  std::vector<std::vector<bool>> excluded_;  // For each state and term.
  std::vector<std::map<int, double>> fixed_;
};

}  // namespace malkus::identify
