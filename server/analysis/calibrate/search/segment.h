#pragma once

#include <Eigen/Core>
#include <optional>

namespace malkus::calibrate {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

// Some rows of a record, and the model over them. The first segment of an experiment starts as the
// model does. Each other starts from a *node*: a state of its own, at the time of the row before.
//
// Slopes are by the experiment's quantities, in the order of its uses, and then by the node.
struct Segment {
  int first_row = 0;
  int end_row = 0;
  VectorXd node;
  bool has_next = false;  // It then needs the last four.

  int first = 0;  // Among the record's measurements.
  VectorXd fitted;
  MatrixXd slopes;
  // If the problem states the noise. These slopes are of the deviations' logarithms.
  VectorXd deviations;
  MatrixXd deviation_slopes;
  // When an event ended the run before the last row, if one did. The model then keeps its values.
  std::optional<double> ended;
  VectorXd end;
  MatrixXd end_slopes;
  // For each element of the state: the largest that its variable has been, and the most that it has
  // moved for a relative change of a quantity.
  VectorXd peaks;
  VectorXd reaches;
};

}  // namespace malkus::calibrate
