#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "server/engine/expr/evaluate.h"
#include "server/engine/system/lumping/piecewise.h"

namespace malkus::engine {

// The borders that cut the values of a scalar x into *cells*, in each of which every element of
// some arrays has one formula. Cell 2j + 1 is border j itself, and the even cells lie between.
class Partition {
 public:
  // alpha, beta, gamma and delta, as in a Piece.
  using Formula = std::array<double, 4>;

  // The arrays are of one size, and computed element by element from x and from constants. Borders
  // that agree to within rounding become one if it `merges`. Nothing if the arrays are of no form
  // that PiecewiseAlgebra has, or if there is no border.
  static std::optional<Partition> Of(const expr::Graph& graph, expr::NodeId x,
                                     std::span<const expr::NodeId> arrays,
                                     const expr::Evaluator::Leaves& parameters, bool merges);

  // 0 if there is none. Else the borders are those of one period, and the last cell goes on as the
  // first.
  double period() const { return period_; }
  const std::vector<double>& borders() const { return borders_; }
  // Their rounding errors.
  const std::vector<double>& doubts() const { return doubts_; }
  // Whether they are a period apart, divided by their number.
  bool is_even() const { return is_even_; }
  // Whether no border or value has been rounded.
  bool is_exact() const { return is_exact_; }
  // Whether all borders have the values of the cells on that side, 1 or -1.
  bool BordersBelongTo(int side) const { return side > 0 ? belong_above_ : belong_below_; }
  bool IsOnBorder(double x) const;

  // Of the array of that number: whether any piece has a slope, and the pieces' w, or 0.
  bool HasSlope(std::size_t array) const { return arrays_[array].has_slope; }
  double FrequencyOf(std::size_t array) const { return arrays_[array].w; }
  // The weighted sum of its elements in every `stride`th cell, 1 or 2. One weight stands for all.
  std::vector<Formula> Sums(std::size_t array, std::span<const double> weights, int stride) const;

  // For an array whose pieces are constants: in which cell each element takes its next value, for
  // the first, the second time and so on. Every `stride`th cell counts. The first stair is at 0.
  struct Stair {
    std::vector<double> cells;
    std::vector<double> values;
  };
  std::vector<Stair> Stairs(std::size_t array, int stride) const;
  // The most borders that one of its elements has.
  std::size_t MostBordersOf(std::size_t array) const { return arrays_[array].most_borders; }

 private:
  struct Change {
    int element = 0;
    int border = 0;
    Piece piece;
  };
  struct Array {
    std::vector<Formula> first;   // Of each element.
    std::vector<Change> changes;  // Element by element,
    std::vector<int> order;       // and their numbers by border.
    bool has_slope = false;
    double w = 0;
    std::size_t most_borders = 0;
  };

  bool Add(Array& array, const Piecewise& element);
  void FindBorders(bool merges);
  void EvenOut();

  double period_ = 0;
  std::vector<Array> arrays_;
  std::vector<double> borders_;
  std::vector<double> doubts_;
  bool is_even_ = false;
  bool is_exact_ = false;
  bool belong_above_ = true;
  bool belong_below_ = true;
};

}  // namespace malkus::engine
