#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace malkus::identify {

// A function of x, and of up to two inner constants, a and b. The table is in formula.cc.
enum class Shape : std::uint8_t {
  kSin,
  kCos,
  kSinOfDouble,
  kCosOfDouble,
  kTan,
  kCot,
  kSign,
  kAbs,
  kRoot,
  kLog,
  kInverse,
  kDecay,
  kExp,
  // With a.
  kPower,
  kExpOfMultiple,
  kArrhenius,
  kSaturation,
  kInhibition,
  kSigmoid,
  kBell,
  kHump,
  kTanh,
  kSinOfMultiple,
  kCosOfMultiple,
  // With a and b.
  kWave,
  kHill,
  kRepression,
  kLogistic,
};

int ConstantCount(Shape shape);

// An inner constant, and the interval in which the data can tell it.
struct Constant {
  double value = 0;
  double low = 0;
  double high = 0;
};

// A shape of one variable, or of the difference of two.
struct Atom {
  Shape shape = Shape::kSin;
  int variable = 0;
  int subtracted = -1;
  bool clipped = false;  // Noise takes x below 0, so the shape gets max(x, 0).
  std::array<Constant, 2> constants = {};
};

// A term: the product of some variables and some atoms.
struct Formula {
  std::vector<int> factors;  // Ascending.
  std::vector<Atom> atoms;
  double complexity = 0;  // Twice the nats that it takes to name it among all terms.

  // Whether the two differ only in their inner constants.
  bool IsLike(const Formula& other) const;
  bool Reads(int variable) const;
  int ConstantCount() const;
  bool IsQuadratic() const { return atoms.empty() && factors.size() <= 2; }
};

// A state's rate: the sum of the terms, each times its coefficient.
struct Equation {
  std::vector<Formula> terms;
  std::vector<double> coefficients;

  bool Reads(int variable) const;
  bool HasTermsOf(const Equation& other) const;
  bool IsLike(const Equation& other) const { return HasTermsOf(other) && other.HasTermsOf(*this); }
  bool IsQuadratic() const { return std::ranges::all_of(terms, &Formula::IsQuadratic); }
};

// The first row of each variable.
using Columns = std::vector<const double*>;
Columns ColumnsOf(std::span<const std::vector<double>> x);

// These write a value for each element of `out`.
void Evaluate(const Formula& formula, const Columns& x, std::span<double> out);
void Evaluate(const Equation& equation, const Columns& x, std::span<double> out);

// In the expression language. Inner constants get six digits, unless `constant` spells them.
std::string Spell(const Formula& formula, std::span<const std::string> names,
                  const std::function<std::string(const Constant&)>& constant = nullptr);

// To those six digits.
double Rounded(double constant);

}  // namespace malkus::identify
