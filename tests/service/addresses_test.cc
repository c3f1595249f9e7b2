// Which addresses bypass a proxy. Nothing here connects; tests/cli/test_proxy.py does.

#include "client/cpp/src/addresses.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "client/cpp/src/this_machine.h"

namespace malkus::client {
namespace {

TEST(AddressesTest, EverySpellingOfThisMachineIsKnown) {
  for (const char* address : {"127.0.0.1:1",
                              "127.255.0.9:1",
                              "127.1:1",
                              "2130706433:1",
                              "0x7f.1:1",
                              "0.0.0.0:1",
                              "[::1]:1",
                              "[::1]",
                              "::1",
                              "[0::0001]:1",
                              "[::1%lo]:1",
                              "[::]:1",
                              "[::ffff:127.0.0.2]:1",
                              "[::FFFF:7f00:1]:1",
                              "localhost",
                              "LOCALHOST.:1",
                              "a.localhost:1",
                              "dns:localhost:1",
                              "dns:///[::1]:1",
                              "dns://192.0.2.1:53/localhost:1",
                              "ipv4:127.0.0.1:1",
                              "ipv6:[::1]:1",
                              "unix:a",
                              "unix:///a/b",
                              "unix-abstract:a"}) {
    EXPECT_TRUE(IsOnThisMachine(address)) << address;
  }
}

TEST(AddressesTest, WhatOnlyLooksLikeThisMachineIsNot) {
  for (const char* address :
       {"127.0.0.1.invalid:1", "127.invalid:1", "localhost.invalid:1", "notlocalhost:1",
        "128.0.0.1:1", "[::2]:1", "[2001:db8::7f00:1]:1", "[::ffff:128.0.0.1]:1",
        "dns://127.0.0.1:53/server.invalid:1", "unix.invalid:1", ""}) {
    EXPECT_FALSE(IsOnThisMachine(address)) << address;
  }
}

TEST(AddressesTest, NoProxyListsTheEndingsOfNames) {
  unsetenv("no_grpc_proxy");
  setenv("no_proxy", "other.invalid,,.SVC", /*overwrite=*/1);
  EXPECT_TRUE(IsListedAsNoProxy("malkus.svc:50051"));
  EXPECT_FALSE(IsListedAsNoProxy("malkus.svc.invalid:50051"));
  setenv("no_grpc_proxy", "malkus", /*overwrite=*/1);
  EXPECT_TRUE(IsListedAsNoProxy("malkus:50051"));
  EXPECT_FALSE(IsListedAsNoProxy("malkus.svc:50051"));
}

}  // namespace
}  // namespace malkus::client
