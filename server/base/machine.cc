#include "server/base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace malkus::base {
namespace {

// The folders of this process's cgroup and of its ancestors, in version 2 and for that controller
// of version 1. A container sees only some of them.
std::vector<std::string> CgroupFolders(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && !absl::StrContains("," + fields[1] + ",", "," + controller + ",")) continue;
    std::string folder = absl::StrCat(root, "/sys/fs/cgroup/", unified ? "" : controller + "/");
    folders.push_back(folder);
    for (const absl::string_view name : absl::StrSplit(fields[2], '/', absl::SkipEmpty())) {
      absl::StrAppend(&folder, name, "/");
      folders.push_back(folder);
    }
  }
  return folders;
}

}  // namespace

int AvailableCpus(const std::string& root) {
  int cpus = static_cast<int>(std::thread::hardware_concurrency());
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);

  for (const std::string& folder : CgroupFolders(root, "cpu")) {
    // Without a quota, version 2 says "max" and version 1 says -1.
    double quota = 0;
    double period = 0;
    if (!(std::ifstream(folder + "cpu.max") >> quota >> period)) {
      std::ifstream(folder + "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder + "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) cpus = std::min(cpus, static_cast<int>(std::ceil(quota / period)));
  }
  return std::max(cpus, 1);
}

std::int64_t AvailableMemory(const std::string& root) {
  std::int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::string& folder : CgroupFolders(root, "memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      std::int64_t limit = 0;
      if (std::ifstream(folder + file) >> limit && limit > 0) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

}  // namespace malkus::base
