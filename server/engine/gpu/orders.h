// What the server and its GPU's helper say to each other. They are one program, so the structs go
// as their bytes, and a text follows them.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "server/base/digest.h"

namespace malkus::gpu {

// Slot s of run r is at s*count + r. The inputs come first, then the outputs, and then the state.
struct Layout {
  std::size_t slots = 0;
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  std::size_t constants = 0;  // So many uniforms also go into the module's array `constants`.
};

// None takes long, so that requests can take turns. One that is not `done` is given again.
struct Order {
  enum class Kind : std::uint8_t {
    kStart,
    kLoad,    // The text is the PTX, or empty to ask whether it is needed.
    kLaunch,  // The text is the uniforms.
  };

  Kind kind = Kind::kStart;
  std::array<char, base::kDigestBytes> module{};
  Layout layout;
  int buffer = 0;
  std::size_t count = 0;
  bool is_first = false;  // The buffer has new runs.
};

// The text is the error, or else the GPU's name. NOT_FOUND asks for the PTX, and after INTERNAL the
// helper is of no more use.
struct Reply {
  absl::StatusCode code = absl::StatusCode::kOk;
  bool done = false;
  std::size_t parallel_runs = 0;
  double seconds = 0;
};

template <class Head>
struct Letter {
  static Letter Decode(std::string_view bytes) {
    Letter letter{.text = std::string(bytes.substr(sizeof(Head)))};
    std::memcpy(&letter.head, bytes.data(), sizeof(Head));
    return letter;
  }
  std::string Encode() const {
    return std::string(reinterpret_cast<const char*>(&head), sizeof(Head)) + text;
  }

  Head head;
  std::string text;
};

}  // namespace malkus::gpu
