#pragma once

#include "server/engine/codegen/lanes/lowering.h"
#include "server/engine/codegen/rewrite/smooth_system.h"

namespace malkus::codegen::lanes {

// One guard over a step.
struct Course {
  Switch::Kind kind = Switch::Kind::kSign;
  Elements c;  // Its polynomial, from order 0.
  Expr mode;
  Expr lower;
  Expr upper;
  Expr magnitude;
  Expr band;               // Within this of a border, it is on it.
  Expr may_rest;           // If it stands still on a border, it takes the border's own mode.
  bool truncated = false;  // The polynomial errs by about its last terms.
};

struct Exit {
  Expr reach;       // It stays in its region so long.
  Expr root;        // The same if it then leaves, and else kNever.
  Expr direction;   // 1 or -1. It is 0 for a sign that has come to rest on its border.
  Expr doubt;       // Of the root.
  Expr speed;       // There, if it is not at 0.
  Expr is_unclear;  // It only touches the border, or leaves it too slowly to tell.
};

// Where the guard first leaves its region on [0, h], if it is a `suspect`.
//
// Its cost is the same for almost any course, as lanes need. A parabola that bounds the guard gives
// a time up to which it is safe. Newton's method goes on from there, and its root counts if the
// guard is shown to be monotone on the way. If not, the step ends at the safe time.
Exit FindExit(Builder& b, const Course& course, Expr suspect, Expr h);

}  // namespace malkus::codegen::lanes
