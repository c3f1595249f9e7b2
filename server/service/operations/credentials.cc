#include "server/service/operations/credentials.h"

#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>
#include <grpc/grpc_security_constants.h>
#include <grpcpp/security/auth_context.h>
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
#include "absl/strings/str_cat.h"

namespace malkus::service {
namespace {

namespace hooks = grpc::experimental;

std::array<unsigned char, SHA256_DIGEST_LENGTH> Digest(absl::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return digest;
}

absl::Status CheckCertificate(const grpc::ServerContextBase& context) {
  const std::shared_ptr<const grpc::AuthContext> peer = context.auth_context();
  if (peer == nullptr) return absl::OkStatus();  // The gateway, which has its own TLS.
  for (const grpc::string_ref& pem : peer->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME)) {
    if (gateway::HasExpired({pem.data(), pem.size()})) {
      return absl::UnauthenticatedError("the client's certificate has expired");
    }
  }
  return absl::OkStatus();
}

// An interceptor cannot end a call with a status. So this one blanks each question, to which
// reflection has only an error to say, and replaces that error and the status at the end.
class ReflectionGuard final : public hooks::Interceptor {
 public:
  ReflectionGuard(const Credentials& credentials, const grpc::ServerContextBase& context)
      : credentials_(credentials), context_(context) {}

  void Intercept(hooks::InterceptorBatchMethods* batch) override {
    using enum hooks::InterceptionHookPoints;
    if (const absl::Status status = credentials_.Check(context_); !status.ok()) {
      if (batch->QueryInterceptionHookPoint(POST_RECV_MESSAGE) && batch->GetRecvMessage()) {
        static_cast<google::protobuf::MessageLite*>(batch->GetRecvMessage())->Clear();
      }
      if (batch->QueryInterceptionHookPoint(PRE_SEND_MESSAGE) && batch->GetSendMessage()) {
        ReplaceError(*static_cast<const google::protobuf::Message*>(batch->GetSendMessage()),
                     status);
        batch->ModifySendMessage(answer_.get());
      }
      if (batch->QueryInterceptionHookPoint(PRE_SEND_STATUS)) {
        batch->ModifySendStatus({grpc::UNAUTHENTICATED, std::string(status.message())});
      }
    }
    batch->Proceed();
  }

 private:
  // gRPC installs no header for the answer's type.
  void ReplaceError(const google::protobuf::Message& like, const absl::Status& status) {
    answer_.reset(like.New());
    google::protobuf::TextFormat::ParseFromString(
        absl::StrCat("error_response {error_code: ", status.raw_code(), " error_message: \"",
                     status.message(), "\"}"),
        answer_.get());
  }

  std::unique_ptr<google::protobuf::Message> answer_;
  const Credentials& credentials_;
  const grpc::ServerContextBase& context_;
};

class ReflectionGuardFactory final : public hooks::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionGuardFactory(const Credentials& credentials) : credentials_(credentials) {}

  hooks::Interceptor* CreateServerInterceptor(hooks::ServerRpcInfo* rpc) override {
    // Every version: gRPC 1.51 serves only v1alpha, and later releases add v1 unasked.
    if (!absl::StartsWith(rpc->method(), "/grpc.reflection.") ||
        rpc->type() != hooks::ServerRpcInfo::Type::BIDI_STREAMING) {
      return nullptr;
    }
    return new ReflectionGuard(credentials_, *rpc->server_context());
  }

 private:
  const Credentials& credentials_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> TransportCredentials(const gateway::Tls& pem) {
  if (pem.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls(
      pem.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                            : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = pem.client_ca;
  tls.pem_key_cert_pairs.push_back({pem.key, pem.certificate});
  return grpc::SslServerCredentials(tls);
}

absl::Status Credentials::Check(const grpc::ServerContextBase& context) const {
  const auto& metadata = context.client_metadata();
  const auto entry = metadata.find("authorization");
  const grpc::string_ref header = entry == metadata.end() ? "" : entry->second;
  absl::Status status = CheckToken({header.data(), header.size()});
  if (mutual_tls_) status.Update(CheckCertificate(context));
  return status;
}

absl::Status Credentials::CheckToken(std::string_view authorization) const {
  if (token_.empty()) return absl::OkStatus();
  constexpr absl::string_view kScheme = "Bearer ";
  const absl::string_view header(authorization.data(), authorization.size());
  if (!absl::StartsWithIgnoreCase(header, kScheme)) {
    return absl::UnauthenticatedError("the server demands a bearer token (MALKUS_TOKEN)");
  }
  // Digests have one length, so not even the token's length shows in the time.
  const auto given = Digest(header.substr(kScheme.size()));
  const auto expected = Digest(token_);
  if (CRYPTO_memcmp(given.data(), expected.data(), given.size()) == 0) return absl::OkStatus();
  return absl::UnauthenticatedError("the server does not accept this bearer token");
}

void Credentials::GuardReflection(grpc::ServerBuilder& builder) const {
  if (token_.empty() && !mutual_tls_) return;
  std::vector<std::unique_ptr<hooks::ServerInterceptorFactoryInterface>> factories;
  factories.push_back(std::make_unique<ReflectionGuardFactory>(*this));
  builder.experimental().SetInterceptorCreators(std::move(factories));
}

}  // namespace malkus::service
