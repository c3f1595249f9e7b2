#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "malkus/v1/model.pb.h"
#include "server/io/export/c/symbols.h"

namespace malkus::exporter {

// Writes the data that exported functions have used, so it comes after them.
class CDeclarations {
 public:
  CDeclarations(const v1::Model& model, const CSymbols& symbols, std::uint64_t seed);

  // A comment with the model's name and description.
  std::string Title() const;
  // A comment for what the identifier does not tell: the path, the count, the meaning and the unit.
  std::string About(const std::string& path, const std::string& identifier,
                    std::int64_t count) const;
  // A line of a struct, under that comment.
  std::string Member(const std::string& path, const std::string& identifier, int size) const;
  // Those lines, or one that only fills the struct.
  std::string OrUnused(std::string members) const;

  // The members of NAME_parameters.
  std::string Parameters() const;
  // The definitions of NAME_defaults and of the tables.
  std::string Data() const;

 private:
  bool IsSeed(std::size_t parameter) const;
  std::string NumberList(std::span<const double> values) const;

  const v1::Model& model_;
  const CSymbols& symbols_;
  const engine::System& system_;
  std::uint64_t seed_;
  absl::flat_hash_map<std::string, const v1::PortLabel*> port_labels_;
};

}  // namespace malkus::exporter
