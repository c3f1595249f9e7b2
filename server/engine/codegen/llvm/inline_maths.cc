#include "server/engine/codegen/llvm/inline_maths.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <numbers>
#include <vector>

#include "server/engine/expr/check.h"

namespace malkus::codegen {
namespace inline_maths {
namespace {

using expr::Op;

constexpr double kHuge = std::numeric_limits<double>::infinity();
// A sum with this is rounded to a whole number, which its lowest bits then hold.
constexpr double kRounder = 0x1.8p52;
constexpr int kFractionBits = 52;
// Each constant is the sum of its parts.
constexpr std::array kHalfPi = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54,
                                -0x1.f1976b7ed8fbcp-110};
constexpr std::array kLn2 = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45};  // The first has 42 bits.
constexpr std::array kLog10E = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};

struct Real {
  llvm::IRBuilder<>* b;
  llvm::Value* value;

  Real With(llvm::Value* other) const { return {b, other}; }
  Real Of(double literal) const { return With(llvm::ConstantFP::get(value->getType(), literal)); }
  llvm::Type* BitsType() const { return value->getType()->getWithNewType(b->getInt64Ty()); }
  llvm::Value* Bits() const { return b->CreateBitCast(value, BitsType()); }
  llvm::Value* Whole(std::uint64_t x) const { return llvm::ConstantInt::get(BitsType(), x); }
  Real FromBits(llvm::Value* bits) const { return With(b->CreateBitCast(bits, value->getType())); }
  Real Apply(llvm::Intrinsic::ID id) const { return With(b->CreateUnaryIntrinsic(id, value)); }
};

// A number to twice the precision.
struct Pair {
  Real high;
  Real low;
};

// clang-format off
Real operator-(Real x) { return x.With(x.b->CreateFNeg(x.value)); }
Real operator+(Real x, Real y) { return x.With(x.b->CreateFAdd(x.value, y.value)); }
Real operator-(Real x, Real y) { return x.With(x.b->CreateFSub(x.value, y.value)); }
Real operator*(Real x, Real y) { return x.With(x.b->CreateFMul(x.value, y.value)); }
Real operator/(Real x, Real y) { return x.With(x.b->CreateFDiv(x.value, y.value)); }
Real operator+(Real x, double y) { return x + x.Of(y); }
Real operator-(Real x, double y) { return x - x.Of(y); }
Real operator-(double x, Real y) { return y.Of(x) - y; }
Real operator*(double x, Real y) { return y.Of(x) * y; }
Real operator/(double x, Real y) { return y.Of(x) / y; }
llvm::Value* operator<(Real x, Real y) { return x.b->CreateFCmpOLT(x.value, y.value); }
llvm::Value* operator<(Real x, double y) { return x < x.Of(y); }
llvm::Value* operator>(Real x, double y) { return x.Of(y) < x; }
llvm::Value* Same(Real x, Real y) { return x.b->CreateFCmpOEQ(x.value, y.value); }
Real If(llvm::Value* holds, Real x, Real y) { return x.With(x.b->CreateSelect(holds, x.value, y.value)); }
Real Abs(Real x) { return x.Apply(llvm::Intrinsic::fabs); }
Real Sqrt(Real x) { return x.Apply(llvm::Intrinsic::sqrt); }
Real SignedAs(Real sign, Real x) { return x.With(x.b->CreateCopySign(x.value, sign.value)); }
// clang-format on

Real Fma(Real x, Real y, Real z) {
  return x.With(
      x.b->CreateIntrinsic(llvm::Intrinsic::fma, x.value->getType(), {x.value, y.value, z.value}));
}

// Exact if x is zero or the larger.
Pair Sum(Real x, Real y) {
  const Real sum = x + y;
  return {sum, y - (sum - x)};
}

// The sum over k < terms of coefficient(k) x^k, as two chains.
Real Polynomial(Real x, int terms, const std::function<double(int)>& coefficient) {
  const Real square = x * x;
  std::array chains = {x.Of(coefficient(terms - 1)), x.Of(coefficient(terms - 2))};
  for (int k = terms - 3; k >= 0; --k) {
    Real& chain = chains[(terms - 1 - k) % 2];
    chain = Fma(chain, square, x.Of(coefficient(k)));
  }
  return Fma(chains[terms % 2], x, chains[1 - terms % 2]);
}

double InverseFactorial(int n) {
  double factorial = 1;
  for (int k = 2; k <= n; ++k) factorial *= k;
  return 1 / factorial;
}
double Alternating(int k) { return k % 2 == 0 ? 1 : -1; }

// Each series here ends where its next term is below 2^-56 of its sum, on the reduced range.
std::pair<Real, Real> SineAndCosine(Real x) {
  const Real rounded = Fma(x, x.Of(2 / std::numbers::pi), x.Of(kRounder));
  const Real quarters = rounded - kRounder;
  Real r = If(Abs(x) < kLargestInlineAngle, x, x.Of(NAN));
  for (const double part : kHalfPi) r = Fma(quarters, x.Of(-part), r);
  const Real square = r * r;
  const auto tail = [&](int first) {
    return Polynomial(square, 8,
                      [=](int k) { return -Alternating(k) * InverseFactorial(first + 2 * k); });
  };
  const Real sine = Fma(r * square, tail(3), r);
  const Real cosine = Fma(square, tail(2), x.Of(1));
  llvm::IRBuilder<>& b = *x.b;
  llvm::Value* const is_odd = b.CreateIsNeg(b.CreateShl(rounded.Bits(), 63));
  const auto turned = [&](Real value, std::uint64_t more) {
    llvm::Value* const half_turns = b.CreateShl(b.CreateAdd(rounded.Bits(), x.Whole(more)), 62);
    return x.FromBits(b.CreateXor(value.Bits(), b.CreateAnd(half_turns, x.Whole(1ULL << 63))));
  };
  return {turned(If(is_odd, cosine, sine), 0), turned(If(is_odd, sine, cosine), 1)};
}

Real PowerOfTwo(Real whole) {
  return whole.FromBits(whole.b->CreateShl((whole + (kRounder + 1023)).Bits(), kFractionBits));
}

// e^x is (1 + r + rest) 2^k.
struct Exponential {
  explicit Exponential(Real x, double least = -750) : k(x), r(x), rest(x) {
    x = If(x < least, x.Of(least), If(x > 710, x.Of(710), x));
    k = Fma(x, x.Of(std::numbers::log2e), x.Of(kRounder)) - kRounder;
    const Pair reduced = Sum(Fma(k, x.Of(-kLn2[0]), x), -kLn2[1] * k);
    r = reduced.high;
    rest =
        Fma(r * r, Polynomial(r, 12, [](int n) { return InverseFactorial(n + 2); }), reduced.low);
  }

  // In two factors, since 2^k itself may be out of range.
  Real Scaled(Real x) const {
    const Real half = Fma(k, x.Of(0.5), x.Of(kRounder)) - kRounder;
    return x * PowerOfTwo(half) * PowerOfTwo(k - half);
  }

  Real k;
  Real r;
  Real rest;
};

Real Exp(Real x) {
  const Exponential e(x);
  return e.Scaled((e.r + e.rest) + 1);
}

Real Expm1(Real x) {
  const Exponential e(x, -50);
  const Real half = PowerOfTwo(e.k - 1);
  const Real result = Fma(half, e.r + e.rest, half - 0.5);
  return If(Abs(x) < 0x1p-60, x, result + result);
}

// From log m = 2 atanh f, with f = (m - 1)/(m + 1) and m within a factor of √2 of 1.
Pair Log(Real x) {
  llvm::IRBuilder<>& b = *x.b;
  constexpr std::uint64_t kOne = 0x3ffULL << kFractionBits;
  constexpr std::uint64_t kRootOfHalf = 0x3fe6a09e667f3bcd;
  llvm::Value* const is_tiny = x < 0x1p-1000;
  const Real normal = If(is_tiny, 0x1p100 * x, x);
  llvm::Value* const biased =
      b.CreateLShr(b.CreateAdd(normal.Bits(), x.Whole(kOne - kRootOfHalf)), kFractionBits);
  const Real m = x.FromBits(
      b.CreateSub(b.CreateAdd(normal.Bits(), x.Whole(kOne)), b.CreateShl(biased, kFractionBits)));
  const Real exponent = x.FromBits(b.CreateOr(biased, x.Of(0x1p52).Bits())) -
                        If(is_tiny, x.Of(0x1p52 + 1123), x.Of(0x1p52 + 1023));
  const Real above = m - 1;
  const Real inverse = 1.0 / (m + 1);
  const Real f = above * inverse;
  const Real f_low = Fma(-f, above, Fma(x.Of(-2), f, above)) * inverse;
  const Real square = f * f;
  const Real tail = Fma(f * square, Polynomial(square, 11, [](int k) { return 2.0 / (2 * k + 3); }),
                        f_low * Fma(square, x.Of(2), x.Of(2)));
  const Pair head = Sum(kLn2[0] * exponent, f + f);
  const Pair sum = Sum(head.high, head.low + Fma(exponent, x.Of(kLn2[1]), tail));
  llvm::Value* const is_plain = b.CreateAnd(x > 0, x < kHuge);
  const Real other = If(Same(x, x.Of(0)), x.Of(-kHuge), If(x > 0, x, x.Of(NAN)));
  return {If(is_plain, sum.high, other), If(is_plain, sum.low, x.Of(0))};
}

Pair Product(Pair x, Real y) {
  const Real high = x.high * y;
  return {high, If(Abs(high) < 0x1p10, Fma(x.low, y, Fma(x.high, y, -high)), y.Of(0))};
}

Real Log1p(Real x) {
  const Real sum = x + 1;
  const Pair log = Log(sum);
  return If(Abs(log.high) < 50, log.high + (log.low + (x - (sum - 1)) / sum), log.high);
}

// The sums are precise enough for a power that is a double, such as 10**2, to come out exactly.
Real Power(Real x, Real y) {
  const Pair log = Product(Log(Abs(x)), y);
  const Exponential e(log.high);
  const Pair head = Sum(x.Of(1), e.r);
  const Real size = e.Scaled(head.high + Fma(log.low, head.high + e.rest, head.low + e.rest));
  const auto is_whole = [](Real z) { return Same(z.Apply(llvm::Intrinsic::floor), z); };
  const Real of_negative = If(is_whole(y), If(is_whole(0.5 * y), size, -size), x.Of(NAN));
  return If(Same(y, y.Of(0)), Abs(x) - Abs(x) + 1, If(x < 0, of_negative, size));
}

Real Atan2(Real y, Real x) {
  llvm::Value* const is_steep = Abs(x) < Abs(y);
  const Real less = If(is_steep, Abs(x), Abs(y));
  const Real more = If(is_steep, Abs(y), Abs(x));
  llvm::Value* const is_wide = (std::numbers::sqrt2 - 1) * more < less;
  const Real divisor = If(is_wide, 0.5 * more + 0.5 * less, If(Same(more, x.Of(0)), x.Of(1), more));
  const Real z = If(is_wide, 0.5 * (less - more), less) / divisor;
  const Real square = z * z;
  Real angle = Fma(z * square,
                   Polynomial(square, 20, [](int k) { return -Alternating(k) / (2 * k + 3); }), z);
  angle = If(is_wide, (angle + kHalfPi[1] / 2) + kHalfPi[0] / 2, angle);
  angle = If(is_steep, kHalfPi[0] - (angle - kHalfPi[1]), angle);
  return SignedAs(y,
                  If(x.b->CreateIsNeg(x.Bits()), 2 * kHalfPi[0] - (angle - 2 * kHalfPi[1]), angle));
}

// From 1 to 6, erfc(x) e^(x²) is a short Chebyshev series in 1/(x + 2).
Real Erf(Real x) {
  constexpr int kTerms = 18;
  constexpr long double kMiddle = (1.0L / 3 + 1.0L / 8) / 2;
  constexpr long double kRadius = 1.0L / 3 - kMiddle;
  std::array<long double, kTerms> c{};
  for (int j = 0; j < kTerms; ++j) {
    const long double angle = std::numbers::pi_v<long double> * (j + 0.5L) / kTerms;
    const long double at = 1 / (kMiddle + kRadius * std::cos(angle)) - 2;
    for (int k = 0; k < kTerms; ++k)
      c[k] += 2 * std::erfc(at) * std::exp(at * at) * std::cos(k * angle) / kTerms;
  }
  const Real a = If(Abs(x) > 6, x.Of(6), Abs(x));
  const Real u = static_cast<double>(1 / kRadius) * (1.0 / (a + 2) - static_cast<double>(kMiddle));
  std::array clenshaw = {x.Of(0), x.Of(0)};
  for (int k = kTerms - 1; k > 0; --k)
    clenshaw = {Fma(u + u, clenshaw[0], static_cast<double>(c[k]) - clenshaw[1]), clenshaw[0]};
  const Real far =
      1.0 - Exp(-(a * a)) * Fma(u, clenshaw[0], static_cast<double>(c[0] / 2) - clenshaw[1]);
  const Real near =
      a * Polynomial(a * a, 19, [](int k) {
        return 2 * std::numbers::inv_sqrtpi * Alternating(k) * InverseFactorial(k) / (2 * k + 1);
      });
  return SignedAs(x, If(a < 1, near, far));
}

Real Hyperbolic(Op op, Real x) {
  const Real a = Abs(x);
  switch (op) {
    case Op::kSinh: {
      const Real e = Expm1(a);
      return SignedAs(x, 0.5 * e * (1.0 / (e + 1) + 1));
    }
    case Op::kCosh: {
      const Real e = Exp(a);
      return 0.5 * e + 0.5 / e;
    }
    case Op::kTanh: {
      const Real e = Expm1(-2 * a);
      return SignedAs(x, e / (e + 2));
    }
    case Op::kAsinh:
      return SignedAs(
          x, Log1p(Fma(a, If(a < 0x1p60, a / (Sqrt(Fma(a, a, a.Of(1))) + 1), a.Of(1)), a)));
    case Op::kAcosh:
      return Log1p((x - 1) + Sqrt(x - 1) * Sqrt(x + 1));
    default:
      MALKUS_CHECK(op == Op::kAtanh);
      return SignedAs(x, 0.5 * Log1p((a + a) / (1.0 - a)));
  }
}

Real Function(Op op, Real x, Real y) {
  switch (op) {
    case Op::kTan: {
      const auto [sine, cosine] = SineAndCosine(x);
      return sine / cosine;
    }
    case Op::kAsin:
      return Atan2(x, Sqrt((1.0 - x) * (x + 1)));
    case Op::kAcos:
      return Atan2(Sqrt((1.0 - x) * (x + 1)), x);
    case Op::kAtan:
      return Atan2(x, x.Of(1));
    case Op::kAtan2:
      return Atan2(x, y);
    case Op::kExp:
      return Exp(x);
    case Op::kExpm1:
      return Expm1(x);
    case Op::kLog:
      return Log(x).high;
    case Op::kLog10: {
      const Pair log = Log(x);
      const Pair product = Product(log, x.Of(kLog10E[0]));
      return If(Abs(log.high) < kHuge, product.high + Fma(log.high, x.Of(kLog10E[1]), product.low),
                log.high);
    }
    case Op::kLog1p:
      return Log1p(x);
    case Op::kPower:
      return Power(x, y);
    case Op::kErf:
      return Erf(x);
    default:
      return Hyperbolic(op, x);
  }
}

}  // namespace
}  // namespace inline_maths

llvm::Value* InlineFunction(llvm::IRBuilder<>& builder, expr::Op op, llvm::Value* x,
                            llvm::Value* y) {
  return inline_maths::Function(op, {&builder, x}, {&builder, y}).value;
}

std::pair<llvm::Value*, llvm::Value*> InlineSineAndCosine(llvm::IRBuilder<>& builder,
                                                          llvm::Value* x) {
  const auto [sine, cosine] = inline_maths::SineAndCosine({&builder, x});
  return {sine.value, cosine.value};
}

}  // namespace malkus::codegen
