#pragma once

#include <span>
#include <vector>

namespace malkus::sweep {

// The percentiles of any number of values, in bounded memory. It keeps some of the values with
// their ranks, and takes the rest to lie evenly between those. As in a t-digest (Dunning and Ertl
// 2019), it keeps the more of them the nearer they are to either end.
class Digest {
 public:
  // Takes in ascending values.
  void Add(std::span<const double> values);
  // Keeps a few hundred.
  void Compress();

  double count() const { return count_; }
  // It needs a value. Without Compress() it is exact, and linear between the ranks as in NumPy.
  double Percentile(double percent) const;

 private:
  struct Knot {
    double value;
    double rank;  // From 0.
  };

  std::vector<Knot> knots_;   // Ascending.
  std::vector<bool> is_new_;  // For each, from Add() until Compress().
  double count_ = 0;
};

}  // namespace malkus::sweep
