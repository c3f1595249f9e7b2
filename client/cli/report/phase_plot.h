#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/report/marks.h"
#include "malkus/simulation_client.h"

namespace malkus::cli {

// Draws each column of a streamed trajectory against one of them, in bounded memory.
class PhasePlot {
 public:
  // Unless the rows are `joined` by lines, they are dots, as those of a Poincaré section must be.
  PhasePlot(std::string across, bool joined) : across_(std::move(across)), joined_(joined) {}

  // Feeds this plot, which must outlive it. It refuses a header without that column.
  client::TrajectoryObserver Observer();

  std::string Svg() const;
  // The columns for which there is no room.
  std::size_t omitted() const { return omitted_; }

 private:
  struct Panel {
    std::string name;
    std::size_t column;
    std::vector<double> values;  // While they are joined.
    Dots dots = NewDots();
  };

  absl::Status ChoosePanels(const v1::TrajectoryHeader& header);
  void Add(const client::RowBlock& rows);

  const std::string across_;
  bool joined_;
  std::size_t column_ = 0;
  std::vector<double> values_;
  std::vector<Panel> panels_;
  std::size_t omitted_ = 0;
};

}  // namespace malkus::cli
