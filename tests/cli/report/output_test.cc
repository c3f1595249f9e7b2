#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <string>

#include "client/cli/io/files.h"

namespace malkus::cli {
namespace {

TEST(OutputTest, DoesNotCommitTheRowsOfAnotherWriterOfItsFile) {
  const std::string path = ::testing::TempDir() + "malkus-output-" + std::to_string(getpid());
  const std::string partial = path + ".partial";
  absl::StatusOr<Output> first = Output::Open(path, Format::kText);
  ASSERT_TRUE(first->Write("first").ok());
  // As a second `malkus` begins.
  std::remove(partial.c_str());
  std::ofstream(partial) << "second";
  EXPECT_EQ(first->Commit().code(), absl::StatusCode::kDataLoss);
  EXPECT_FALSE(ReadFile(path).ok());
  EXPECT_EQ(ReadFile(partial).value_or(""), "second");
  std::remove(partial.c_str());
}

}  // namespace
}  // namespace malkus::cli
