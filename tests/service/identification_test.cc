#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "client/cpp/src/channel.h"
#include "malkus/identification_client.h"
#include "tests/service/test_server.h"

namespace malkus::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

// x = exp(-t / 10) cos t and y = exp(-t / 10) sin t, up to t = 30.
v1::FitRequest SpiralRequest(int rows) {
  v1::FitRequest request;
  v1::DataColumns& columns = *request.add_data()->mutable_columns();
  for (const char* name : {"t", "x", "y"}) columns.add_columns()->set_name(name);
  for (int i = 0; i < rows; ++i) {
    const double t = 30.0 * i / rows;
    columns.mutable_columns(0)->add_values(t);
    columns.mutable_columns(1)->add_values(std::exp(-t / 10) * std::cos(t));
    columns.mutable_columns(2)->add_values(std::exp(-t / 10) * std::sin(t));
  }
  return request;
}

class IdentificationTest : public ::testing::Test {
 protected:
  // Sends the messages as they are, and returns the error's text.
  std::string Refusal(const std::vector<v1::FitStreamRequest>& messages) {
    v1::FitStreamResponse response;
    const auto send_all = [&](const client::Channel::Send& send) {
      for (const v1::FitStreamRequest& message : messages) send(message);
      return absl::OkStatus();
    };
    const absl::Status status = client::Channel::Of(connection_)
                                    .Upload("IdentificationService/FitStream", send_all, response,
                                            [] { return absl::OkStatus(); });
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
    return std::string(status.message());
  }

  TestServer server_;
  client::Connection connection_ = server_.Connect();
  client::IdentificationClient client_{connection_};
};

TEST_F(IdentificationTest, ColumnsGiveAModelThatSimulates) {
  const auto result = client_.Fit(SpiralRequest(600));
  ASSERT_TRUE(result.ok()) << result.status();
  ASSERT_EQ(result->equations(0).terms_size(), 2);
  EXPECT_EQ(result->equations(0).terms(0).name(), "x");
  EXPECT_NEAR(result->equations(0).terms(0).coefficient(), -0.1, 1e-8);
  EXPECT_EQ(result->validation().verdict(), v1::Validation::VERDICT_GOOD);

  v1::SimulateRequest request;
  *request.mutable_model()->mutable_model() = result->surrogate();
  v1::SimulateResponse response;
  double last_y = 0;
  const absl::Status status =
      client::Channel::Of(connection_).Stream("SimulationService/Simulate", request, response, [&] {
        if (!response.chunk().values().empty()) last_y = *response.chunk().values().rbegin();
        return absl::OkStatus();
      });
  ASSERT_TRUE(status.ok()) << status;
  EXPECT_NEAR(last_y, std::exp(-2.995) * std::sin(29.95), 1e-6);
}

TEST_F(IdentificationTest, OneMessageAndManyGiveTheSameBits) {
  const v1::FitRequest request = SpiralRequest(50'000);
  const auto whole =
      client::Channel::Of(connection_).Unary<v1::FitResponse>("IdentificationService/Fit", request);
  std::set<std::string> stages;
  const auto streamed =
      client_.Fit(request, [&](const v1::FitProgress& p) { stages.insert(p.stage()); });
  ASSERT_TRUE(whole.ok() && streamed.ok());
  EXPECT_EQ(streamed->rows_used(), 50'000);
  EXPECT_EQ(whole->result().surrogate_yaml(), streamed->surrogate_yaml());
  EXPECT_THAT(stages, IsSupersetOf({"sending", "fitting", "validating"}));
}

TEST_F(IdentificationTest, MalformedStreamsAreRefused) {
  v1::FitStreamRequest columns, more_bytes, uneven, options;
  *columns.mutable_data() = SpiralRequest(20).data(0);
  more_bytes.set_continues(true);
  more_bytes.mutable_data()->set_file("1,2\n");
  uneven = columns;
  uneven.mutable_data()->mutable_columns()->mutable_columns(2)->add_values(0);
  options.mutable_options()->set_seed(1);
  EXPECT_THAT(Refusal({}), HasSubstr("no data"));
  EXPECT_THAT(Refusal({more_bytes}), HasSubstr("`continues`"));
  EXPECT_THAT(Refusal({columns, more_bytes}), HasSubstr("`continues`"));
  EXPECT_THAT(Refusal({columns, options}), HasSubstr("only the first message"));
  EXPECT_THAT(Refusal({uneven}), HasSubstr("y has 21 values, but t has 20"));
  uneven = columns;
  uneven.mutable_data()->mutable_columns()->mutable_columns(1)->set_values(4, HUGE_VAL);
  EXPECT_THAT(Refusal({uneven}), HasSubstr("dataset 1:5:2: x is infinite"));
}

TEST_F(IdentificationTest, ACancelledFitOrEnsembleFreesItsThreads) {
  v1::FitRequest request;
  std::mt19937 random(1);
  v1::DataColumns& columns = *request.add_data()->mutable_columns();
  for (int c = 0; c < 11; ++c) {
    v1::DataColumn& column = *columns.add_columns();
    for (int i = 0; i < 20'000; ++i)
      column.add_values(c == 0 ? i : static_cast<double>(random() % 1000));
  }
  // Each of these would take minutes.
  for (const std::string stage : {"fitting", "resampling"}) {
    request.mutable_options()->mutable_library()->set_degree(stage == "fitting" ? 5 : 1);
    request.mutable_options()->set_ensemble(10'000);
    const client::Connection connection = server_.Connect();
    const auto result =
        client::IdentificationClient(connection).Fit(request, [&](const v1::FitProgress& p) {
          if (p.stage() == stage) connection.Close();
        });
    EXPECT_EQ(result.status().code(), absl::StatusCode::kCancelled);
    EXPECT_TRUE(BecomesIdle()) << stage;
  }
}

}  // namespace
}  // namespace malkus::testing
