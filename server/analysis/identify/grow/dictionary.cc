#include "server/analysis/identify/grow/dictionary.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>
#include <utility>

namespace malkus::identify {
namespace {

// The dictionary grows with the square of these, and with the fifth power for monomials.
constexpr std::size_t kMostCoupled = 5;
constexpr std::size_t kMostOfHighDegree = 3;
constexpr std::size_t kHighestPower = 5;
// A variable with fewer distinct values than this shows no shape.
constexpr int kLevelsOfShape = 8;
// Over a smaller ratio of its ends, a root or a logarithm is a parabola to a part in 10,000.
constexpr double kLeastRatio = 1.25;

// Complexities are chi2: a choice that is half as likely costs 1.4 more.
double OfChoice(std::size_t choices) { return 2 * std::log(static_cast<double>(choices)); }

constexpr double kOfDegree = 1.5;  // Each beyond the first.
constexpr double kOfFactor = 2;    // That multiplies a shape.
// A common shape is one of a dozen, and a rare one is four times less likely.
constexpr double kOfCommonShape = 5;
constexpr double kOfRareShape = 8;

// The kinds of shape, by how often textbooks' equations have them.
enum class Use : std::uint8_t { kCommon, kRare };

struct Extent {
  double low = 0;
  double high = 0;

  double range() const { return high - low; }
  double size() const { return std::max(std::abs(low), std::abs(high)); }
  // Noise may take a level that is near zero a little below it.
  bool IsLevel() const { return high > 0 && low > -0.1 * high; }
  bool IsWideLevel() const { return IsLevel() && high > kLeastRatio * low; }
  bool IsSigned() const { return std::min(-low, high) > 0.1 * size(); }
  bool Holds(double pole, double period) const {
    return std::floor((low - pole) / period) != std::floor((high - pole) / period);
  }
};

Extent ExtentOf(std::span<const std::vector<double>> x, int variable, int subtracted) {
  Extent extent = {HUGE_VAL, -HUGE_VAL};
  for (std::size_t i = 0; i < x[variable].size(); ++i) {
    const double value = x[variable][i] - (subtracted < 0 ? 0 : x[subtracted][i]);
    extent = {std::min(extent.low, value), std::max(extent.high, value)};
  }
  return extent;
}

int LevelsOf(const std::vector<double>& values) {
  std::set<double> levels;
  for (std::size_t i = 0; i < values.size() && std::ssize(levels) < kLevelsOfShape; ++i)
    levels.insert(values[i]);
  return static_cast<int>(levels.size());
}

// `count` values between the bounds, evenly spread in their logarithms.
std::vector<Constant> Geometric(double low, double high, int count) {
  std::vector<Constant> grid;
  for (int i = 0; i < count; ++i) {
    const auto [least, most] = std::minmax(low, high);
    grid.push_back({low * std::pow(high / low, (i + 0.5) / count), least, most});
  }
  return grid;
}

std::vector<Constant> OfBothSigns(double low, double high, int count) {
  std::vector<Constant> grid = Geometric(low, high, count);
  for (const Constant& each : Geometric(-low, -high, count)) grid.push_back(each);
  return grid;
}

class DictionaryMaker {
 public:
  DictionaryMaker(std::span<const std::vector<double>> x, std::span<const int> usable) : x_(x) {
    levels_.resize(x.size());
    for (const int v : usable) {
      levels_[v] = LevelsOf(x[v]);
      if (levels_[v] < 2) continue;
      if (all_.size() < kMostCoupled) coupled_.push_back(v);
      all_.push_back(v);
    }
    std::ranges::sort(coupled_);
    std::ranges::sort(all_);
  }

  std::vector<Family> Make() && {
    AddMonomials();
    for (const int v : all_) {
      if (levels_[v] < kLevelsOfShape) continue;
      AddPlainShapes({.variable = v});
      if (IsCoupled(v)) AddFittedShapes({.variable = v});
    }
    for (const int v : coupled_) {
      for (const int w : coupled_) {
        if (v != w && std::min(levels_[v], levels_[w]) >= kLevelsOfShape) AddShapesOfPair(v, w);
      }
    }
    return std::move(families_);
  }

 private:
  bool IsCoupled(int v) const { return std::ranges::binary_search(coupled_, v); }

  bool Offers(const std::vector<int>& factors) const {
    const bool coupled = std::ranges::all_of(factors, [&](int v) { return IsCoupled(v); });
    const bool pure = factors.front() == factors.back();
    if (std::ranges::count(factors, factors.back()) >= levels_[factors.back()]) return false;
    if (factors.size() <= 2) return true;
    if (factors.size() == 3) return coupled || pure;
    return coupled && (pure || coupled_.size() + factors.size() <= kMostOfHighDegree + 4);
  }

  void AddMonomials() {
    families_.push_back({{.complexity = ComplexityOfMonomial(0, all_.size())}});
    for (std::size_t parent = 0; parent < families_.size(); ++parent) {
      const std::vector<int> lower = families_[parent][0].factors;
      for (const int v : all_) {
        std::vector<int> factors = lower;
        factors.push_back(v);
        if (factors.size() > kHighestPower || !std::ranges::is_sorted(factors) || !Offers(factors))
          continue;
        families_.push_back({{factors, {}, ComplexityOfMonomial(factors.size(), all_.size())}});
      }
    }
  }

  double ComplexityOf(const Atom& atom, Use use) const {
    const double variable = OfChoice(all_.size());
    return variable + (atom.subtracted < 0 ? 0 : variable + 1) +
           (use == Use::kCommon ? kOfCommonShape : kOfRareShape) + ConstantCount(atom.shape);
  }

  // The atom at each pair of constants; and if it `multiplies`, that times each variable.
  void Add(Atom atom, Shape shape, Use use, bool multiplies, const std::vector<Constant>& as = {{}},
           const std::vector<Constant>& bs = {{}}) {
    atom.shape = shape;
    Family family;
    for (const Constant& a : as) {
      for (const Constant& b : bs) {
        atom.constants = {a, b};
        family.push_back({{}, {atom}, ComplexityOf(atom, use)});
      }
    }
    families_.push_back(family);
    if (!multiplies || !IsCoupled(atom.variable)) return;
    for (const int v : coupled_) {
      // These products are other shapes.
      const bool known = shape == Shape::kInverse || shape == Shape::kSign ||
                         shape == Shape::kInhibition || shape == Shape::kBell ||
                         shape == Shape::kHump;
      if (known && v == atom.variable) continue;
      for (Formula& formula : families_.emplace_back(family)) {
        formula.factors = {v};
        formula.complexity += OfChoice(all_.size()) + kOfFactor;
      }
    }
  }

  // An angle in radians shows its sine within one, and is sampled finely enough for it.
  bool IsAngle(const Atom& atom) const {
    constexpr double kMostForARow = 2;
    const double range = ExtentOf(x_, atom.variable, atom.subtracted).range();
    return range > 1 && range < kMostForARow * static_cast<double>(x_[0].size());
  }

  std::vector<std::pair<Shape, Use>> Sines(int v) const {
    if (!IsAngle({.variable = v})) return {};
    std::vector<std::pair<Shape, Use>> shapes = {{Shape::kSin, Use::kCommon},
                                                 {Shape::kCos, Use::kCommon},
                                                 {Shape::kSinOfDouble, Use::kRare},
                                                 {Shape::kCosOfDouble, Use::kRare}};
    const Extent extent = ExtentOf(x_, v, -1);
    constexpr double kPi = std::numbers::pi;
    if (!extent.Holds(kPi / 2, kPi)) shapes.emplace_back(Shape::kTan, Use::kRare);
    if (!extent.Holds(0, kPi)) shapes.emplace_back(Shape::kCot, Use::kRare);
    return shapes;
  }

  void AddPlainShapes(Atom atom) {
    const Extent extent = ExtentOf(x_, atom.variable, -1);
    for (const auto& [shape, use] : Sines(atom.variable))
      Add(atom, shape, use, use == Use::kCommon);
    if (extent.IsSigned()) {
      Add(atom, Shape::kSign, Use::kCommon, true);
      Add(atom, Shape::kAbs, Use::kCommon, true);
    }
    constexpr double kLargestExponent = 20;
    if (extent.range() > 1 && extent.size() < kLargestExponent) {
      Add(atom, Shape::kDecay, Use::kCommon, true);
      Add(atom, Shape::kExp, Use::kRare, false);
    }
    if (!extent.IsWideLevel()) return;
    if (extent.low > 0) {
      Add(atom, Shape::kLog, Use::kCommon, true);
      Add(atom, Shape::kInverse, Use::kRare, true);
    }
    atom.clipped = extent.low < 0;
    Add(atom, Shape::kRoot, Use::kCommon, true);
  }

  // Beyond the bounds of its constants, a shape is another one, or changes within a row or two.
  void AddFittedShapes(Atom atom) {
    const Extent extent = ExtentOf(x_, atom.variable, -1);
    const double range = extent.range();
    const double size = extent.size();
    std::vector<Constant> places;
    for (const double share : {0.15, 0.5, 0.85})
      places.push_back({extent.low + share * range, extent.low - range, extent.high + range});
    // exp(a x) must stay a number, however far from zero x lies.
    if (const double most = std::min(12 / range, 60 / size); most > 0.5 / range)
      Add(atom, Shape::kExpOfMultiple, Use::kCommon, true, OfBothSigns(0.3 / range, most, 3));
    Add(atom, Shape::kLogistic, Use::kCommon, false, OfBothSigns(0.7 / range, 40 / range, 2),
        places);
    const std::vector<Constant> waves = Geometric(1 / range, 20 / range, 7);
    Add(atom, Shape::kWave, Use::kRare, false, waves, places);
    if (size > 4 * range) return;  // The other shapes are centred on zero.
    Add(atom, Shape::kSinOfMultiple, Use::kRare, false, waves);
    Add(atom, Shape::kCosOfMultiple, Use::kRare, false, waves);
    Add(atom, Shape::kTanh, extent.IsSigned() ? Use::kCommon : Use::kRare, false,
        Geometric(0.5 / size, 50 / size, 4));
    const std::vector<Constant> squares = Geometric(size * size / 1e4, size * size * 16, 5);
    Add(atom, Shape::kSigmoid, Use::kCommon, true, squares);
    Add(atom, Shape::kBell, Use::kCommon, true, squares);
    Add(atom, Shape::kHump, Use::kRare, true, squares);
    if (!extent.IsLevel()) return;
    const std::vector<Constant> halves =
        Geometric(std::max(size / 200, -3 * extent.low), 10 * size, 5);
    Add(atom, Shape::kSaturation, Use::kCommon, true, halves);
    Add(atom, Shape::kInhibition, Use::kRare, true, halves);
    if (extent.low > 0)
      Add(atom, Shape::kArrhenius, Use::kRare, false, Geometric(size / 2, 40 * size, 3));
    atom.clipped = extent.low < 0;
    std::vector<Constant> powers = Geometric(0.1, 8, 6);
    if (extent.low > 0) powers.push_back({-2, -6, -0.1});
    Add(atom, Shape::kPower, Use::kCommon, false, powers);
    for (const Shape shape : {Shape::kHill, Shape::kRepression})
      Add(atom, shape, Use::kCommon, false, Geometric(size / 20, 2 * size, 4), Geometric(1, 16, 2));
  }

  void AddShapesOfPair(int v, int w) {
    Atom difference = {.variable = v, .subtracted = w};
    const Extent extent = ExtentOf(x_, v, w);
    if (v < w && IsAngle(difference)) {
      Add(difference, Shape::kSin, Use::kCommon, false);
      Add(difference, Shape::kCos, Use::kRare, false);
    }
    difference.clipped = extent.low < 0;
    if (extent.IsWideLevel()) Add(difference, Shape::kRoot, Use::kCommon, false);
    const Extent divisor = ExtentOf(x_, w, -1);
    for (const auto& [shape, use] : Sines(v)) {
      const Atom first = {shape, v};
      std::vector<std::pair<Shape, Use>> others;
      if (v < w) others = Sines(w);
      if (divisor.low > 0 && divisor.IsWideLevel())
        others.emplace_back(Shape::kInverse, Use::kCommon);
      for (const auto& [other, other_use] : others) {
        if (use == Use::kRare && other_use == Use::kRare) continue;
        const Atom second = {other, w};
        families_.push_back({{{},
                              {first, second},
                              ComplexityOf(first, use) + ComplexityOf(second, other_use) - 1}});
      }
    }
  }

  std::span<const std::vector<double>> x_;
  std::vector<int> levels_;
  std::vector<int> all_;
  std::vector<int> coupled_;
  std::vector<Family> families_;
};

}  // namespace

std::vector<Family> MakeDictionary(std::span<const std::vector<double>> x,
                                   std::span<const int> usable) {
  return DictionaryMaker(x, usable).Make();
}

double ComplexityOfMonomial(std::size_t degree, std::size_t variables) {
  if (degree == 0) return OfChoice(std::max<std::size_t>(1, variables)) / 2;
  double count = 1;
  for (std::size_t i = 1; i <= degree; ++i)
    count *= static_cast<double>(variables + i - 1) / static_cast<double>(i);
  return 2 * std::log(count) + kOfDegree * static_cast<double>(degree - 1);
}

}  // namespace malkus::identify
