#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands/command.h"
#include "client/cli/options/linear_flags.h"
#include "malkus/control_client.h"

namespace malkus::cli {
namespace {

// "2", "1,2", "2,1;1,2" or "[[2, 1], [1, 2]]". Spaces part numbers too.
absl::Status ReadWeights(const char* flag, const std::string& text, v1::Matrix& matrix) {
  matrix.Clear();
  bool valid = true;
  for (const absl::string_view row : absl::StrSplit(text, absl::ByAnyChar(";]"))) {
    v1::Numbers numbers;
    for (const absl::string_view cell :
         absl::StrSplit(row, absl::ByAnyChar(",[ \t\r\n"), absl::SkipEmpty()))
      valid &= absl::SimpleAtod(cell, numbers.mutable_values()->Add());
    if (!numbers.values().empty()) *matrix.add_rows() = numbers;
  }
  return Need(valid && !matrix.rows().empty(), flag,
              R"(a number, a diagonal such as 1,10 or rows such as "2,1;1,2")", text);
}

// An end that is empty or infinite is open.
absl::Status ReadBounds(const std::string& text, v1::InputBounds& bounds) {
  const std::vector<std::string> ends = absl::StrSplit(text, ',');
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  const auto read = [](const std::string& end, double& value) {
    return absl::StripAsciiWhitespace(end).empty() || absl::SimpleAtod(end, &value);
  };
  const bool valid = ends.size() == 2 && read(ends[0], low) && read(ends[1], high);
  if (low != -HUGE_VAL) bounds.set_low(low);
  if (high != HUGE_VAL) bounds.set_high(high);
  return Need(valid, "--clamp", "LOW,HIGH", text);
}

absl::Status Lqr(Flags& flags, Session& session) {
  v1::DesignLqrRequest request;
  LinearFlags linear(flags, request);
  flags.Each("--q", "Q", "the states' weights: 2, a diagonal 1,10 or rows \"2,1;1,2\"; default 1",
             [&](const auto& text) { return ReadWeights("--q", text, *request.mutable_q()); });
  flags.Each("--r", "R", "the inputs' weights, in the same forms; default 1",
             [&](const auto& text) { return ReadWeights("--r", text, *request.mutable_r()); });
  flags.Each("--clamp", "LOW,HIGH", "bounds on the inputs: once for all, or once for each",
             [&](const auto& text) { return ReadBounds(text, *request.add_clamp()); });
  MALKUS_TRY(linear.Start(session));
  const client::ControlClient client(session.connection());
  const auto response = session.Timed([&] { return client.DesignLqr(request); });
  return response.ok() ? linear.Deliver(*response) : response.status();
}

}  // namespace

extern const Command kLqr = {
    "lqr", "Designs the optimal linear feedback around an equilibrium, ready for --set.",
    "malkus lqr surrogate.yaml --inputs u --near omega=0.5 --clamp 0,2\n"
    "malkus lqr lorenz --inputs rho --near x=8,y=8,z=27 --q 1,1,10 --r 0.1",
    Lqr};

}  // namespace malkus::cli
