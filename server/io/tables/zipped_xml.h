#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

struct zip;

namespace malkus::tables {

// An element of XML, at its end. Names have no prefix of a namespace.
struct XmlElement {
  std::string name;
  std::string parent;
  std::vector<std::pair<std::string, std::string>> attributes;
  std::string text;  // After its last child.

  // An attribute's value, or nothing.
  std::string_view operator[](std::string_view attribute) const;
};

// A zip archive in memory, whose parts are read as streams of XML. The work is in proportion to the
// size of the archive, whatever that claims to hold.
class ZippedXml {
 public:
  // Returns whether to read on.
  using Visitor = std::function<absl::StatusOr<bool>(const XmlElement&)>;

  // The bytes must outlive it. Errors do not name the file.
  static absl::StatusOr<ZippedXml> Open(std::string_view bytes);

  bool Has(const std::string& part) const;
  // Visits each element after its children.
  absl::Status Read(const std::string& part, const Visitor& visit);
  // Counts bytes that are made from the parts, against a limit like that on the parts themselves.
  absl::Status Keep(std::size_t bytes);

 private:
  absl::Status TooLarge() const;

  std::shared_ptr<zip> archive_;
  std::size_t most_ = 0;
  std::size_t read_ = 0;
  std::size_t kept_ = 0;
};

}  // namespace malkus::tables
