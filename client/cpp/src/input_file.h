#pragma once

#include <google/protobuf/stubs/common.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <string>
#include <system_error>

#include "absl/status/status.h"

namespace malkus::client {

using InputFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// "-" is standard input. Null if it fails, and errno says why.
inline InputFile OpenInput(const std::string& path) {
  if (path == "-") return {stdin, [](std::FILE*) { return 0; }};
  return {std::fopen(path.c_str(), "rbe"), std::fclose};
}

// Appends that many bytes, or fewer at the end of the file. False if it fails, and errno says why.
inline bool ReadMore(const InputFile& file, std::size_t count, std::string& bytes) {
  const std::size_t before = bytes.size();
  bytes.resize(before + count);
  bytes.resize(before + std::fread(bytes.data() + before, 1, count, file.get()));
  return std::ferror(file.get()) == 0;
}

// A path may hold any bytes, but a message's strings must be UTF-8.
inline std::string NameOfData(std::string path) {
  if (!google::protobuf::internal::IsStructurallyValidUTF8(path)) {
    std::ranges::replace_if(path, [](char c) { return (c & 0x80) != 0; }, '?');
  }
  return path == "-" ? "<stdin>" : path;
}

inline absl::Status CannotRead(const std::string& name, int error) {
  return absl::InvalidArgumentError("cannot read " + name + ": " +
                                    std::generic_category().message(error));
}

}  // namespace malkus::client
