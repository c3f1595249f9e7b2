#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "server/engine/codegen/lanes/context.h"
#include "server/engine/codegen/lanes/first_exit.h"

namespace malkus::codegen::lanes {

// Keeps the modes of a run's switches right, as long as each guard crosses its borders cleanly.
class Switching {
 public:
  struct Guard {
    const Switch* of = nullptr;
    int element = 0;
    Variable mode;
    Builder& b;
    // How far on the wrong side it may be, from the error of its last crossing.
    Variable slack = b.New();
    Variable passed = b.New();  // The step that has just ended took it through its border,
    Variable speed = b.New();   // at this speed. Else that is kNever.
    // That step began within a tolerance of the border, and took some time.
    Variable left_border = b.New();
    Variable went_on = b.New();    // It began with a crossing, and with much of that one's speed.
    Variable rebounded = b.New();  // Before it, the guard had crossed and at once turned back.
    Variable turned = b.New();     // The same, before the next step.
    Variable peak = b.New();       // Of its magnitude.
    Variable left_rest_at = b.New();  // When it last left the mode 0.
  };

  explicit Switching(Context& context);

  std::span<const Guard> guards() const { return guards_; }
  Expr count() const { return *count_; }

  // Gives each guard the mode of its value, at the start.
  void Place();
  // The same for the guards that have jumped, since a mode or one of these places has changed.
  void Follow(std::span<const std::int64_t> changed);
  // An event's own effects count as no switch.
  void NoteEvent() { counted_at_.Set(*c_.elapsed); }

  // How much of the proposed step may be taken. `screen` sets the `margins`.
  Expr Limit(Expr proposed, const KernelSource& screen, Address margins);
  struct Crossings {
    Expr any;
    Expr blur;  // Rows so near the step's end belong to the instant.
  };
  // Changes the modes after the step of h, once the guards have been probed.
  Crossings Cross(Expr h);

 private:
  Variable Of(const Guard& guard, PointLayout::PerGuard which);
  std::pair<Expr, Expr> Bounds(const Guard& guard);
  Expr ModeOf(const Guard& guard, Expr value, Expr band);
  std::span<const Guard> GuardsOf(std::size_t index) const;
  void Settle(const std::vector<bool>& which, bool at_start);
  void Flip(std::size_t i, Expr crosses, Expr h);

  Context& c_;
  std::vector<Guard> guards_;
  std::vector<std::size_t> first_guards_;  // For each switch, like the next three.
  std::vector<std::vector<std::int64_t>> reads_;
  std::vector<NodeId> magnitudes_;
  std::vector<bool> is_timed_;   // It reads the time alone.
  std::vector<Course> courses_;  // For each guard, like the next.
  std::vector<Exit> exits_;
  Variable count_ = c_.b.New();
  Variable counted_at_ = c_.b.New();
  Variable small_returns_ = c_.b.New();
};

}  // namespace malkus::codegen::lanes
