#include "server/engine/codegen/llvm/compile_job.h"

#include <concepts>
#include <cstring>
#include <ranges>
#include <tuple>
#include <type_traits>

#include "server/base/poll.h"
#include "server/engine/expr/check.h"

namespace malkus::codegen {
namespace {

// The fields of each struct that has padding, whose bytes would make equal jobs differ.
auto FieldsOf(std::convertible_to<expr::Node> auto& node) {
  auto& [op, varies, size, payload] = node;
  return std::tie(op, varies, size, payload);
}
auto FieldsOf(std::convertible_to<Store> auto& store) {
  auto& [to, value] = store;
  auto& [buffer, offset] = to;
  return std::tie(buffer, offset, value);
}

// Both sides are the same program, so other values cross as they lie in memory. A sequence is its
// length and then its elements.
template <class T>
void Put(std::string& bytes, const T& value) {
  if constexpr (std::same_as<T, std::string>) {
    Put(bytes, value.size());
    bytes += value;
  } else if constexpr (std::ranges::range<T>) {
    Put(bytes, value.size());
    for (const auto& each : value) Put(bytes, each);
  } else if constexpr (requires { FieldsOf(value); }) {
    std::apply([&](const auto&... field) { (Put(bytes, field), ...); }, FieldsOf(value));
  } else {
    static_assert(std::has_unique_object_representations_v<T>, "it needs a FieldsOf()");
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
}

template <class T>
T Take(std::string_view& bytes) {
  T value;
  if constexpr (std::same_as<T, std::string>) {
    const auto size = Take<std::size_t>(bytes);
    value = bytes.substr(0, size);
    bytes.remove_prefix(value.size());
  } else if constexpr (requires { FieldsOf(value); }) {
    const auto take = [&]<class... Field>(Field&... field) { ((field = Take<Field>(bytes)), ...); };
    std::apply(take, FieldsOf(value));
  } else if constexpr (std::ranges::range<T>) {
    value.resize(Take<std::size_t>(bytes));
    for (auto& each : value) each = Take<typename T::value_type>(bytes);
  } else {
    MALKUS_CHECK(sizeof value <= bytes.size());
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    bytes.remove_prefix(sizeof value);
  }
  return value;
}

auto PartsOf(auto& routine) {
  return std::tie(routine.scope_of, routine.scopes, routine.joins, routine.puts, routine.states,
                  routine.sizes);
}

std::string BeginJob(const Graph& graph, const Target& target, bool is_routine) {
  std::string job;
  Put(job, graph.node_count());
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    base::Poll();
    Put(job, graph[id]);
    Put(job, graph.operands(id));
  }
  Put(job, target.cpu);
  Put(job, target.features);
  Put(job, target.lanes);
  Put(job, is_routine);
  return job;
}

ObjectCode Generate(std::string_view job) {
  Graph graph;
  for (NodeId id = 0, count = Take<NodeId>(job); id < count; ++id) {
    const auto node = Take<expr::Node>(job);
    // Each node was simplified when it was first made, so rebuilding gives it the same number.
    MALKUS_CHECK(graph.Rebuild(node, Take<std::vector<NodeId>>(job)) == id);
  }
  const Target target{Take<std::string>(job), Take<std::string>(job), Take<int>(job)};
  if (!Take<bool>(job)) {
    const auto sources = Take<std::vector<KernelSource>>(job);
    return GenerateObjectCode(graph, sources, Take<Allocator>(job), target);
  }
  Routine routine{std::move(graph)};
  std::apply([&]<class... Part>(Part&... part) { ((part = Take<Part>(job)), ...); },
             PartsOf(routine));
  return GenerateObjectCode(routine, target);
}

}  // namespace

std::string EncodeJob(const Graph& graph, std::span<const KernelSource> sources,
                      const Allocator& work, const Target& target) {
  std::string job = BeginJob(graph, target, /*is_routine=*/false);
  Put(job, sources);
  Put(job, work);
  return job;
}

std::string EncodeJob(const Routine& routine, const Target& target) {
  std::string job = BeginJob(routine.graph, target, /*is_routine=*/true);
  std::apply([&](const auto&... part) { (Put(job, part), ...); }, PartsOf(routine));
  return job;
}

std::string DoJob(std::string_view job) {
  const ObjectCode code = Generate(job);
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
