#include "server/engine/codegen/llvm/machine_code.h"

#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/TargetParser/Host.h>

#include <atomic>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/codegen/llvm/compiler.h"
#include "server/engine/codegen/llvm/maths_library.h"

namespace malkus::codegen {
namespace {

namespace orc = llvm::orc;

absl::Status Failure(const std::string& why) {
  return absl::InternalError("code generation failed: " + why);
}

// Links objects into this process. Each gets a library of its own, which can be removed.
struct Linker {
  static Linker& Instance() {
    static Linker& linker = *new Linker;
    return linker;
  }

  Linker() {
    orc::SymbolMap symbols;
    for (const auto& [name, address] : MathsLibrary()) {
      symbols[session.intern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                       llvm::JITSymbolFlags::Exported};
    }
    llvm::cantFail(maths.define(orc::absoluteSymbols(std::move(symbols))));
  }

  orc::ExecutionSession session{llvm::cantFail(orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))};
  orc::ObjectLinkingLayer layer{session};
  orc::JITDylib& maths = session.createBareJITDylib("maths");
  std::atomic<std::uint64_t> count = 0;
};

Target DetectHost() {
  Target host{.cpu = llvm::sys::getHostCPUName().str()};
  const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  const char* const limit = std::getenv("MALKUS_ISA");
  if (limit != nullptr && std::string_view(limit) == "avx2" && features.lookup("avx512dq")) {
    return {.cpu = "x86-64-v3", .lanes = 4};
  }
  for (const auto& feature : features) {
    absl::StrAppend(&host.features, host.features.empty() ? "" : ",", feature.second ? "+" : "-",
                    feature.first().str());
  }
  host.lanes = features.lookup("avx512dq") ? 8 : features.lookup("avx2") ? 4 : 2;
  return host;
}

}  // namespace

const Target& Target::Host() {
  static const Target& host = *new Target(DetectHost());
  return host;
}

MachineCode::~MachineCode() {
  llvm::consumeError(Linker::Instance().session.removeJITDylib(library_));
}

absl::StatusOr<std::unique_ptr<MachineCode>> MachineCode::Compile(
    const Graph& graph, std::span<const KernelSource> sources, Allocator& work,
    const Target& target) {
  absl::StatusOr<ObjectCode> object = CompileToObject(graph, sources, work, target);
  if (!object.ok()) return object.status();
  work = object->work;
  return Link(*std::move(object), sources.size());
}

absl::StatusOr<std::unique_ptr<MachineCode>> MachineCode::Link(ObjectCode object,
                                                               std::size_t kernels) {
  Linker& linker = Linker::Instance();
  orc::JITDylib& library = linker.session.createBareJITDylib(absl::StrCat("model", linker.count++));
  std::unique_ptr<MachineCode> code(new MachineCode(library));
  library.addToLinkOrder(linker.maths);
  code->constants_ = std::move(object.constants);
  code->bytes_ = object.file.size();
  llvm::Error error = linker.layer.add(library, llvm::MemoryBuffer::getMemBufferCopy(object.file));
  if (error) return Failure(llvm::toString(std::move(error)));
  for (std::size_t i = 0; i < kernels; ++i) {
    auto symbol = linker.session.lookup({&library}, KernelName(i));
    if (!symbol) return Failure(llvm::toString(symbol.takeError()));
    code->kernels_.push_back(symbol->getAddress().toPtr<void*>());
  }
  return code;
}

}  // namespace malkus::codegen
