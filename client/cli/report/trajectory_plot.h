#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "malkus/simulation_client.h"

namespace malkus::cli {

// A signal of any length in bounded memory. Its points fall into groups that double in size as it
// grows, and each group keeps its lowest and its highest, so that no spike is lost.
class Envelope {
 public:
  void Add(double t, double value);
  // In order of time.
  void Extract(std::vector<double>& t, std::vector<double>& values) const;

 private:
  struct Sample {
    double t;
    double value;
  };
  struct Group {
    Sample low;
    Sample high;
    void Merge(const Group& later);
  };

  std::vector<Group> groups_;
  std::size_t group_size_ = 1;
  std::size_t room_in_last_ = 0;
  Sample first_{};
  Sample last_{};
};

// Draws a streamed trajectory against time: one panel for each recorded path, and in it one line
// for each element of an array.
class TrajectoryPlot {
 public:
  // Feeds this plot, which must outlive it.
  client::TrajectoryObserver Observer();

  std::string Svg() const;
  // The columns for which there is no room.
  std::size_t omitted() const { return omitted_; }

 private:
  struct Line {
    std::size_t column;
    Envelope envelope;
  };
  struct Panel {
    std::string path;
    std::vector<Line> lines;
  };

  void ChooseLines(const v1::TrajectoryHeader& header);

  std::vector<Panel> panels_;
  std::size_t omitted_ = 0;
};

}  // namespace malkus::cli
