#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "server/analysis/control/algebra/matrix.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/expr.h"
#include "server/engine/system/system.h"

namespace malkus::control {

// A scale for each coordinate of a point.
inline Vector SizesOrOnes(const Vector& point) {
  return (point.array() == 0).select(1, point.cwiseAbs());
}

// One element of a parameter of the system.
struct PlantInput {
  std::string path;
  int parameter = 0;
  int element = 0;
  int size = expr::kScalar;  // Of the parameter.
};

// A value of the parameter's size: x at the input's element, and 0 elsewhere.
expr::Expr AtElement(expr::Expr x, const PlantInput& input);

// The rates of one variable or of all, and the values that periodic events give them.
std::vector<expr::NodeId> FormulasOf(const engine::System& system,
                                     std::optional<int> variable = {});

// A system's rates as a function f(x, u), with exact derivatives. A point holds x and then u. The
// formulas must not read time. Not thread-safe.
class Plant {
 public:
  Plant(engine::System system, std::vector<PlantInput> inputs);
  Plant(const Plant&) = delete;
  Plant& operator=(const Plant&) = delete;
  virtual ~Plant() = default;

  // Reformulated, and with its tables spelled out.
  const engine::System& system() const { return system_; }
  std::span<const PlantInput> inputs() const { return inputs_; }
  // Of the states' elements and then of the inputs.
  std::span<const std::string> paths() const { return paths_; }
  // Gives the elements of the variable with that path a row and a column.
  void NameAsMatrix(const std::string& path, int columns);
  Index state_count() const { return std::ssize(paths_) - std::ssize(inputs_); }
  // The start values, and the inputs' own.
  const Vector& start() const { return start_; }
  void MoveStart(Vector point) { start_ = std::move(point); }
  // That state, with the inputs' own values.
  Vector PointOf(const Vector& state) const {
    Vector point = start_;
    point.head(state.size()) = state;
    return point;
  }

  struct Rates {
    Vector values;
    Vector rounding;  // A bound on the error of each.
  };
  virtual Rates RatesAt(const Vector& point);
  // The elements of a node that the formulas need, at the last point given to RatesAt().
  std::span<const double> ValuesOf(expr::NodeId node) const { return values_[node]; }

  // The derivatives of the rates by the first `columns` coordinates of the point.
  virtual Matrix Jacobian(const Vector& point, Index columns);
  // A bound on the rounding error of each derivative. It is 0 where none is known.
  virtual Matrix RoundingOfJacobian(const Vector& point);

  // Counts arithmetic, by which a search can limit itself without a clock.
  virtual std::int64_t work() const { return work_; }

 private:
  std::vector<expr::NodeId> BuildSlopes();
  void Evaluate(expr::Evaluator& evaluator, const Vector& point);
  Vector Joined(const expr::Evaluator& evaluator, std::span<const expr::NodeId> nodes) const;
  // Column j has the nodes' values when the direction is coordinate j.
  Matrix InEachDirection(expr::Evaluator& evaluator, std::span<const expr::NodeId> nodes,
                         const Vector& point, Index columns);

  engine::System system_;
  std::vector<PlantInput> inputs_;
  std::vector<std::string> paths_;
  std::vector<Index> offsets_;  // Of each variable in a point.
  // The direction of differentiation: an array for each variable, and then for each parameter.
  std::vector<std::vector<double>> seeds_;
  std::vector<double*> seed_of_coordinate_;
  std::vector<expr::NodeId> rates_;
  std::vector<expr::NodeId> rounding_;
  std::vector<expr::NodeId> slopes_;
  expr::Evaluator values_;
  expr::Evaluator derivatives_;
  Vector start_;
  std::int64_t work_ = 0;
};

}  // namespace malkus::control
