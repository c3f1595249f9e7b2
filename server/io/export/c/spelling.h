#pragma once

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

// Turns a model's text into C, in such a way that it cannot leave its identifier, string or
// comment.
namespace malkus::exporter {

// The stem of the files, and the prefix of the public names.
std::string CPrefix(std::string_view model_name);
std::string Uppercase(std::string text);

// The identifiers of one scope. They differ from each other, from the keywords of C and C++, from
// the standard headers' macros, and from all that generated code refers to.
class CNames {
 public:
  // The members of a struct hide nothing, so they can have the names of what code refers to.
  explicit CNames(const std::string& prefix, bool are_members = false)
      : prefix_(Uppercase(prefix) + "_"), are_members_(are_members) {}

  // A new one that is as like the path as it can be.
  std::string Add(std::string_view path);

 private:
  std::string prefix_;
  bool are_members_;
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_map<std::string, int> repeats_;
};

// A literal of type double that reads back exactly.
std::string CNumber(double value);
// The nearest literal of type float, which may be 0 or infinite.
std::string CFloat(double value);
// With its quotes. C99 allows 4,095 characters.
std::string CString(std::string_view text);
// Lines that start with `indent` and "//". A long text is cut short.
std::string CComment(std::string_view text, std::string_view indent = "");
// Code with no comment or string in it, broken at spaces into lines of about 100 columns.
std::string CLines(std::string_view code, std::string_view indent);

}  // namespace malkus::exporter
