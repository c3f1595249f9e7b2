#include "malkus/calibration_client.h"

#include <gtest/gtest.h>

#include "malkus/model_source.h"
#include "tests/service/test_server.h"

namespace malkus::testing {
namespace {

class CalibrationClientTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto model = client::LoadModelSource("examples/calibration/oven.yaml");
    const auto data = client::LoadDataset("examples/calibration/warm_up.csv");
    ASSERT_TRUE(model.ok() && data.ok());
    *request_.mutable_model() = *model;
    *request_.add_data() = *data;
    request_.add_inputs("power");
    request_.set_interpolate(v1::INTERPOLATION_HOLD);
    for (const char* path : {"loss", "heating", "transfer"})
      request_.add_estimate()->set_path(path);
  }

  TestServer server_;
  client::CalibrationClient client_{server_.Connect()};
  v1::CalibrateRequest request_;
};

TEST_F(CalibrationClientTest, FindsTheValueThatMadeTheData) {
  const auto result = client_.Calibrate(request_);
  ASSERT_TRUE(result.ok()) << result.status();
  EXPECT_TRUE(result->converged());
  const v1::Estimate& loss = result->estimates(0);
  EXPECT_NEAR(loss.value(), 0.08, 3 * loss.std_error());
  EXPECT_LT(loss.std_error(), 0.01);
}

TEST_F(CalibrationClientTest, AnObserverEndsTheSearch) {
  request_.set_starts(1000);
  request_.mutable_options()->mutable_overrides()->add_set()->set_name("room");
  request_.mutable_options()->mutable_overrides()->mutable_set(0)->set_expression(
      "20 + sin(1000*t)");  // So that the searches take hours.
  const auto result = client_.Calibrate(
      request_, [](const v1::CalibrationProgress&) { return absl::AbortedError("enough"); });
  EXPECT_EQ(result.status(), absl::AbortedError("enough"));
  EXPECT_TRUE(BecomesIdle());
}

}  // namespace
}  // namespace malkus::testing
