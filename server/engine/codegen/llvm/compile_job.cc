#include "server/engine/codegen/llvm/compile_job.h"

#include <cstring>
#include <ranges>
#include <type_traits>

#include "server/base/poll.h"
#include "server/engine/expr/check.h"

namespace malkus::codegen {
namespace {

// Both sides are the same program, so plain structs cross as they lie in memory. A sequence is its
// length and then its elements.
template <class T>
void Put(std::string& bytes, const T& value) {
  if constexpr (std::ranges::range<T>) {
    Put(bytes, value.size());
    for (const auto& each : value) Put(bytes, each);
  } else {
    static_assert(std::is_trivially_copyable_v<T>);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
}

template <class T>
T Take(std::string_view& bytes) {
  T value;
  if constexpr (std::ranges::range<T>) {
    value.resize(Take<std::size_t>(bytes));
    for (auto& each : value) each = Take<typename T::value_type>(bytes);
  } else {
    MALKUS_CHECK(sizeof value <= bytes.size());
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    bytes.remove_prefix(sizeof value);
  }
  return value;
}

}  // namespace

std::string EncodeJob(const Graph& graph, std::span<const KernelSource> sources,
                      const Allocator& work, const Target& target) {
  std::string job;
  Put(job, graph.node_count());
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    base::Poll();
    Put(job, graph[id]);
    Put(job, graph.operands(id));
  }
  Put(job, sources);
  Put(job, work);
  Put(job, target.cpu);
  Put(job, target.features);
  Put(job, target.lanes);
  return job;
}

std::string DoJob(std::string_view job) {
  Graph graph;
  for (NodeId id = 0, count = Take<NodeId>(job); id < count; ++id) {
    const auto node = Take<expr::Node>(job);
    // Each node was simplified when it was first made, so rebuilding gives it the same number.
    MALKUS_CHECK(graph.Rebuild(node, Take<std::vector<NodeId>>(job)) == id);
  }
  const auto sources = Take<std::vector<KernelSource>>(job);
  const auto work = Take<Allocator>(job);
  const Target target{Take<std::string>(job), Take<std::string>(job), Take<int>(job)};

  const ObjectCode code = GenerateObjectCode(graph, sources, work, target);
  std::string answer;
  Put(answer, code.error);
  Put(answer, code.file);
  Put(answer, code.constants);
  Put(answer, code.work);
  return answer;
}

ObjectCode DecodeAnswer(std::string_view answer) {
  return {Take<std::string>(answer), Take<std::string>(answer), Take<std::vector<Store>>(answer),
          Take<Allocator>(answer)};
}

std::string WarmUpJob() {
  constexpr int kSize = 3 * kPadding;
  Graph graph;
  const Expr x = Load(graph, {Buffer::kPoint, 0}, kSize);
  const Expr y = Load(graph, {Buffer::kPoint, kSize});
  const Expr sum = Call(Op::kSum, FusedAdd(Abs(x), x * y));
  const std::vector<KernelSource> sources = {{{{{Buffer::kPoint, kSize + 1}, Max(sum / y, y)}}}};
  return EncodeJob(graph, sources, Allocator(), Target::Host());
}

}  // namespace malkus::codegen
