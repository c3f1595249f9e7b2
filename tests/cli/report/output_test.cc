#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <random>
#include <string>

#include "client/cli/io/files.h"
#include "client/cli/io/text.h"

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

TEST(OutputTest, NumbersHaveTheShortestTextThatReadsBack) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 200'000; ++i) {
    const auto digits = static_cast<double>(random() >> (10 + random() % 54));
    const double value = (i % 2 == 0 ? digits : -digits) / std::pow(10.0, random() % 22);
    const double size = std::abs(value);
    const bool plain = size == 0 || (size >= 1e-4 && size < 1e16);
    const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
    std::array<char, kNumberRoom> text{};
    char* const end = std::to_chars(text.begin(), text.end(), value, format).ptr;
    ASSERT_EQ(NumberText(value), std::string(text.begin(), end));
  }
  EXPECT_EQ(NumberText(1e15), "1000000000000000");
  EXPECT_EQ(NumberText(1e-4), "0.0001");
}

}  // namespace
}  // namespace malkus::cli
