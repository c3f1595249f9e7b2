#include "server/service/gateway/http/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <vector>

#include "server/base/lru_cache.h"

namespace malkus::gateway {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<BIO> Reader(std::string_view pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free_all};
}

std::vector<Owned<X509>> Certificates(std::string_view pem) {
  const Owned<BIO> reader = Reader(pem);
  std::vector<Owned<X509>> certificates;
  while (X509* next = PEM_read_bio_X509_AUX(reader.get(), nullptr, nullptr, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  ERR_clear_error();  // The end of the text counts as one.
  return certificates;
}

bool UseIdentity(SSL_CTX* context, const Tls& tls) {
  const std::vector<Owned<X509>> chain = Certificates(tls.certificate);
  char no_password[] = "";  // Or OpenSSL would ask the terminal for one.
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Reader(tls.key).get(), nullptr, nullptr, no_password), EVP_PKEY_free);
  bool ok = !chain.empty() && key != nullptr &&
            SSL_CTX_use_certificate(context, chain[0].get()) == 1 &&
            SSL_CTX_use_PrivateKey(context, key.get()) == 1;
  for (std::size_t i = 1; i < chain.size(); ++i) {
    ok = ok && SSL_CTX_add1_chain_cert(context, chain[i].get()) == 1;
  }
  return ok && SSL_CTX_check_private_key(context) == 1;
}

bool DemandClientCertificates(SSL_CTX* context, const std::string& authorities_pem) {
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  const std::vector<Owned<X509>> authorities = Certificates(authorities_pem);
  bool ok = !authorities.empty();
  for (const Owned<X509>& authority : authorities) {
    ok = ok && X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get()) == 1 &&
         SSL_CTX_add_client_CA(context, authority.get()) == 1;
  }
  return ok;
}

bool IsPastItsEnd(const X509* certificate) {
  return certificate != nullptr && X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0;
}

}  // namespace

absl::StatusOr<TlsContext> MakeTlsContext(const Tls& tls) {
  TlsContext owner(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* context = owner.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  // A resumed session would skip the check of a certificate that has since expired.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);

  if (!UseIdentity(context, tls)) {
    return absl::InvalidArgumentError("the TLS certificate and key are not a PEM pair");
  }
  if (!tls.client_ca.empty() && !DemandClientCertificates(context, tls.client_ca)) {
    return absl::InvalidArgumentError("--tls-client-ca holds no PEM certificate");
  }
  return owner;
}

bool HasExpired(std::string_view certificate) {
  // Parsing one takes longer than a small request.
  static auto& parsed = *new base::LruCache<X509>(std::size_t{4} << 20);
  if (const auto known = parsed.Find(certificate)) return IsPastItsEnd(known.get());
  std::vector<Owned<X509>> chain = Certificates(certificate);
  if (chain.empty()) return false;
  const std::shared_ptr<const X509> first = std::move(chain[0]);
  parsed.Insert(certificate, first, 4 * certificate.size());
  return IsPastItsEnd(first.get());
}

bool PeerHasExpired(const ssl_st* session) {
  return IsPastItsEnd(SSL_get0_peer_certificate(session));
}

}  // namespace malkus::gateway
