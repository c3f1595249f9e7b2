#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace malkus::expr {

// One step of an expression in postfix order: it takes `count` values and leaves one.
struct Term {
  enum class Kind : std::uint8_t {
    kNumber,
    kPi,
    kTruth,  // `true` or `false`, as the number 1 or 0.
    kName,
    kCall,
    kArray,
    kPair,       // (value, condition), in Piecewise.
    kSubscript,  // x[i], or A[i, j] with a count of 3.
    kNegate,
    kNot,
    kPower,
    kMultiply,
    kDivide,
    kMatrixProduct,
    kAdd,
    kSubtract,
    kLess,
    kLessEqual,
    kGreater,
    kGreaterEqual,
    kEqual,
    kNotEqual,
    kAnd,
    kOr,
  };

  Kind kind = Kind::kNumber;
  int count = 0;
  int symbol = 0;  // Numbers one of Syntax::names for kName, and of Syntax::functions for kCall.
  int offset = 0;  // Of its token in the text, in bytes.
  double number = 0;
};

// A name, and the offset of its first use in the text.
struct Symbol {
  std::string name;
  int offset = 0;
};

// An expression as it was written. Being flat, it is read by loops however long it is.
struct Syntax {
  std::vector<Term> terms;
  std::vector<Symbol> names;  // Each once. A name may be a path, such as `wheel.torque`.
  std::vector<Symbol> functions;
};

// What is wrong with an expression, and at which byte of its text.
struct Fault {
  int offset = 0;
  std::string message;
};

// Brackets, calls, signs and powers may nest `max_depth` deep. A long sum is not nesting.
std::variant<Syntax, Fault> Parse(std::string_view text, int max_depth = 500,
                                  std::int64_t max_terms = 2'000'000);

// Whether an expression can call something by this name: a letter or _, then letters, digits and
// _, and not one of the language's own words such as `and` or `pi`.
bool IsName(std::string_view text);

// The value of an expression that is only a number, with or without a sign.
std::optional<double> AsNumber(const Syntax& syntax);
// The same for a list of such numbers in square brackets.
std::optional<std::vector<double>> AsNumbers(const Syntax& syntax);
// The same for a list of such lists, all of one length, row by row.
std::optional<std::vector<double>> AsMatrix(const Syntax& syntax);

}  // namespace malkus::expr
