#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/language/diagnostics.h"

namespace malkus::language {

// A YAML or JSON file as a tree, with aliases shared and merge keys applied. No mapping repeats a
// key, and every key is a scalar.
class Document {
  struct Entry;

 public:
  enum class Kind : std::uint8_t { kNull, kScalar, kSequence, kMapping };

  // Refers to the document, which must stay where it is.
  class Node {
   public:
    Kind kind() const { return entry().kind; }
    bool is_null() const { return kind() == Kind::kNull; }
    bool is_scalar() const { return kind() == Kind::kScalar; }
    bool is_sequence() const { return kind() == Kind::kSequence; }
    bool is_mapping() const { return kind() == Kind::kMapping; }
    // Written in braces or square brackets.
    bool is_flow() const { return entry().flow; }
    Position position() const { return {document_->file_, entry().line, entry().column}; }

    // Each of these is empty for a node of another kind. A null's text is as it was written.
    std::string_view text() const;
    std::vector<Node> items() const;
    std::vector<std::pair<Node, Node>> entries() const;
    std::optional<Node> Find(std::string_view key) const;

   private:
    friend class Document;
    Node(const Document* document, int id) : document_(document), id_(id) {}
    const Entry& entry() const { return document_->entries_[id_]; }

    const Document* document_;
    int id_;
  };

  // Takes the file's bytes in any usual encoding. Returns nothing after a fault that leaves no
  // tree.
  static std::optional<Document> Parse(std::string name, std::string_view bytes,
                                       Diagnostics& diagnostics);

  Node root() const { return {this, root_}; }
  // The size of the text with its aliases written out.
  std::int64_t expanded_bytes() const { return expanded_bytes_; }

 private:
  class Builder;

  struct Entry {
    Kind kind = Kind::kNull;
    bool flow = false;
    bool plain = false;  // A scalar without quotes.
    int line = 0;
    int column = 0;
    // Of a scalar in `characters_`, or of a collection in `children_`, where keys and values
    // alternate.
    std::uint32_t begin = 0;
    std::uint32_t count = 0;
  };

  int file_ = 0;
  int root_ = 0;
  std::int64_t expanded_bytes_ = 0;
  std::vector<Entry> entries_;
  std::vector<int> children_;
  std::string characters_;
};

}  // namespace malkus::language
