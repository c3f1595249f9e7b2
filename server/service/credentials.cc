#include "server/service/credentials.h"

#include <arpa/inet.h>
#include <google/protobuf/message_lite.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <array>
#include <utility>
#include <vector>

#include "absl/strings/match.h"

namespace malkus::service {
namespace {

namespace hooks = grpc::experimental;

std::array<unsigned char, SHA256_DIGEST_LENGTH> Digest(absl::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return digest;
}

// An interceptor cannot end a call with a status. So this one blanks each question, to which
// reflection has only an error to say, and replaces the status at the end.
class ReflectionGuard final : public hooks::Interceptor {
 public:
  ReflectionGuard(const std::string& token, const grpc::ServerContextBase& context)
      : token_(token), context_(context) {}

  void Intercept(hooks::InterceptorBatchMethods* batch) override {
    using enum hooks::InterceptionHookPoints;
    if (const absl::Status status = CheckToken(token_, context_); !status.ok()) {
      if (batch->QueryInterceptionHookPoint(POST_RECV_MESSAGE) && batch->GetRecvMessage()) {
        static_cast<google::protobuf::MessageLite*>(batch->GetRecvMessage())->Clear();
      }
      if (batch->QueryInterceptionHookPoint(PRE_SEND_STATUS)) {
        batch->ModifySendStatus({grpc::UNAUTHENTICATED, std::string(status.message())});
      }
    }
    batch->Proceed();
  }

 private:
  const std::string& token_;
  const grpc::ServerContextBase& context_;
};

class ReflectionGuardFactory final : public hooks::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionGuardFactory(std::string token) : token_(std::move(token)) {}

  hooks::Interceptor* CreateServerInterceptor(hooks::ServerRpcInfo* rpc) override {
    if (!absl::StartsWith(rpc->method(), "/grpc.reflection.v1alpha.ServerReflection/") ||
        rpc->type() != hooks::ServerRpcInfo::Type::BIDI_STREAMING) {
      return nullptr;
    }
    return new ReflectionGuard(token_, *rpc->server_context());
  }

 private:
  const std::string token_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> TransportCredentials(const ServerOptions& options) {
  if (options.tls_certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls(
      options.tls_client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                    : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = options.tls_client_ca;
  tls.pem_key_cert_pairs.push_back({options.tls_key, options.tls_certificate});
  return grpc::SslServerCredentials(tls);
}

absl::Status CheckToken(const std::string& token, const grpc::ServerContextBase& context) {
  if (token.empty()) return absl::OkStatus();
  const auto& metadata = context.client_metadata();
  const auto entry = metadata.find("authorization");
  if (entry == metadata.end()) return CheckToken(token, "");
  return CheckToken(token, std::string_view(entry->second.data(), entry->second.size()));
}

absl::Status CheckToken(const std::string& token, std::string_view authorization) {
  if (token.empty()) return absl::OkStatus();
  constexpr absl::string_view kScheme = "Bearer ";
  const absl::string_view header(authorization.data(), authorization.size());
  if (!absl::StartsWithIgnoreCase(header, kScheme)) {
    return absl::UnauthenticatedError("the server demands a bearer token (MALKUS_TOKEN)");
  }
  // Digests have one length, so not even the token's length shows in the time.
  const auto given = Digest(header.substr(kScheme.size()));
  const auto expected = Digest(token);
  if (CRYPTO_memcmp(given.data(), expected.data(), given.size()) == 0) return absl::OkStatus();
  return absl::UnauthenticatedError("the server does not accept this bearer token");
}

void GuardReflection(const std::string& token, grpc::ServerBuilder& builder) {
  if (token.empty()) return;
  std::vector<std::unique_ptr<hooks::ServerInterceptorFactoryInterface>> factories;
  factories.push_back(std::make_unique<ReflectionGuardFactory>(token));
  builder.experimental().SetInterceptorCreators(std::move(factories));
}

bool IsLocalAddress(const std::string& address) {
  if (absl::StartsWith(address, "unix:")) return true;
  const std::string host = address.substr(0, address.rfind(':'));
  if (host == "localhost" || host == "[::1]") return true;
  in_addr ipv4{};
  return inet_pton(AF_INET, host.c_str(), &ipv4) == 1 && ntohl(ipv4.s_addr) >> 24 == 127;
}

}  // namespace malkus::service
