#include "server/base/digest.h"

// The functions that replace these load OpenSSL's providers first, which takes a millisecond or
// two.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "server/base/poll.h"

namespace malkus::base {

std::string DigestOf(std::initializer_list<std::string_view> parts) {
  static_assert(kDigestBytes == SHA256_DIGEST_LENGTH);
  constexpr std::size_t kBytesBetweenPolls = 1 << 20;
  SHA256_CTX state;
  SHA256_Init(&state);
  for (const std::string_view part : parts) {
    const std::size_t size = part.size();
    SHA256_Update(&state, &size, sizeof size);
    for (std::size_t done = 0; done < size; done += kBytesBetweenPolls) {
      Poll();
      const std::string_view next = part.substr(done, kBytesBetweenPolls);
      SHA256_Update(&state, next.data(), next.size());
    }
  }
  std::string digest(kDigestBytes, '\0');
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), &state);
  return digest;
}

}  // namespace malkus::base
