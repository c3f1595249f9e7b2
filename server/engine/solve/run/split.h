#pragma once

#include <memory>
#include <vector>

#include "server/engine/codegen/rewrite/smooth_system.h"
#include "server/engine/solve/state/checkpoint.h"
#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/share.h"

namespace malkus::solve {

// A system of independent copies, cut into blocks of one size. The blocks differ only in their
// parameters' values, and so share their code.
class Split {
 public:
  // The number of copies in a block, or 0 if blocks would not pay.
  static int BlockSize(const engine::System& whole, int copies);

  // `columns` are nodes of the whole system, which must outlive this.
  Split(const Problem& whole, int copies, int block_size,
        const std::vector<engine::Named>& columns);

  int block_count() const { return (copies_ + size_ - 1) / size_; }
  Share ShareOf(int block) const;
  const std::shared_ptr<const engine::System>& system() const { return system_; }
  engine::Values ValuesOf(int block) const;
  const std::shared_ptr<const codegen::Structure>& structure() const { return structure_; }
  // False if some block's values might need code of their own.
  bool shares_code() const;
  // Whether the rates jump or kink.
  bool has_switching_rates() const { return has_switching_rates_; }

  // Whether these saved switches are those of the blocks' guards, one for one.
  bool Fits(const std::vector<double>& switches) const;
  Checkpoint Cut(const Checkpoint& whole, int block) const;
  // What the copies share is taken from the block `leader`.
  Checkpoint Join(const std::vector<Checkpoint>& blocks, int leader) const;

 private:
  engine::System BlockOf(const Problem& problem, const std::vector<engine::Named>& columns);
  // `values` has `width` numbers for each element of arrays of these sizes in a block.
  std::vector<double> Cut(std::span<const double> values, std::span<const int> sizes, int width,
                          int block) const;
  std::vector<double> Join(const std::vector<Checkpoint>& blocks,
                           std::vector<double> Checkpoint::* values, std::span<const int> sizes,
                           int width, int leader) const;
  int InBlock(int size) const { return size == copies_ ? size_ : size; }
  int CountInWhole(int size) const { return size == size_ ? copies_ : expr::ElementCount(size); }

  int copies_;
  int size_;
  // The values of all the copies, for each parameter of a block. Empty for one that they share.
  std::vector<std::vector<double>> dealt_;
  std::shared_ptr<const engine::System> system_;
  std::shared_ptr<const codegen::Structure> structure_;
  std::vector<int> variable_sizes_;
  std::vector<int> guard_sizes_;
  bool has_switching_rates_ = false;
};

}  // namespace malkus::solve
