#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/command.h"
#include "client/cli/control/linear_flags.h"
#include "client/cli/control/linear_text.h"
#include "malkus/control_client.h"

namespace malkus::cli {
namespace {

// "2", "1,2", "2,1;1,2" or "[[2, 1], [1, 2]]". Spaces part numbers too.
absl::Status ParseWeights(const char* flag, const std::string& text, v1::Matrix& matrix) {
  const absl::Status fault = absl::InvalidArgumentError(absl::StrCat(
      flag, R"( needs a number, a diagonal such as 1,10 or rows such as "2,1;1,2", not ")", text,
      "\""));
  for (const absl::string_view row : absl::StrSplit(text, absl::ByAnyChar(";]"))) {
    v1::Numbers numbers;
    for (const absl::string_view cell :
         absl::StrSplit(row, absl::ByAnyChar(",[ \t\r\n"), absl::SkipEmpty())) {
      double value = 0;
      if (!absl::SimpleAtod(cell, &value)) return fault;
      numbers.add_values(value);
    }
    if (!numbers.values().empty()) *matrix.add_rows() = numbers;
  }
  return matrix.rows().empty() && !text.empty() ? fault : absl::OkStatus();
}

// An end that is empty or infinite is open.
absl::Status ParseBounds(const std::string& text, v1::InputBounds& bounds) {
  const std::vector<std::string> ends = absl::StrSplit(text, ',');
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  const auto read = [](const std::string& end, double& value) {
    return absl::StripAsciiWhitespace(end).empty() || absl::SimpleAtod(end, &value);
  };
  if (ends.size() != 2 || !read(ends[0], low) || !read(ends[1], high))
    return absl::InvalidArgumentError(absl::StrCat("--clamp needs LOW,HIGH, not \"", text, "\""));
  if (low != -HUGE_VAL) bounds.set_low(low);
  if (high != HUGE_VAL) bounds.set_high(high);
  return absl::OkStatus();
}

class LqrCommand final : public Command {
 public:
  Help help() const override {
    return {"lqr", "Designs the optimal linear feedback around an equilibrium, ready for --set.",
            "malkus lqr surrogate.yaml --inputs u --near omega=0.5 --clamp 0,2\n"
            "malkus lqr lorenz --inputs rho --near x=8,y=8,z=27 --q 1,1,10 --r 0.1"};
  }

  void Declare(Flags& flags) override {
    linear_.Declare(flags);
    flags.Text("--q", "Q", q_,
               "the states' weights: 2, a diagonal 1,10 or rows \"2,1;1,2\"; default 1");
    flags.Text("--r", "R", r_, "the inputs' weights, in the same forms; default 1");
    flags.Repeated("--clamp", "LOW,HIGH", clamps_,
                   "bounds on the inputs: once for all, or once for each");
    linear_.DeclareRunOptions(flags);
  }

  absl::Status Run(Session& session) override {
    v1::DesignLqrRequest request;
    MALKUS_TRY(ParseWeights("--q", q_, *request.mutable_q()));
    MALKUS_TRY(ParseWeights("--r", r_, *request.mutable_r()));
    for (const std::string& text : clamps_) MALKUS_TRY(ParseBounds(text, *request.add_clamp()));
    absl::StatusOr<v1::LinearizeRequest> linear = linear_.Request();
    if (!linear.ok()) return linear.status();
    request.mutable_model()->Swap(linear->mutable_model());
    request.mutable_options()->Swap(linear->mutable_options());
    request.mutable_inputs()->Swap(linear->mutable_inputs());
    request.mutable_near()->Swap(linear->mutable_near());
    const auto response = linear_.run().ReportCall(
        session, [&] { return client::ControlClient(session.connection).DesignLqr(request); });
    if (!response.ok()) return response.status();
    return linear_.Deliver(response->linearization(), RegulatorText(*response),
                           RegulatorJson(*response));
  }

 private:
  LinearFlags linear_;
  std::string q_;
  std::string r_;
  std::vector<std::string> clamps_;
};

}  // namespace

std::unique_ptr<Command> NewLqrCommand() { return std::make_unique<LqrCommand>(); }

}  // namespace malkus::cli
