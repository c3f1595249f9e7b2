#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "malkus/v1/model.pb.h"
#include "server/base/limits.h"
#include "server/base/messages.h"
#include "server/engine/expr/text.h"

namespace malkus::language {

using base::Mention;
using base::Shortened;
using expr::Cat;
using expr::Counted;
using expr::Nearest;
using expr::Quoted;

// A character of a file. Lines and columns count from 1.
struct Position {
  int file = -1;
  int line = 0;
  int column = 0;
};

// A part of a Model message, by the address of its string or submessage, which the readers have
// marked with a position. With `text`, it is the byte `offset` of that expression.
struct Place {
  const void* anchor = nullptr;
  std::string_view text;
  int offset = 0;
};

// "a.b" from "a" and "b". Either may be empty.
std::string JoinPath(std::string_view outer, std::string_view inner);

// The limits on a model, each as the end of a sentence that names its flag.
enum class Limit : std::uint8_t { kBytes, kComponentDepth, kExpressionDepth, kSize, kNodes };

// Collects what is wrong with one model, and knows where its parts came from.
class Diagnostics {
 public:
  explicit Diagnostics(const base::Limits& limits) : limits_(limits) {}

  const base::Limits& limits() const { return limits_; }

  // The text is UTF-8 with \n for line ends.
  int AddFile(std::string name, std::string text);
  const std::string& text(int file) const { return files_[file].text; }
  // The text from the start of that line on.
  std::string_view FromLine(int file, int line);
  void Mark(const void* anchor, Position position) { marks_.emplace_back(anchor, position); }
  Position PositionOf(const void* anchor);
  // For a part that the file only implies: it lies where `cause` does.
  void MarkLike(const void* anchor, const void* cause) { Mark(anchor, PositionOf(cause)); }

  // One fault in a submodel is reported once, however many instances have it.
  void Error(const Place& place, std::string_view path, const std::string& message);
  void Warning(const Place& place, std::string_view path, const std::string& message);
  void ErrorAt(Position position, std::string_view path, const std::string& message);
  // The error that the file which is named there as `written` did not come with the model.
  void MissingFile(Position position, std::string_view path, const std::string& message,
                   std::string_view written);

  // A warning that every run repeats, since its results are probably wrong.
  void WarnRuns(const Place& place, std::string_view path, const std::string& message);
  // The first of those, as many as fit into a message beside others.
  std::vector<v1::Problem> run_warnings() const;

  // The file is a standard block's, which its users cannot change. So it gets no warnings, and
  // `blame` moves each of its errors to their text.
  void MarkStandard(const void* model) { files_[PositionOf(model).file].is_standard = true; }
  std::function<void(Place& place, std::string& path, std::string& message)> blame;

  // "<what> is over the server's limit of ...". Reporting one ends all further work.
  std::string OverLimit(Limit limit, std::string_view what);

  // Part of a component or model could not be read, so a name that it lacks is no further fault.
  void MarkIncomplete(const void* message) { incomplete_.insert(message); }
  bool IsIncomplete(const void* message) const { return incomplete_.contains(message); }

  bool failed() const { return error_count_ > 0; }
  // A limit was passed, or there are errors enough: look for no more.
  bool halted() const { return over_limit_ || error_count_ >= kMostKept; }

  // Errors first, each kind in the order of the text.
  v1::Problems problems() const;
  std::int64_t error_count() const { return error_count_; }

 private:
  static constexpr int kMostKept = 100;  // Of each kind.

  struct File {
    std::string name;
    std::string text;
    std::vector<std::size_t> line_starts;  // Filled when first needed.
    bool is_standard = false;
  };

  void AddAtPlace(bool error, const Place& place, std::string_view path,
                  const std::string& message);
  // Returns the problem, unless it is one too many to keep.
  v1::Problem* Add(bool error, Position position, const Place& place, std::string_view path,
                   const std::string& message);

  v1::Problem Describe(bool error, Position& position, const Place& place, std::string_view path,
                       const std::string& message);

  bool IsStandard(const Place& place);
  Position Inside(Position start, const Place& place);

  base::Limits limits_;
  std::deque<File> files_;
  std::vector<std::pair<const void*, Position>> marks_;  // Moved to positions_ when first needed.
  absl::flat_hash_map<const void*, Position> positions_;
  absl::flat_hash_set<const void*> incomplete_;
  absl::flat_hash_set<std::tuple<const void*, int, std::string>> seen_;
  std::multimap<std::tuple<bool, int, int, int>, v1::Problem> problems_;  // In their order.
  std::vector<v1::Problem> run_warnings_;
  std::size_t run_warning_bytes_ = 0;
  std::int64_t run_warnings_omitted_ = 0;
  std::int64_t error_count_ = 0;
  std::int64_t warning_count_ = 0;
  bool over_limit_ = false;
};

}  // namespace malkus::language
