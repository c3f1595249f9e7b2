// A checkpoint with a right checksum is refused, or fits the model and can be stored again.

#include <string>

#include "server/engine/expr/check.h"
#include "server/io/convert/checkpoints.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/checkpoints.h"
#include "tests/support/models.h"

namespace malkus::convert {
namespace {

void FuzzCheckpoint(std::string_view bytes) {
  // The variables of tests/released/model.yaml, whose checkpoints are the seeds.
  static const auto system =
      testing::SystemFromYaml("odes: {q: 0, x: 0, v: 0, w: 0, doses: 0, beats: 0}");
  const std::string mended = testing::WithChecksum(std::string(bytes.substr(0, bytes.size() - 8)));
  LiveState live;
  const absl::StatusOr<solve::Checkpoint> checkpoint = DecodeCheckpoint(mended, *system, &live);
  if (!checkpoint.ok()) {
    MALKUS_CHECK(absl::IsInvalidArgument(checkpoint.status()));
    return;
  }
  MALKUS_CHECK(checkpoint->state.size() == 6 && checkpoint->peaks.size() == 6);
  MALKUS_CHECK(!live.run.starts || live.run.starts->size() == 6);
  MALKUS_CHECK(!live.run.instant || live.run.instant->point.state.size() == 6);
  const std::string stored = EncodeCheckpoint(*checkpoint, *system, &live);
  LiveState again;
  const solve::Checkpoint point = DecodeCheckpoint(stored, *system, &again).value();
  MALKUS_CHECK(EncodeCheckpoint(point, *system, &again) == stored);
}

}  // namespace
}  // namespace malkus::convert

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  malkus::convert::FuzzCheckpoint(malkus::fuzz::AsText(data, size));
  return 0;
}
