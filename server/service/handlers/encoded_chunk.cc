#include "server/service/handlers/encoded_chunk.h"

#include <google/protobuf/io/coded_stream.h>

#include <bit>
#include <cstring>

namespace malkus::service {
namespace {

using google::protobuf::io::CodedOutputStream;

static_assert(std::endian::native == std::endian::little, "as packed doubles are");

constexpr std::uint32_t TagOfBytes(int field) { return 8 * field + 2; }
constexpr std::uint32_t kChunkTag = TagOfBytes(v1::SimulateResponse::kChunkFieldNumber);
constexpr std::uint32_t kValuesTag = TagOfBytes(v1::TrajectoryChunk::kValuesFieldNumber);

std::size_t SizeOfField(std::uint32_t tag, std::size_t bytes) {
  return CodedOutputStream::VarintSize32(tag) + CodedOutputStream::VarintSize64(bytes) + bytes;
}

std::uint8_t* BeginField(std::uint32_t tag, std::size_t bytes, std::uint8_t* out) {
  return CodedOutputStream::WriteVarint64ToArray(bytes,
                                                 CodedOutputStream::WriteTagToArray(tag, out));
}

}  // namespace

EncodedChunk::EncodedChunk(const solve::Rows& rows, std::size_t first_row, std::size_t row_count,
                           std::size_t first_column, std::size_t end_column, double t_reached)
    : rows_(rows),
      first_row_(first_row),
      end_column_(end_column),
      value_bytes_(row_count * (end_column - first_column) * sizeof(double)) {
  head_.set_row_count(row_count);
  head_.set_first_column(first_column);
  head_.set_t_reached(t_reached);
  chunk_bytes_ = head_.ByteSizeLong() + SizeOfField(kValuesTag, value_bytes_);
}

std::size_t EncodedChunk::size() const { return SizeOfField(kChunkTag, chunk_bytes_); }

void EncodedChunk::Write(std::uint8_t* out) const {
  out = head_.SerializeWithCachedSizesToArray(BeginField(kChunkTag, chunk_bytes_, out));
  out = BeginField(kValuesTag, value_bytes_, out);
  const std::size_t bytes = head_.row_count() * sizeof(double);
  for (std::size_t c = head_.first_column(); c < end_column_; ++c, out += bytes) {
    std::memcpy(out, rows_.column(c).data() + first_row_, bytes);
  }
}

}  // namespace malkus::service
