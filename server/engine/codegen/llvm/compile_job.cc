#include "server/engine/codegen/llvm/compile_job.h"

#include <cstring>
#include <type_traits>
#include <utility>

#include "server/base/poll.h"
#include "server/engine/expr/check.h"

namespace malkus::codegen {
namespace {

template <class T>
concept Plain = std::is_trivially_copyable_v<T>;

class JobWriter {
 public:
  void Put(const Plain auto& value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  template <Plain T>
  void PutAll(std::span<const T> values) {
    Put(values.size());
    bytes_.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  }
  std::string Finish() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

class JobReader {
 public:
  explicit JobReader(std::string_view bytes) : bytes_(bytes) {}

  template <Plain T>
  T Get() {
    T value;
    Copy(&value, sizeof value);
    return value;
  }
  template <class Sequence>
  void GetAll(Sequence& values) {
    values.resize(Get<std::size_t>());
    Copy(values.data(), values.size() * sizeof values[0]);
  }

 private:
  void Copy(void* to, std::size_t size) {
    MALKUS_CHECK(size <= bytes_.size());
    if (size > 0) std::memcpy(to, bytes_.data(), size);
    bytes_.remove_prefix(size);
  }

  std::string_view bytes_;
};

// Each node was simplified when it was first made, so rebuilding gives it the same number.
Graph ReadGraph(JobReader& job) {
  Graph graph;
  std::vector<NodeId> operands;
  for (NodeId id = 0, count = job.Get<NodeId>(); id < count; ++id) {
    const auto node = job.Get<expr::Node>();
    job.GetAll(operands);
    MALKUS_CHECK(graph.Rebuild(node, operands) == id);
  }
  return graph;
}

}  // namespace

std::string EncodeJob(const Graph& graph, std::span<const KernelSource> sources,
                      const Allocator& work, const Target& target) {
  JobWriter job;
  job.Put(graph.node_count());
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    base::Poll();
    job.Put(graph[id]);
    job.PutAll(graph.operands(id));
  }
  job.Put(sources.size());
  for (const KernelSource& source : sources) {
    job.Put(source.size());
    for (const Stage& stage : source) job.PutAll<Store>(stage);
  }
  job.Put(work);
  job.PutAll<char>(target.cpu);
  job.PutAll<char>(target.features);
  job.Put(target.lanes);
  return job.Finish();
}

std::string DoJob(std::string_view job) {
  JobReader reader(job);
  const Graph graph = ReadGraph(reader);
  std::vector<KernelSource> sources(reader.Get<std::size_t>());
  for (KernelSource& source : sources) {
    source.resize(reader.Get<std::size_t>());
    for (Stage& stage : source) reader.GetAll(stage);
  }
  auto work = reader.Get<Allocator>();
  Target target;
  reader.GetAll(target.cpu);
  reader.GetAll(target.features);
  target.lanes = reader.Get<int>();

  const absl::StatusOr<ObjectCode> code = GenerateObjectCode(graph, sources, work, target);
  JobWriter answer;
  answer.Put(code.ok());
  answer.PutAll<char>(code.ok() ? code->file : std::string(code.status().message()));
  if (code.ok()) {
    answer.PutAll<Store>(code->constants);
    answer.Put(work);
  }
  return answer.Finish();
}

absl::StatusOr<ObjectCode> DecodeAnswer(std::string_view answer, Allocator& work) {
  JobReader reader(answer);
  const bool ok = reader.Get<bool>();
  ObjectCode code;
  reader.GetAll(code.file);
  if (!ok) return absl::InternalError("code generation failed: " + code.file);
  reader.GetAll(code.constants);
  work = reader.Get<Allocator>();
  return code;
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
