#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "server/service/gateway/http/tls.h"

namespace grpc {
class ServerBuilder;
class ServerContextBase;
class ServerCredentials;
}  // namespace grpc

namespace malkus::service {

// Plain text, TLS or mutual TLS.
std::shared_ptr<grpc::ServerCredentials> TransportCredentials(const gateway::Tls& pem);

// What the server demands of each call. A refusal is UNAUTHENTICATED. Thread-safe.
class Credentials {
 public:
  Credentials(const std::string& token, const gateway::Tls& tls)
      : token_(token), mutual_tls_(!tls.client_ca.empty()) {}

  // The token, and that the client's certificate has not expired, which a connection can outlast.
  absl::Status Check(const grpc::ServerContextBase& context) const;
  // The value of an Authorization header, "Bearer TOKEN". The time taken says nothing of the token.
  absl::Status CheckToken(std::string_view authorization) const;

  // Checks the calls of reflection too, which gRPC serves by itself. This must outlive the server.
  void GuardReflection(grpc::ServerBuilder& builder) const;

 private:
  const std::string token_;
  const bool mutual_tls_;
};

}  // namespace malkus::service
