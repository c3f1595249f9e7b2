#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "client/cli/files.h"

namespace malkus::cli {
namespace {

TEST(OutputTest, OfTwoWritersOfOneFileOnlyTheOneWhoseRowsItGetsSucceeds) {
  const std::string path = ::testing::TempDir() + "malkus-output-" + std::to_string(getpid());
  absl::StatusOr<Output> first = Output::Open(path);
  absl::StatusOr<Output> second = Output::Open(path);
  ASSERT_TRUE(first->Write("first").ok());
  ASSERT_TRUE(second->Write("sec").ok());
  EXPECT_EQ(first->Commit().code(), absl::StatusCode::kDataLoss);
  ASSERT_TRUE(second->Write("ond").ok());
  EXPECT_TRUE(second->Commit().ok());
  EXPECT_EQ(ReadFile(path).value_or(""), "second");
  std::remove(path.c_str());
}

}  // namespace
}  // namespace malkus::cli
