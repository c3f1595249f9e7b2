#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace malkus::benchmarks {

// gRPC with nothing behind it: generated code, the synchronous API and default settings.

// Prints its address, and serves until it is killed.
void ServeBare();

class BareClient {
 public:
  explicit BareClient(const std::string& address);
  ~BareClient();

  void EmptyCall();
  // Receives that many doubles, in chunks of the server's size.
  void Stream(std::int64_t values);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace malkus::benchmarks
