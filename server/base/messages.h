#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// Messages for people: statuses, a model's problems, and the notes and warnings in results.
namespace malkus::base {

// Stands in a message for a field of the request, which each client then names in its own way:
//
//   Cat("the run has no end: give ", Mention("t_end"))
//
// `field` is a path from the request or from one of its fields, so "t_end" finds "options.t_end"
// and "run.t_end". `value` is what the message suggests giving it.
//
// The result is a mark that passes through any joining of texts, and that convert/mentions.h
// resolves as the message leaves the server. It is enclosed in a random key that no client ever
// sees, so no text of a user's can be taken for one.
std::string Mention(std::string_view field, std::string_view value = {});

struct Mark {
  std::size_t start = 0;
  std::size_t end = 0;
  std::string_view field;
  std::string_view value;
};

// The first mark that Mention() wrote, from that offset on. `text` may be any bytes.
std::optional<Mark> FindMention(std::string_view text, std::size_t from = 0);

// At most the first `head` and the last `tail` bytes, since a message tends to begin with its place
// and to end with its remedy. It splits no character and no mark.
std::string Shortened(std::string_view text, std::size_t head, std::size_t tail);

// About that many bytes, half from each end.
inline std::string Shortened(std::string_view text, std::size_t bytes) {
  return Shortened(text, bytes / 2, bytes - bytes / 2);
}

}  // namespace malkus::base
