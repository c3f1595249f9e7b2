#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace CLI {
class App;
}

namespace malkus::cli {

// Declares a command's arguments. It stands in front of CLI11, whose header is slow to compile.
//
// `names` is "--dt" or "-o,--output", and `shown` is the placeholder in --help, such as "FILE".
// A value is left as it is unless the flag is given.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(app) {}

  // Makes it an error to give one of these flags, such as "--seed", where it would do nothing.
  // `when` is called after the parse, and `why` ends the sentence "--seed has no effect ...".
  void NoEffect(std::vector<std::string> names, std::function<bool()> when, std::string why);
  // For a flag that the command never has a use for. --help leaves it out.
  void NoEffect(const std::vector<std::string>& names, std::string why);
  // After the parse: the error for the first such flag.
  absl::Status CheckEffects() const;

  // The heading in --help of the flags that follow.
  void Group(std::string title) { group_ = std::move(title); }

  void Argument(const char* shown, std::string& value, const char* help);
  void OptionalArgument(const char* shown, std::string& value, const char* help);
  // One or more.
  void Arguments(const char* shown, std::vector<std::string>& values, const char* help);

  void Switch(const char* names, bool& value, const char* help);
  void Text(const char* names, const char* shown, std::string& value, const char* help);
  // Required if `value` starts empty.
  void Choice(const char* names, const std::vector<std::string>& choices, std::string& value,
              const char* help);
  // A finite number.
  void Number(const char* names, const char* shown, std::optional<double>& value, const char* help);
  // A whole number from 0 to `most`.
  void Count(const char* names, const char* shown, std::optional<std::uint64_t>& value,
             std::uint64_t most, const char* help);
  // Each use of the flag adds one value.
  void Repeated(const char* names, const char* shown, std::vector<std::string>& values,
                const char* help);
  // Calls `take` for each use, in the order of the command line among all flags of this kind.
  void InOrder(const char* names, const char* shown, std::function<void(const std::string&)> take,
               const char* help);
  // Each use adds values that are separated by commas, and trimmed. Brackets protect a comma.
  void List(const char* names, const char* shown, std::vector<std::string>& values,
            const char* help);

 private:
  struct IdleRule {
    std::vector<std::string> names;
    std::function<bool()> when;
    std::string why;
  };

  CLI::App& app_;
  std::vector<IdleRule> idle_;
  std::string group_ = "Options";
};

}  // namespace malkus::cli
