#include "server/analysis/identify/grow/term_search.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <numeric>
#include <utility>

#include "server/analysis/identify/algebra/subset_search.h"

namespace malkus::identify {
namespace {

using WhiteColumn = std::shared_ptr<const std::vector<double>>;

// A constant moves by its ratio if its interval has one sign, and otherwise in tenths of that.
Constant Moved(Constant constant, double step) {
  const double value = constant.low * constant.high > 0
                           ? constant.value * std::exp(step)
                           : constant.value + step * (constant.high - constant.low) / 10;
  constant.value = std::clamp(value, constant.low, constant.high);
  return constant;
}

template <typename Visit>
void ForEachConstant(std::span<Formula> terms, const Visit& visit) {
  for (std::size_t k = 0; k < terms.size(); ++k) {
    for (Atom& atom : terms[k].atoms) {
      for (int i = 0; i < ConstantCount(atom.shape); ++i) visit(k, atom.constants[i]);
    }
  }
}

// An equation with its columns.
struct Fitted {
  Candidate candidate;
  std::vector<WhiteColumn> columns;

  std::vector<Formula>& terms() { return candidate.equation.terms; }
};

WhiteColumn ColumnOf(WeakScores& scores, const Formula& term) {
  return std::make_shared<const std::vector<double>>(scores.Column(term));
}

// Leaves chi2 infinite if a term is spanned by the others, or not finite.
Basis SolveLinear(const WeakScores& scores, Fitted& fitted) {
  Basis basis(scores.target());
  fitted.candidate.chi2 = HUGE_VAL;
  for (const WhiteColumn& column : fitted.columns) {
    if (column->empty() || !basis.Add(*column)) return basis;
  }
  fitted.candidate.equation.coefficients = basis.Solve();
  fitted.candidate.chi2 = basis.SquaredResidual();
  return basis;
}

// Returns whether each was taken.
std::vector<bool> AddDerivatives(WeakScores& scores, const Fitted& fitted, Basis& basis) {
  const Equation& equation = fitted.candidate.equation;
  std::vector<bool> taken;
  for (const auto& [k, term] : Nudged(equation.terms)) {
    std::vector<double> slope = scores.Column(term);
    for (std::size_t w = 0; w < slope.size(); ++w)
      slope[w] = equation.coefficients[k] * (slope[w] - (*fitted.columns[k])[w]) / kNudgeOfConstant;
    taken.push_back(!slope.empty() && basis.Add(slope));
  }
  return taken;
}

// `floor` is a chi2 that does not matter.
void FitConstants(WeakScores& scores, Fitted& fitted, double floor) {
  constexpr int kMostSteps = 12;
  constexpr int kMostHalvings = 3;
  constexpr double kLeastGain = 2e-3;  // Of chi2: a small part of any price.
  Basis basis = SolveLinear(scores, fitted);
  for (int round = 0; round < kMostSteps && fitted.candidate.chi2 < HUGE_VAL; ++round) {
    const double chi2 = fitted.candidate.chi2;
    const std::vector<bool> taken = AddDerivatives(scores, fitted, basis);
    if (!(chi2 - basis.SquaredResidual() > kLeastGain * (chi2 + floor))) return;
    const std::vector<double> solution = basis.Solve();
    const std::span<const double> steps = std::span(solution).subspan(fitted.columns.size());
    double share = 1;
    for (const double step : steps) share = std::min(share, 1 / std::abs(step));
    for (int halvings = 0;; ++halvings, share /= 3) {
      Fitted trial = fitted;
      std::size_t number = 0;
      auto step = steps.begin();
      ForEachConstant(trial.terms(), [&](std::size_t k, Constant& constant) {
        if (!taken[number++]) return;
        constant = Moved(constant, share * *step++);
        trial.columns[k] = nullptr;
      });
      for (std::size_t k = 0; k < trial.columns.size(); ++k) {
        if (!trial.columns[k]) trial.columns[k] = ColumnOf(scores, trial.terms()[k]);
      }
      basis = SolveLinear(scores, trial);
      if (trial.candidate.chi2 < chi2) {
        fitted = std::move(trial);
        break;
      }
      if (halvings + 1 == kMostHalvings) return;
    }
    if (chi2 - fitted.candidate.chi2 < kLeastGain * (chi2 + floor)) return;
  }
}

Fitted WithColumns(WeakScores& scores, std::vector<Formula> terms) {
  Fitted fitted = {{{std::move(terms)}}};
  for (const Formula& term : fitted.terms()) fitted.columns.push_back(ColumnOf(scores, term));
  return fitted;
}

class TermSearch {
 public:
  TermSearch(WeakScores& scores, std::span<const Family> dictionary, const Criterion& criterion,
             bool explained)
      : scores_(scores),
        dictionary_(dictionary),
        criterion_(criterion),
        explained_(explained),
        length_(scores.target().size()),
        largest_(std::min<std::size_t>(kMostTerms, scores.count() / 3)) {
    for (const Family& family : dictionary) {
      firsts_.push_back(norms_.size());
      for (const Formula& term : family) {
        std::vector<double> column = scores.Column(term);
        column.resize(length_);
        const double norm =
            std::sqrt(std::inner_product(column.begin(), column.end(), column.begin(), 0.0));
        norms_.push_back(std::isfinite(norm) ? norm : 0);
        for (const double value : column) units_.push_back(norms_.back() > 0 ? value / norm : 0);
      }
    }
  }

  std::vector<Candidate> Run(const Equation& first, std::span<const Formula> hints) {
    // A short quadratic equation that explains the data can have only short rivals.
    constexpr std::size_t kShort = 4;
    brief_ = explained_ && first.IsQuadratic() && first.terms.size() <= kShort && hints.empty();
    Meet({});
    Meet(With({}, first.terms));
    for (const Formula& hint : hints) Meet(With({}, {&hint, 1}));
    SeedWithSubsets(hints);
    for (int turn = 0; turn < (brief_ ? kMostTurns / 2 : kMostTurns); ++turn) {
      Node* node = Next();
      if (node == nullptr) break;
      node->expanded = true;
      // Where noise explains the best equation's residual, no other can leave much less.
      const double least =
          criterion_.Cost(best_->fitted.candidate.chi2, node->fitted.candidate.equation);
      Lengthen(*node, explained_ ? best_->cost() + kOutOfTheRace - least : HUGE_VAL);
      Shorten(*node);
    }
    std::vector<Candidate> met;
    for (auto& [families, node] : nodes_) {
      if (node.fitted.candidate.cost < HUGE_VAL) met.push_back(std::move(node.fitted.candidate));
    }
    std::ranges::stable_sort(met, {}, &Candidate::cost);
    return met;
  }

 private:
  static constexpr std::size_t kMostTerms = 14;
  // These keep a search of short data to some hundredths of a second: the equations that are
  // expanded, of one length and in all, and the longer ones that each gives, without inner
  // constants and with.
  static constexpr std::size_t kKeptOfALength = 8;
  static constexpr int kMostTurns = 60;
  static constexpr int kMostLonger = 6;
  static constexpr int kMostFittedLonger = 4;

  struct Node {
    std::vector<int> families;  // Ascending, like the terms.
    Fitted fitted;
    bool expanded = false;

    double cost() const { return fitted.candidate.cost; }
  };

  static Node With(Node node, int family, const Formula& term, WhiteColumn column) {
    const auto at = std::ranges::lower_bound(node.families, family) - node.families.begin();
    node.families.insert(node.families.begin() + at, family);
    node.fitted.terms().insert(node.fitted.terms().begin() + at, term);
    node.fitted.columns.insert(node.fitted.columns.begin() + at, std::move(column));
    return node;
  }

  Node With(Node node, int family, std::size_t member) const {
    const std::size_t j = firsts_[family] + member;
    std::vector<double> column(&units_[j * length_], &units_[j * length_] + length_);
    for (double& value : column) value *= norms_[j];
    return With(std::move(node), family, dictionary_[family][member],
                std::make_shared<const std::vector<double>>(std::move(column)));
  }

  // With those of the terms that the dictionary has, at their own constants.
  Node With(Node node, std::span<const Formula> terms) const {
    for (const Formula& term : terms) {
      const auto family =
          std::ranges::find_if(dictionary_, [&](const Family& f) { return f[0].IsLike(term); });
      if (family == dictionary_.end()) continue;
      Formula known = (*family)[0];
      known.atoms = term.atoms;
      node = With(std::move(node), static_cast<int>(family - dictionary_.begin()), known,
                  ColumnOf(scores_, known));
    }
    return node;
  }

  void ShortenToNothing(const Node* node) {
    while (node != nullptr && node->fitted.candidate.chi2 < HUGE_VAL) node = Shorten(*node);
  }

  // Fits the equation, unless it has been met before.
  Node& Meet(Node node) {
    const auto [at, is_new] = nodes_.try_emplace(node.families);
    if (!is_new) return at->second;
    FitConstants(scores_, node.fitted, criterion_.floor);
    Candidate& candidate = node.fitted.candidate;
    if (node.families.size() <= largest_)
      candidate.cost = criterion_.Cost(candidate.chi2, candidate.equation);
    node.expanded = false;
    Node& kept = at->second = std::move(node);
    if (best_ == nullptr || kept.cost() < best_->cost()) best_ = &kept;
    return kept;
  }

  // Terms that only help together are found from above: by the subset search among the monomials
  // up to each degree, and by adding shapes to all monomials of a low degree.
  void SeedWithSubsets(std::span<const Formula> hints) {
    constexpr std::size_t kMostColumns = 60;
    std::size_t searched = 0;
    for (std::size_t degree = 1; degree <= 5; ++degree) {
      const std::vector<int> families = IndicesWhere(dictionary_.size(), [&](int f) {
        return dictionary_[f][0].atoms.empty() && dictionary_[f][0].factors.size() <= degree;
      });
      if (families.size() == searched ||
          families.size() > std::min(kMostColumns, scores_.count() / 2))
        break;
      searched = families.size();
      Factor factor(families.size());
      std::vector<double> row(families.size() + 1);
      for (std::size_t w = 0; w < scores_.count(); ++w) {
        for (std::size_t c = 0; c < families.size(); ++c)
          row[c] = units_[firsts_[families[c]] * length_ + w];
        row.back() = scores_.target()[w];
        factor.AddRow(row.data());
      }
      factor.Finish();
      const auto node_of = [&](const std::vector<int>& columns) {
        Node node;
        for (const int c : columns) node = With(std::move(node), families[c], 0);
        return node;
      };
      for (const Subset& subset : SearchSubsets(factor, largest_)) Meet(node_of(subset.columns));
      if (brief_ || degree > 2 || families.size() + 2 > largest_) continue;
      Node* node = &Meet(node_of(Indices(families.size())));
      for (const Formula& hint : hints) ShortenToNothing(&Meet(With(*node, {&hint, 1})));
      for (int added = 0; added < 2 && node != nullptr && node->fitted.candidate.chi2 < HUGE_VAL;
           ++added) {
        node = Lengthen(*node, HUGE_VAL);
        ShortenToNothing(node);
      }
    }
  }

  // The unexpanded equation that ranks highest among those of its length.
  Node* Next() {
    std::vector<std::vector<Node*>> by_length(std::min(largest_, best_->families.size() + 2) + 1);
    for (auto& [families, node] : nodes_) {
      if (families.size() < by_length.size() && node.cost() < HUGE_VAL)
        by_length[families.size()].push_back(&node);
    }
    for (std::vector<Node*>& nodes : by_length) std::ranges::stable_sort(nodes, {}, &Node::cost);
    for (std::size_t rank = 0; rank < kKeptOfALength; ++rank) {
      for (const std::vector<Node*>& nodes : by_length) {
        if (rank < nodes.size() && !nodes[rank]->expanded) return nodes[rank];
      }
    }
    return nullptr;
  }

  // Meets the most promising equations with one term more, of at most that price. Returns the best.
  Node* Lengthen(const Node& node, double spendable) {
    if (node.families.size() >= largest_ || spendable < criterion_.Price(dictionary_[0][0]))
      return nullptr;
    Fitted copy = node.fitted;
    Basis basis = SolveLinear(scores_, copy);
    AddDerivatives(scores_, copy, basis);
    const std::vector<double> after = ResidualsAfterAdding(basis, units_);
    struct Option {
      double cost;
      int family;
      std::size_t member;
    };
    std::array<std::vector<Option>, 2> options;  // Without inner constants, and with.
    for (int f = 0; f < std::ssize(dictionary_); ++f) {
      const auto members = std::span(after).subspan(firsts_[f], dictionary_[f].size());
      const auto least = std::ranges::min_element(members);
      const double price = criterion_.Price(dictionary_[f][0]);
      if (*least == HUGE_VAL || price > spendable || std::ranges::binary_search(node.families, f))
        continue;
      options[members.size() > 1 ? 1 : 0].push_back(
          {criterion_.OfResidual(*least) + price, f,
           static_cast<std::size_t>(least - members.begin())});
    }
    Node* best = nullptr;
    for (std::vector<Option>& kind : options) {
      const auto count = std::min<std::ptrdiff_t>(
          &kind == options.data() ? kMostLonger : kMostFittedLonger / (brief_ ? 2 : 1),
          std::ssize(kind));
      std::ranges::partial_sort(kind, kind.begin() + count, {}, &Option::cost);
      for (const Option& option : std::span(kind).first(count)) {
        Node& child = Meet(With(node, option.family, option.member));
        if (child.cost() < (best == nullptr ? HUGE_VAL : best->cost())) best = &child;
      }
    }
    return best;
  }

  // The same with one term less.
  Node* Shorten(const Node& node) {
    std::vector<Node> options;
    for (std::ptrdiff_t k = 0; k < std::ssize(node.families); ++k) {
      Node& less = options.emplace_back(node);
      less.families.erase(less.families.begin() + k);
      less.fitted.terms().erase(less.fitted.terms().begin() + k);
      less.fitted.columns.erase(less.fitted.columns.begin() + k);
      SolveLinear(scores_, less.fitted);
      less.fitted.candidate.cost =
          criterion_.Cost(less.fitted.candidate.chi2, less.fitted.candidate.equation);
    }
    std::ranges::stable_sort(options, {}, &Node::cost);
    constexpr std::size_t kMostShorter = 3;
    Node* best = nullptr;
    for (Node& option : std::span(options).first(std::min(kMostShorter, options.size()))) {
      Node& child = Meet(std::move(option));
      if (child.cost() < (best == nullptr ? HUGE_VAL : best->cost())) best = &child;
    }
    return best;
  }

  WeakScores& scores_;
  std::span<const Family> dictionary_;
  Criterion criterion_;
  bool explained_;
  bool brief_ = false;
  std::size_t length_;               // Of a column.
  std::size_t largest_;              // Of an equation.
  std::vector<double> units_;        // Each member's column, scaled to norm one.
  std::vector<double> norms_;        // Which it had.
  std::vector<std::size_t> firsts_;  // Each family's first member.
  std::map<std::vector<int>, Node> nodes_;
  const Node* best_ = nullptr;
};

}  // namespace

// The noise may be larger than its estimate, so its scale is fitted, which gives the logarithm. An
// error of approximation is smooth, and counts as only so many independent errors.
double Criterion::OfResidual(double chi2) const {
  constexpr double kErrorsOfApproximation = 40;
  const double total = chi2 + floor;
  if (total <= std::min(knee, windows)) return total - windows + windows * std::log(windows / knee);
  if (total <= knee) return windows * std::log(total / knee);
  return std::min(windows, kErrorsOfApproximation) * std::log(total / (knee > 0 ? knee : 1));
}

// Schwarz's ln N for each number. An approximation is no truer for a rich term, and less safe.
double Criterion::Price(const Formula& term) const {
  const bool is_linear = term.atoms.empty() && term.factors.size() <= 1;
  return std::log(rows) * (1 + term.ConstantCount()) + kPriceOfAnyTerm +
         term.complexity * (knee == 0 && !is_linear ? 1.5 : 1);
}

// With Hurvich and Tsai's correction for short data.
double Criterion::Cost(double chi2, const Equation& equation) const {
  double prices = 0;
  double numbers = 0;
  for (const Formula& term : equation.terms) {
    prices += Price(term);
    // A constant at the end of its interval serves to fit a few rows, or another shape.
    for (const Atom& atom : term.atoms) {
      for (const auto& [value, low, high] :
           std::span(atom.constants).first(ConstantCount(atom.shape)))
        prices += value == low || value == high ? std::log(rows) : 0;
    }
    numbers += 1 + term.ConstantCount();
  }
  return numbers + 1 < windows ? OfResidual(chi2) + prices * windows / (windows - numbers - 1)
                               : HUGE_VAL;
}

std::vector<std::pair<std::size_t, Formula>> Nudged(std::span<const Formula> terms) {
  std::vector<std::pair<std::size_t, Formula>> nudged;
  std::vector<Formula> copy(terms.begin(), terms.end());
  ForEachConstant(copy, [&](std::size_t k, Constant& constant) {
    const Constant plain = std::exchange(constant, Moved(constant, kNudgeOfConstant));
    // At the end of its interval, it goes beyond.
    if (constant.value == plain.value)
      constant.value = 2 * plain.value - Moved(plain, -kNudgeOfConstant).value;
    nudged.emplace_back(k, copy[k]);
    constant = plain;
  });
  return nudged;
}

Candidate FitTerms(WeakScores& scores, std::vector<Formula> terms) {
  Fitted fitted = WithColumns(scores, std::move(terms));
  FitConstants(scores, fitted, 0);
  return std::move(fitted.candidate);
}

Basis LinearisedTerms(WeakScores& scores, const Equation& equation) {
  Fitted fitted = WithColumns(scores, equation.terms);
  Basis basis = SolveLinear(scores, fitted);
  if (fitted.candidate.chi2 < HUGE_VAL) AddDerivatives(scores, fitted, basis);
  return basis;
}

std::vector<Candidate> SearchTerms(WeakScores& scores, std::span<const Family> dictionary,
                                   const Criterion& criterion, const Equation& first,
                                   std::span<const Formula> hints, bool explained) {
  return TermSearch(scores, dictionary, criterion, explained).Run(first, hints);
}

}  // namespace malkus::identify
