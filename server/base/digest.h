#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

namespace malkus::base {

inline constexpr std::size_t kDigestBytes = 32;

// The SHA-256 of the parts and their sizes, so nobody can find other parts that give it. It polls.
std::string DigestOf(std::initializer_list<std::string_view> parts);

}  // namespace malkus::base
