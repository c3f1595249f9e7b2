#include "server/io/convert/checkpoints.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "tests/support/checkpoints.h"
#include "tests/support/models.h"

namespace malkus::convert {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::WithChecksum;

std::string Words(const std::vector<double>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)};
}

class Checkpoints : public ::testing::Test {
 protected:
  std::string Encode(const solve::Checkpoint& checkpoint) const {
    return EncodeCheckpoint(checkpoint, *system_);
  }
  solve::Checkpoint Decode(const std::string& bytes) const {
    return DecodeCheckpoint(bytes, *system_).value();
  }
  std::string Refusal(const std::string& bytes) const {
    const absl::Status status = DecodeCheckpoint(bytes, *system_).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status));
    return std::string(status.message());
  }
  // From t_start on.
  std::string InFirstFormat(const std::vector<double>& words) const {
    return WithChecksum("malkusc1" + variables_ + "whatever" + Words(words));
  }

  const std::shared_ptr<const engine::System> system_ =
      testing::SystemFromYaml("odes: {x: 1, y: 1}");
  const std::string variables_ = WithChecksum("x[0]y[0]").substr(8);
  const solve::Checkpoint good_ = {.t_start = -1,
                                   .elapsed = 0.1,
                                   .state = {1e-300, -3},
                                   .peaks = {2, 6},
                                   .switches = {-1, 0, -3},
                                   .begun = true};
  // Written out by Protobuf's rules, so that no field can change its number unnoticed.
  const std::string contents_ = "malkusc2\x09" + variables_ + "\x11" + Words({-1}) + "\x19" +
                                Words({0.1}) + "\x20\x01\x2a\x10" + Words({1e-300, -3}) +
                                "\x32\x10" + Words({2, 6}) + "\x3a\x18" + Words({-1, 0, -3});
};

TEST_F(Checkpoints, KeepEveryFieldInTheStoredFormat) {
  EXPECT_EQ(Encode(good_), WithChecksum(contents_));
  EXPECT_EQ(Encode(Decode(WithChecksum(contents_))), WithChecksum(contents_));
}

TEST_F(Checkpoints, SpendNoBytesOnPeaksThatWereNotKept) {
  solve::Checkpoint plain = good_;
  plain.peaks = {0, 0};
  EXPECT_LT(Encode(plain).size(), Encode(good_).size());
  EXPECT_THAT(Decode(Encode(plain)).peaks, ElementsAre(0, 0));
}

TEST_F(Checkpoints, OfTheFirstFormatOpenWhole) {
  solve::Checkpoint expected = good_;
  expected.peaks = {0, 0};
  const solve::Checkpoint migrated = Decode(InFirstFormat({-1, 0.1, 1e-300, -3, -1, 0, -3}));
  EXPECT_EQ(Encode(migrated), Encode(expected));
  EXPECT_THAT(migrated.peaks, ElementsAre(0, 0));

  // With no time elapsed, a guard at zero that has a side shows a run to have begun, as a mark
  // does.
  EXPECT_FALSE(Decode(InFirstFormat({0, 0, 5, 6, 0, 0, 0})).begun);
  EXPECT_TRUE(Decode(InFirstFormat({0, 0, 5, 6, 1, 0, 0})).begun);
  EXPECT_TRUE(Decode(InFirstFormat({0, 0, 5, 6, 0, 0, 0, 1})).begun);
  EXPECT_THAT(Refusal(InFirstFormat({0, 0, 5})), HasSubstr("damaged"));
  EXPECT_THAT(Refusal(InFirstFormat({0})), HasSubstr("damaged"));
}

TEST_F(Checkpoints, AreRefusedIfChangedOrCutAnywhere) {
  for (const std::string& good : {Encode(good_), InFirstFormat({0, 1, 5, 6})}) {
    for (std::size_t i = 0; i < good.size(); ++i) {
      const char* const cause = i < 8 ? "not one that this version" : "damaged or cut short";
      std::string changed = good;
      changed[i] ^= 4;
      EXPECT_THAT(Refusal(changed), HasSubstr(cause)) << i;
      EXPECT_THAT(Refusal(good.substr(0, i)), HasSubstr(cause)) << i;
    }
  }
}

TEST_F(Checkpoints, AreRefusedIfOfAnotherModelOrALaterVersion) {
  EXPECT_THAT(Refusal(EncodeCheckpoint(good_, *testing::SystemFromYaml("odes: {x: 1, z: 1}"))),
              HasSubstr("other variables"));
  EXPECT_THAT(Refusal(WithChecksum(contents_ + "\x78\x01")),  // Field 15.
              HasSubstr("not one that this version"));
}

TEST_F(Checkpoints, AreRefusedIfNoRunCouldHaveLeftThem) {
  for (const solve::Checkpoint& bad : std::vector<solve::Checkpoint>{
           {.elapsed = -1, .state = {1, 2}},
           {.t_start = INFINITY, .state = {1, 2}},
           {.state = {1}},
           {.state = {1, NAN}},
           {.state = {1, 2}, .peaks = {1}},
           {.state = {1, 2}, .peaks = {1, NAN}},
           {.state = {1, 2}, .switches = {1}},
       }) {
    EXPECT_THAT(Refusal(Encode(bad)), HasSubstr("damaged"));
  }
  EXPECT_THAT(Refusal(WithChecksum(contents_ + "\x2a\x10")), HasSubstr("damaged"));
}

}  // namespace
}  // namespace malkus::convert
