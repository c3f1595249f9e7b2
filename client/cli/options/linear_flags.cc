#include "client/cli/options/linear_flags.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace malkus::cli {
namespace {

// Spaces part numbers too.
bool ReadMatrix(const std::string& text, v1::Matrix& matrix) {
  matrix.Clear();
  bool valid = true;
  for (const absl::string_view row : absl::StrSplit(text, absl::ByAnyChar(";]"))) {
    v1::Numbers numbers;
    for (const absl::string_view cell :
         absl::StrSplit(row, absl::ByAnyChar(",[ \t\r\n"), absl::SkipEmpty()))
      valid &= absl::SimpleAtod(cell, numbers.mutable_values()->Add());
    if (!numbers.values().empty()) *matrix.add_rows() = numbers;
  }
  return valid && !matrix.rows().empty();
}

// A name may hold commas, as A[0,1] does, so an item ends at the first comma after its "=".
bool ReadNamedWeights(std::string text, v1::Matrix& matrix,
                      google::protobuf::RepeatedPtrField<v1::Definition>& by_name) {
  const std::size_t first = text.find(',');
  if (double all = 0; first != text.npos && absl::SimpleAtod(text.substr(0, first), &all)) {
    ReadMatrix(text.substr(0, first), matrix);
    text.erase(0, first + 1);
  }
  for (std::size_t from = 0, end = 0; end != text.npos; from = end + 1) {
    end = text.find(',', text.find('=', from));
    v1::Definition& weight = *by_name.Add();
    if (!SplitAssignment(text.substr(from, end - from), *weight.mutable_name(),
                         *weight.mutable_expression()))
      return false;
  }
  return true;
}

}  // namespace

absl::Status LinearFlags::Start(Session& session) {
  run_.DeclareOptions(session);
  flags_.NoEffect({"--t-start", "--t-end", "--dt", "--rtol", "--atol", "--solver", "--record"},
                  "on an equilibrium");
  MALKUS_TRY(session.Start());
  for (const std::string& text : near_) MALKUS_TRY(Define("--near", "PATH=VALUE", text, guesses_));
  for (const std::string& text : hold_) MALKUS_TRY(Define("--hold", "PATH=VALUE", text, holds_));
  return run_.Read();
}

void DeclareWeights(Flags& flags, const char* flag, const char* shown, const char* help,
                    v1::Matrix& matrix,
                    google::protobuf::RepeatedPtrField<v1::Definition>& by_name) {
  flags.Each(flag, shown, help, [flag, &matrix, &by_name](const std::string& text) {
    return Need(text.find('=') == text.npos ? ReadMatrix(text, matrix)
                                            : ReadNamedWeights(text, matrix, by_name),
                flag, R"(a number, a diagonal such as 1,10, rows such as "2,1;1,2" or NAME=NUMBER)",
                text);
  });
}

}  // namespace malkus::cli
