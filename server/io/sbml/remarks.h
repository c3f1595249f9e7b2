#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "translation.pb.h"

class SBase;

namespace malkus::sbml {

// Ends the translation of one element. It is caught in Remarks::Try().
struct Refusal {
  std::string message;
};

// Adds errors, warnings and marks to a translation, each with its place in the request's files.
class Remarks {
 public:
  Remarks(const Request& request, Translation& translation);

  // An element stands for that file from now on, and so do its copies.
  static void SetFile(SBase& element, const Request::File& file);

  // libSBML's line and column, which are those of a tag's end.
  void Error(int file, unsigned line, unsigned column, const std::string& message);
  void Error(const SBase& element, std::string_view path, const std::string& message);
  void Warning(const SBase& element, std::string_view path, const std::string& message);
  void Mark(const std::string& key, const SBase& element);

  void Try(const SBase& element, std::string_view path, const auto& work) {
    if (translation_.errors_size() >= kMostRemarks || translation_.is_too_large()) return;
    try {
      work();
    } catch (const Refusal& refusal) {
      Error(element, path, refusal.message);
    }
  }
  // Counts the bytes of formulas against the limit.
  void Spend(std::size_t bytes);

  bool failed() const { return translation_.errors_size() > 0; }

 private:
  static constexpr int kMostRemarks = 100;  // Of each kind.

  Location Locate(int file, unsigned line, unsigned column) const;
  Location Locate(const SBase& element) const;

  const Request& request_;
  Translation& translation_;
  std::vector<std::vector<std::size_t>> line_starts_;  // For each file.
  std::int64_t spent_ = 0;
};

}  // namespace malkus::sbml
