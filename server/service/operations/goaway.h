#pragma once

namespace grpc {
class Server;
}

namespace malkus::service {

// Tells each client to take its next calls elsewhere, by HTTP/2's GOAWAY in two steps (RFC 9113,
// 6.8). A call that a client sends before it has heard this is still served. Each connection closes
// after its last call, but channels within the process close at once. It can be repeated.
//
// grpc::Server::Shutdown() also sends GOAWAY, but cancels every call that arrives afterwards. An
// idle client does not read its socket, so its next call would be one of those.
void SendGoaway(grpc::Server& server);

}  // namespace malkus::service
