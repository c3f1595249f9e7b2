#include "server/language/read/document.h"

#include <yaml.h>

#include <algorithm>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "server/base/poll.h"
#include "server/language/read/yaml_text.h"

namespace malkus::language {
namespace {

std::string_view YamlString(const void* text) {
  return text == nullptr ? "" : static_cast<const char*>(text);
}

std::int64_t UnclosedBrackets(std::string_view text) {
  return std::ranges::count(text, '(') - std::ranges::count(text, ')');
}

}  // namespace

// Builds the tree from libyaml's events. It never recurses, and never expands an alias.
class Document::Builder {
 public:
  enum class Outcome : std::uint8_t { kDone, kFailed, kNeedsSpacesAfterColons };

  Builder(Document& document, Diagnostics& diagnostics)
      : document_(document), diagnostics_(diagnostics), text_(diagnostics.text(document.file_)) {}

  Outcome Run(bool may_retry) {
    // Models have no tags, and libyaml's time grows with the square of these directives' size.
    if (const std::size_t at = text_.starts_with("%TAG") ? 0 : text_.find("\n%TAG");
        at != text_.npos) {
      diagnostics_.ErrorAt(AtByte(at + 1), "", "a model has no use for a %TAG directive");
      return Outcome::kFailed;
    }
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    const absl::Cleanup delete_parser = [&parser] { yaml_parser_delete(&parser); };
    yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text_.data()),
                                 text_.size());
    document_.expanded_bytes_ = std::ssize(text_);
    Outcome outcome = Outcome::kDone;
    for (bool ended = false; !ended && outcome == Outcome::kDone;) {
      base::Poll();
      yaml_event_t event;
      if (yaml_parser_parse(&parser, &event) == 0) {
        if (may_retry && YamlString(parser.problem) == "found unexpected ':'") {
          return Outcome::kNeedsSpacesAfterColons;
        }
        SyntaxError(parser);
        outcome = Outcome::kFailed;
        break;
      }
      ended = event.type == YAML_STREAM_END_EVENT;
      if (!Handle(event)) outcome = Outcome::kFailed;
      yaml_event_delete(&event);
    }
    for (const auto& [position, message] : errors_) diagnostics_.ErrorAt(position, "", message);
    if (outcome == Outcome::kDone && !has_root_) {
      diagnostics_.ErrorAt({document_.file_, 1, 1}, "", "the file is empty");
      return Outcome::kFailed;
    }
    return outcome;
  }

 private:
  // What a node would come to with its aliases written out.
  struct Extent {
    int id = 0;
    std::int64_t bytes = 0;
    int depth = 0;
  };
  struct Open {
    Extent extent;
    std::string anchor;
    std::vector<int> children;
  };

  // A component inside a component takes two levels, and an import in protobuf's JSON three.
  std::int64_t DeepestNesting() const { return 3 * diagnostics_.limits().component_depth + 16; }

  Position At(const yaml_mark_t& mark) const {
    return {document_.file_, static_cast<int>(mark.line) + 1, static_cast<int>(mark.column) + 1};
  }
  Position AtByte(std::size_t offset) const {
    const std::string_view before = text_.substr(0, offset);
    return {document_.file_, static_cast<int>(std::ranges::count(before, '\n')) + 1,
            expr::CountCharacters(before.substr(before.rfind('\n') + 1)) + 1};
  }
  Node NodeOf(int id) const { return {&document_, id}; }
  bool Fail(Position position, std::string message) {
    constexpr std::size_t kMostErrors = 100;
    if (errors_.size() < kMostErrors) errors_.emplace_back(position, std::move(message));
    return false;
  }

  void SyntaxError(const yaml_parser_t& parser) {
    Position position = At(parser.problem_mark);
    const std::string_view context = YamlString(parser.context);
    // What was left open is of more use than the place where the parser noticed. A bracket has
    // been left open if the text has gone back to its line's indentation.
    const Position opening = At(parser.context_mark);
    const auto indent = [this](Position at) { return LineAt(at).find_first_not_of(' '); };
    const bool in_brackets = context.find("flow") != context.npos && opening.line != position.line;
    if (context.ends_with("quoted scalar") || context.ends_with("simple key") ||
        (in_brackets && (LineAt(position).empty() || indent(position) <= indent(opening)))) {
      position = opening;
    }
    if (parser.error == YAML_READER_ERROR) position = AtByte(parser.problem_offset);
    errors_.emplace_back(position,
                         ExplainYamlError(YamlString(parser.problem), context, LineAt(position)));
  }

  std::string_view LineAt(Position position) const {
    const std::string_view rest = diagnostics_.FromLine(position.file, position.line);
    return rest.substr(0, rest.find('\n'));
  }

  bool Handle(const yaml_event_t& event) {
    const Position position = At(event.start_mark);
    switch (event.type) {
      case YAML_SCALAR_EVENT:
        return Scalar(event, position);
      case YAML_ALIAS_EVENT:
        return Alias(YamlString(event.data.alias.anchor), position);
      case YAML_SEQUENCE_START_EVENT:
        return Begin({Kind::kSequence, event.data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE},
                     YamlString(event.data.sequence_start.anchor), position);
      case YAML_MAPPING_START_EVENT:
        return Begin({Kind::kMapping, event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE},
                     YamlString(event.data.mapping_start.anchor), position);
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT:
        return End();
      default:
        return true;
    }
  }

  int Add(Entry entry, Position position) {
    entry.line = position.line;
    entry.column = position.column;
    document_.entries_.push_back(entry);
    return static_cast<int>(document_.entries_.size()) - 1;
  }

  void SetText(int id, std::string_view text) {
    document_.entries_[id].begin = document_.characters_.size();
    document_.entries_[id].count = text.size();
    document_.characters_ += text;
  }

  bool Scalar(const yaml_event_t& event, Position position) {
    const auto& scalar = event.data.scalar;
    const std::string_view text(reinterpret_cast<const char*>(scalar.value), scalar.length);
    const std::string_view tag = YamlString(scalar.tag);
    if (!tag.empty() && !tag.starts_with("tag:yaml.org,2002:")) {
      Fail(position, "\"!\" starts a YAML tag, and models have none; to negate, write \"not\"");
    }
    const bool plain = scalar.style == YAML_PLAIN_SCALAR_STYLE;
    const bool null =
        plain && !tag.ends_with(":str") &&
        (text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL");
    const int id = Add({.kind = null ? Kind::kNull : Kind::kScalar, .plain = plain}, position);
    SetText(id, text);
    // A key or a value takes a separator and a space as well.
    return Attach({id, std::ssize(text) + 2, 0}, YamlString(scalar.anchor));
  }

  bool Alias(std::string_view anchor, Position position) {
    const auto found = anchors_.find(std::string(anchor));
    if (found == anchors_.end()) {
      const bool circular = std::ranges::find(open_, anchor, &Open::anchor) != open_.end();
      const std::string alias = Quoted(Cat("*", anchor));
      return Fail(position, circular ? diagnostics_.OverLimit(
                                           Limit::kBytes, Cat("the text that ", alias,
                                                              " stands for, which holds itself,"))
                                     : Cat("the alias ", alias, " follows no anchor of that name"));
    }
    const Extent extent = found->second;
    document_.expanded_bytes_ += extent.bytes;
    if (document_.expanded_bytes_ > diagnostics_.limits().model_bytes) {
      return Fail(position, diagnostics_.OverLimit(
                                Limit::kBytes, "the model's text, with its aliases written out,"));
    }
    return WithinDepth(extent.depth, position) && Attach(extent, "");
  }

  bool WithinDepth(int more, Position position) {
    return std::ssize(open_) + more <= DeepestNesting() ||
           Fail(position,
                diagnostics_.OverLimit(Limit::kComponentDepth, "the nesting of the file"));
  }

  bool Begin(Entry entry, std::string_view anchor, Position position) {
    if (!WithinDepth(1, position)) return false;
    open_.push_back({{Add(entry, position), 2, 1}, std::string(anchor)});
    return true;
  }

  bool End() {
    Open open = std::move(open_.back());
    open_.pop_back();
    const Node node = NodeOf(open.extent.id);
    if (node.is_flow()) RejoinCalls(open.children, node.is_mapping());
    if (node.is_mapping()) open.children = DistinctEntries(open.children);
    Entry& entry = document_.entries_[open.extent.id];
    entry.begin = document_.children_.size();
    entry.count = open.children.size();
    document_.children_.insert(document_.children_.end(), open.children.begin(),
                               open.children.end());
    return Attach(open.extent, open.anchor);
  }

  bool Attach(Extent extent, std::string_view anchor) {
    if (!anchor.empty()) anchors_[std::string(anchor)] = extent;
    if (!open_.empty()) {
      Open& parent = open_.back();
      parent.children.push_back(extent.id);
      if (std::ssize(parent.children) > diagnostics_.limits().expression_nodes &&
          NodeOf(parent.extent.id).is_sequence()) {
        return Fail(NodeOf(parent.extent.id).position(),
                    diagnostics_.OverLimit(Limit::kNodes, "the length of this list"));
      }
      parent.extent.bytes += extent.bytes;
      parent.extent.depth = std::max(parent.extent.depth, extent.depth + 1);
    } else if (!NodeOf(extent.id).is_null()) {
      if (std::exchange(has_root_, true)) {
        return Fail(NodeOf(extent.id).position(),
                    "a second YAML document starts here; a file holds one model");
      }
      document_.root_ = extent.id;
    }
    return true;
  }

  // YAML splits {q: max(a, b)} at the comma. That is an error, but the pieces are put together
  // again so that it is the only one.
  void RejoinCalls(std::vector<int>& children, bool mapping) {
    const auto is_plain = [&](std::size_t i) { return document_.entries_[children[i]].plain; };
    std::size_t kept = 0;
    for (std::size_t i = 0, scanned = 0; i < children.size(); ++i) {
      base::Poll();
      children[kept++] = children[i];
      if (i < scanned || !is_plain(i)) continue;
      std::int64_t unclosed = UnclosedBrackets(NodeOf(children[i]).text());
      if (unclosed <= 0) continue;
      std::string whole(NodeOf(children[i]).text());
      for (scanned = i + 1; unclosed > 0 && scanned < children.size() && is_plain(scanned);
           ++scanned) {
        const std::string_view piece = NodeOf(children[scanned]).text();
        if (!piece.empty()) whole += Cat(", ", piece);
        unclosed += UnclosedBrackets(piece);
      }
      // In a mapping, the later pieces were read as keys.
      if (unclosed != 0 || (mapping && scanned % 2 == 0)) continue;
      const Position position = NodeOf(children[i]).position();
      Fail(position, Cat("YAML splits this at the comma, since it is inside ",
                         mapping ? "{ }" : "[ ]", "; put it in quotes: ", Quoted(whole)));
      children[kept - 1] = Add({.kind = Kind::kScalar}, position);
      SetText(children[kept - 1], whole);
      i = mapping && i % 2 == 1 ? scanned : scanned - 1;
    }
    children.resize(kept);
  }

  // The mapping's own entries, then those of its merge keys that it does not override.
  std::vector<int> DistinctEntries(std::span<const int> children) {
    std::vector<int> entries;
    std::vector<Node> merged;
    absl::flat_hash_map<std::string_view, int> lines;
    for (std::size_t i = 0; i < children.size(); i += 2) {
      base::Poll();
      const Node key = NodeOf(children[i]);
      const Node value = NodeOf(children[i + 1]);
      if (key.is_mapping() || key.is_sequence()) {
        Fail(key.position(), "a key must be a name");
      } else if (key.text() == "<<" && key.entry().plain) {
        for (const Node& each : value.is_sequence() ? value.items() : std::vector{value})
          merged.push_back(each);
      } else if (const auto [first, added] = lines.emplace(key.text(), key.position().line);
                 !added) {
        Fail(key.position(), Cat("the key ", Quoted(key.text()),
                                 " is repeated; it is also on line ", first->second));
      } else {
        entries.insert(entries.end(), {key.id_, value.id_});
      }
    }
    for (const Node& mapping : merged) {
      if (!mapping.is_mapping()) Fail(mapping.position(), "\"<<\" merges only mappings");
      for (const auto& [key, value] : mapping.entries()) {
        if (lines.emplace(key.text(), 0).second)
          entries.insert(entries.end(), {key.id_, value.id_});
      }
    }
    return entries;
  }

  Document& document_;
  Diagnostics& diagnostics_;
  std::string_view text_;
  std::vector<Open> open_;
  absl::flat_hash_map<std::string, Extent> anchors_;
  std::vector<std::pair<Position, std::string>> errors_;  // Held back in case of a second try.
  bool has_root_ = false;
};

std::optional<Document> Document::Parse(std::string name, std::string_view bytes,
                                        Diagnostics& diagnostics) {
  std::string text = CleanYaml(bytes);
  for (bool first_try = true;; first_try = false) {
    Document document;
    document.file_ = diagnostics.AddFile(name, std::move(text));
    const Builder::Outcome outcome = Builder(document, diagnostics).Run(first_try);
    if (outcome == Builder::Outcome::kDone) return document;
    if (outcome == Builder::Outcome::kFailed) return std::nullopt;
    text = WithSpacesAfterColons(diagnostics.text(document.file_));
  }
}

std::string_view Document::Node::text() const {
  if (is_mapping() || is_sequence()) return "";
  return std::string_view(document_->characters_).substr(entry().begin, entry().count);
}

std::vector<Document::Node> Document::Node::items() const {
  std::vector<Node> items;
  for (std::uint32_t i = 0; is_sequence() && i < entry().count; ++i) {
    items.push_back({document_, document_->children_[entry().begin + i]});
  }
  return items;
}

std::vector<std::pair<Document::Node, Document::Node>> Document::Node::entries() const {
  std::vector<std::pair<Node, Node>> entries;
  for (std::uint32_t i = 0; is_mapping() && i < entry().count; i += 2) {
    const int* pair = &document_->children_[entry().begin + i];
    entries.emplace_back(Node(document_, pair[0]), Node(document_, pair[1]));
  }
  return entries;
}

std::optional<Document::Node> Document::Node::Find(std::string_view key) const {
  for (const auto& [name, value] : entries()) {
    if (name.text() == key) return value;
  }
  return std::nullopt;
}

}  // namespace malkus::language
