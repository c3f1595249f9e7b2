#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "server/analysis/identify/grow/growth.h"
#include "server/analysis/identify/prepare/samples.h"

namespace malkus::identify {

// A choice of states, and an equation for each, on a copy of as many rows as a search can afford.
struct Theory {
  // Copies the sound rows, or of long data a part. No term reads the variables that are `barred`.
  Theory(const Samples& all, std::span<const Piece> sound, std::vector<std::string> barred);

  Samples samples;
  std::vector<Piece> pieces;  // They cover its rows, and are cut wherever the data are.
  // For each state. One that IsDefined() has no candidates.
  std::vector<Growth> growths;
  bool is_settled = false;  // Whether its runs are known to miss the data by too little to see.

  // Whether an unmeasured state gives its equation: it is a lag, or it has a rate.
  bool IsDefined(int state) const;
  std::vector<int> FreeStates() const;
  bool Reads(int variable) const;
  bool IsExplained() const;
  bool IsQuadratic() const;
  std::vector<int> Usable() const;
  // The constant, and each usable variable.
  std::vector<Formula> LinearTerms() const;

  // Of the windows, in the rows of the first trajectory.
  std::size_t half_width() const { return half_widths_[pieces[0].trajectory]; }
  // A search takes some tenths of a second on so many windows. They show any term that is a tenth
  // of the noise.
  WeakForm Form(std::size_t most_windows = 800) const;
  std::vector<Noise> NoiseOfColumns() const;

  // These keep the equations, though the variables' numbers change. A new rate's equation is empty.
  void Set(Unmeasured unmeasured);
  void RemoveUnread();

 private:
  void Renumber(std::span<const std::string> before);

  std::vector<std::string> barred_;
  std::vector<std::size_t> half_widths_;
};

}  // namespace malkus::identify
