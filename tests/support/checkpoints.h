#pragma once

#include <cstdint>
#include <string>

namespace malkus::testing {

// Appends the checksum that ends a checkpoint: FNV-1a, with its lowest byte first.
inline std::string WithChecksum(std::string bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return bytes.append(reinterpret_cast<const char*>(&hash), sizeof hash);
}

}  // namespace malkus::testing
