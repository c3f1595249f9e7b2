#pragma once

#include <google/protobuf/repeated_ptr_field.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace CLI {
class App;
}

namespace malkus::cli {

// The command line. It stands in front of CLI11, whose header is slow to compile.
//
// `names` is "--dt" or "-o,--output", and `shown` is the placeholder in --help, such as "FILE".
// A flag is bound to a variable or to a field of a request, which stays as it is unless the flag is
// given. If it is given twice the last value counts, so that a script's defaults can be overridden.
class Flags {
 public:
  // An example has whole command lines, one a line.
  Flags(std::span<char*> arguments, const char* summary, const char* example);
  ~Flags();

  void AddCommand(const char* name, const char* summary, const char* example);
  // The command that the arguments name, or "". The flags that follow are that command's.
  std::string EnterCommand();
  // Sets what is bound. If the help or the version is asked for, prints it and ends the program.
  absl::Status Parse();
  bool Given(const std::string& name) const;

  // The heading in --help of the flags that follow.
  void Group(const char* title) { group_ = title; }
  // Other words in --help for a flag that several commands share.
  void Describe(const std::string& name, const char* help);
  // Makes it an error to give one of these flags where it would do nothing. `why` ends the sentence
  // "--seed has no effect ...". Without `when` they never do anything, and --help leaves them out.
  void NoEffect(const std::vector<std::string>& names, const char* why,
                const std::function<bool()>& when = {});

  void Argument(const char* shown, std::string& value, const char* help, bool required = true);
  // One or more.
  void Arguments(const char* shown, std::vector<std::string>& values, const char* help,
                 bool required = true);

  void Switch(const char* names, bool& value, const char* help);
  void Text(const char* names, const char* shown, std::string& value, const char* help);
  // Required if `value` starts empty.
  void Choice(const char* names, const std::vector<std::string>& choices, std::string& value,
              const char* help);
  // A finite number.
  void Number(const char* names, const char* shown, const std::function<void(double)>& set,
              const char* help);
  // A whole number from 0 to `most`.
  void Count(const char* names, const char* shown, const std::function<void(std::uint64_t)>& set,
             std::uint64_t most, const char* help);
  // One or the other, by the type of the field: Field("--dt", "H", options, &Options::set_dt, ...).
  template <typename Message, typename Value>
  void Field(const char* names, const char* shown, Message& message, void (Message::*set)(Value),
             const char* help) {
    const auto assign = [&message, set](auto value) { (message.*set)(static_cast<Value>(value)); };
    if constexpr (std::is_integral_v<Value>) {
      Count(names, shown, assign, std::numeric_limits<Value>::max(), help);
    } else {
      Number(names, shown, assign, help);
    }
  }
  // Each use adds values that are separated by commas, and trimmed. Brackets protect a comma.
  void List(const char* names, const char* shown,
            google::protobuf::RepeatedPtrField<std::string>& values, const char* help);

  // For any other kind of value. All flags are taken in the order of the command line.
  using Take = std::function<absl::Status(const std::string& text)>;
  void Each(const char* names, const std::string& shown, const char* help, Take take);
  // The same for a flag that two words follow.
  void Pair(const char* names, const std::string& shown, const char* help, Take first, Take second);

 private:
  std::span<char*> arguments_;
  std::unique_ptr<CLI::App> program_;
  CLI::App* app_;  // The program or its command.
  const char* group_ = "Options";
  absl::Status refused_;
  std::vector<std::function<void()>> checks_;  // For after the parse.
};

// The error `--dt needs a number, not "text"`, unless `valid`.
absl::Status Need(bool valid, const std::string& flag, const std::string& wanted,
                  const std::string& text);

}  // namespace malkus::cli
