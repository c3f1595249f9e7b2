#pragma once

#include <memory>

namespace malkus::client {

// Reads gRPC's sockets from a thread of its own, for as long as any of the returned handles exists.
//
// gRPC 1.51 reads them only while a thread waits for a call, and otherwise once in 5 s. A client
// that is busy with the rows it has would answer a server's ping too late and be taken for dead.
// An idle one would be slow to notice that a server drains, or that it is back.
std::shared_ptr<const void> KeepPolling();

}  // namespace malkus::client
