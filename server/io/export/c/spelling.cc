#include "server/io/export/c/spelling.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "server/base/poll.h"
#include "server/engine/expr/text.h"

namespace malkus::exporter {
namespace {

using expr::Cat;

constexpr std::size_t kLineWidth = 100;
constexpr std::size_t kLongestIdentifier = 48;
constexpr std::size_t kLongestComment = 2000;

// Each word has a space on either side.
constexpr std::string_view kReservedWords =
    // Keywords of C up to C23, and of C++, which may include the header.
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t "
    "char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr "
    "constinit continue decltype default delete do double dynamic_cast else enum explicit export "
    "extern false float for friend goto if inline int long mutable namespace new noexcept not "
    "not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires "
    "restrict return short signed sizeof static static_assert static_cast struct switch template "
    "this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned "
    "using virtual void volatile wchar_t while xor xor_eq "
    // Macros that are not all in capitals, or are short.
    "I L_ctermid L_cuserid L_tmpnam P_tmpdir complex errno i386 imaginary linux math_errhandling "
    "noreturn stderr stdin stdout unix ";

// What generated equations refer to.
constexpr std::string_view kWordsOfEquations =
    " acos acosh asin asinh atan atanh cos cosh erf exp log log10 pow sin sinh sqrt tan tanh "
    "expm1 fabs log1p "
    "assign at both choose clamped_index distance either equal held_table larger less "
    "less_or_equal "
    "linear_table modulo negation polar_angle random_draw random_seed root_base round_down sign_of "
    "smaller unequal watch "
    "due i output par period rate sim state stops sw t when ";

// A file of such a name would hide a standard header or main.c, and the last three would make the
// name of one of the solver's own functions.
constexpr std::string_view kReservedPrefixes =
    " alloca assert complex ctype endian errno features fenv float inttypes limits locale main "
    "math "
    "memory signal stdarg stdbool stddef stdint stdio stdlib string strings threads time unistd "
    "wchar begin end take ";

bool IsListed(std::string_view list, std::string_view word) {
  return list.find(Cat(" ", word, " ")) != std::string_view::npos;
}

char32_t TakeCharacter(std::string_view& text) {
  std::size_t length = 0;
  UChar32 code = 0;
  U8_NEXT_OR_FFFD(text, length, text.size(), code);
  text.remove_prefix(length);
  return code;
}

std::string SpelledLetter(char32_t code) {
  static constexpr std::array kGreek = {
      "alpha", "beta",   "gamma",   "delta", "epsilon", "zeta",    "eta",  "theta", "iota",
      "kappa", "lambda", "mu",      "nu",    "xi",      "omicron", "pi",   "rho",   "sigma",
      "sigma", "tau",    "upsilon", "phi",   "chi",     "psi",     "omega"};
  if (code >= U'α' && code <= U'ω') return kGreek[code - U'α'];
  if (code < U'Α' || code > U'Ω') return absl::StrFormat("u%04x", static_cast<unsigned>(code));
  std::string name = kGreek[code - U'Α'];
  name[0] = absl::ascii_toupper(name[0]);
  return name;
}

// ASCII letters and digits, with single underscores between them.
std::string Identifier(std::string_view text) {
  std::string name;
  while (!text.empty() && name.size() < kLongestIdentifier) {
    const char32_t code = TakeCharacter(text);
    if (code > 0x7F) {
      name += SpelledLetter(code);
    } else if (absl::ascii_isalnum(code)) {
      name += static_cast<char>(code);
    } else if (!name.empty() && !name.ends_with('_')) {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name.empty() || absl::ascii_isdigit(name[0]) ? "v" + name : name;
}

bool MayBeMacro(const std::string& name) {
  const bool is_constant_of_math =
      name.size() > 2 && name.starts_with("M_") && !absl::ascii_islower(name[2]);
  return is_constant_of_math || (name.size() > 2 && Uppercase(name) == name);
}

// Controls, separators, and the format marks, with which an editor may show text out of order.
bool IsInvisible(char32_t code) {
  return (U_GET_GC_MASK(code) & (U_GC_CC_MASK | U_GC_Z_MASK | U_GC_CF_MASK)) != 0;
}

std::string Wrapped(std::string_view text, std::string_view first, std::string_view later) {
  std::string lines;
  for (std::string_view lead = first; !text.empty(); lead = later) {
    base::Poll();
    const std::size_t room = kLineWidth - std::min(lead.size(), kLineWidth / 2);
    std::size_t end = text.size() <= room ? text.size() : text.rfind(' ', room);
    // After a comma is a better place, if that is not much sooner.
    const std::size_t comma =
        text.size() <= room ? std::string_view::npos : text.rfind(", ", room - 1);
    if (comma != std::string_view::npos && comma + room / 4 > end) end = comma + 1;
    if (end == std::string_view::npos) end = std::min(text.find(' '), text.size());
    lines += Cat(lead, text.substr(0, end), "\n");
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

}  // namespace

std::string Uppercase(std::string text) {
  absl::AsciiStrToUpper(&text);
  return text;
}

std::string CPrefix(std::string_view model_name) {
  if (model_name.empty()) return "model";
  const std::string name = Identifier(model_name);
  // With one letter, F_OK and the like would clash with POSIX.
  const bool clashes = name.size() == 1 || IsListed(kReservedPrefixes, absl::AsciiStrToLower(name));
  return clashes ? name + "_model" : name;
}

std::string CNames::Add(std::string_view path) {
  base::Poll();
  const std::string stem = Identifier(path);
  const auto is_reserved = [this](const std::string& name) {
    return IsListed(kReservedWords, name) || (!are_members_ && IsListed(kWordsOfEquations, name)) ||
           MayBeMacro(name) || Uppercase(name).starts_with(prefix_);
  };
  // No other identifier ends in an underscore.
  for (int& repeat = repeats_[stem];;) {
    std::string name = ++repeat == 1 ? stem : Cat(stem, "_", repeat);
    if (is_reserved(name)) name += '_';
    if (taken_.insert(name).second) return name;
  }
}

std::string CNumber(double value) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value > 0 ? "HUGE_VAL" : "-HUGE_VAL";
  const std::string text = expr::NumberText(value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string CFloat(double value) {
  if (std::isnan(value)) return "NAN";
  if (std::abs(value) > std::numeric_limits<float>::max())
    return value > 0 ? "HUGE_VALF" : "-HUGE_VALF";
  std::array<char, 32> digits{};
  const std::string text(
      digits.begin(), std::to_chars(digits.begin(), digits.end(), static_cast<float>(value)).ptr);
  return text + (text.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

std::string CString(std::string_view text) {
  base::Poll();
  // Two question marks would start a trigraph.
  return '"' + absl::StrReplaceAll(absl::CEscape(std::string(text)), {{"?", "\\077"}}) + '"';
}

// A line comment ends only at a newline, and goes on past it after a backslash or its trigraph.
std::string CComment(std::string_view text, std::string_view indent) {
  std::string plain;
  while (!text.empty() && plain.size() < kLongestComment) {
    const std::string_view before = text;
    const char32_t code = TakeCharacter(text);
    const char last = plain.empty() ? ' ' : plain.back();
    if (IsInvisible(code) || code == '\\') {
      if (last != ' ') plain += ' ';
      continue;
    }
    if ((last == '?' && code == '?') || (last == '*' && code == '/') ||
        (last == '/' && code == '*'))
      plain += ' ';
    plain += before.substr(0, before.size() - text.size());
  }
  if (plain.ends_with(' ')) plain.pop_back();
  if (!text.empty()) plain += " ...";
  const std::string lead = Cat(indent, "// ");
  return Wrapped(plain, lead, lead);
}

std::string CLines(std::string_view code, std::string_view indent) {
  return Wrapped(code, indent, Cat(indent, "    "));
}

}  // namespace malkus::exporter
