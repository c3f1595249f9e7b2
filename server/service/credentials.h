#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "server/service/server.h"

namespace grpc {
class ServerBuilder;
class ServerContextBase;
class ServerCredentials;
}  // namespace grpc

namespace malkus::service {

// Plain text, TLS or mutual TLS.
std::shared_ptr<grpc::ServerCredentials> TransportCredentials(const ServerOptions& options);

// UNAUTHENTICATED unless `token` is empty or the call has "authorization: Bearer TOKEN". The time
// taken says nothing of the token.
absl::Status CheckToken(const std::string& token, const grpc::ServerContextBase& context);
// The same for the value of that header.
absl::Status CheckToken(const std::string& token, std::string_view authorization);

// UNAUTHENTICATED if the client's certificate has expired, which a connection can outlast.
absl::Status CheckCertificate(const grpc::ServerContextBase& context);

// Of the first certificate in the PEM text. False if there is none.
bool HasExpired(std::string_view certificate);

// Demands the token of reflection too, which gRPC serves by itself.
void GuardReflection(const std::string& token, grpc::ServerBuilder& builder);

// Whether only this machine can reach HOST:PORT or unix:PATH.
bool IsLocalAddress(const std::string& address);

}  // namespace malkus::service
