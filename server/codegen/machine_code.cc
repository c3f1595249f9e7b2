#include "server/codegen/machine_code.h"

#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <atomic>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/codegen/emit.h"
#include "server/codegen/maths_library.h"
#include "server/codegen/schedule.h"

namespace malkus::codegen {
namespace {

namespace orc = llvm::orc;

// Beyond this many operations, LLVM's quick instruction selector and register allocator are used.
// They take a fifth of the time, for code about half as fast.
constexpr std::size_t kMostNodesToOptimise = 12000;

absl::Status ToStatus(llvm::Error error) {
  return absl::InternalError("code generation failed: " + llvm::toString(std::move(error)));
}

std::string KernelName(std::size_t which) { return absl::StrCat("kernel", which); }

// LLVM's schedulers compare every load with every store of a block, which made up most of the
// compile time of a thousand equations. The one after register allocation gains nothing on a CPU
// that reorders for itself. There is no other interface to these settings.
void BoundSchedulingTime() {
  for (const auto& [name, value] :
       {std::pair("dag-maps-huge-region", "64"), std::pair("enable-post-misched", "false"),
        std::pair("post-RA-scheduler", "false")}) {
    if (llvm::cl::Option* const option = llvm::cl::getRegisteredOptions().lookup(name)) {
      option->addOccurrence(0, name, value);
    }
  }
}

// Links objects into this process. Each gets a library of its own, which can be removed.
class Linker {
 public:
  static Linker& Instance() {
    static Linker& linker = *new Linker;
    return linker;
  }

  orc::JITDylib& NewLibrary() {
    orc::JITDylib& library = session_.createBareJITDylib(absl::StrCat("model", count_++));
    library.addToLinkOrder(maths_);
    return library;
  }

  llvm::Error Add(orc::JITDylib& library, std::unique_ptr<llvm::MemoryBuffer> object) {
    return layer_.add(library, std::move(object));
  }

  llvm::Expected<orc::ExecutorSymbolDef> Find(orc::JITDylib& library, const std::string& name) {
    return session_.lookup({&library}, name);
  }

  void Remove(orc::JITDylib& library) { llvm::consumeError(session_.removeJITDylib(library)); }

 private:
  Linker()
      : session_(llvm::cantFail(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer_(session_),
        maths_(session_.createBareJITDylib("maths")) {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    BoundSchedulingTime();
    orc::SymbolMap symbols;
    for (const auto& [name, address] : MathsLibrary()) {
      symbols[session_.intern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                        llvm::JITSymbolFlags::Exported};
    }
    llvm::cantFail(maths_.define(orc::absoluteSymbols(std::move(symbols))));
  }

  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  orc::JITDylib& maths_;
  std::atomic<std::uint64_t> count_ = 0;
};

Target DetectHost() {
  Target host{.cpu = llvm::sys::getHostCPUName().str()};
  const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  for (const auto& feature : features) {
    absl::StrAppend(&host.features, host.features.empty() ? "" : ",", feature.second ? "+" : "-",
                    feature.first().str());
  }
  host.lanes = features.lookup("avx512dq") ? 8 : features.lookup("avx2") ? 4 : 2;
  return host;
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> ToObject(llvm::Module& module,
                                                             const Target& target, bool optimise) {
  const std::string triple = llvm::sys::getProcessTriple();
  std::string error;
  const llvm::Target* const backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) return llvm::createStringError(error);
  const std::unique_ptr<llvm::TargetMachine> machine(backend->createTargetMachine(
      triple, target.cpu, target.features, {}, llvm::Reloc::PIC_, llvm::CodeModel::Small,
      optimise ? llvm::CodeGenOptLevel::Less : llvm::CodeGenOptLevel::None));
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  return orc::SimpleCompiler(*machine)(module);
}

}  // namespace

const Target& Target::Host() {
  static const Target& host = *new Target(DetectHost());
  return host;
}

struct MachineCode::Library {
  orc::JITDylib& symbols = Linker::Instance().NewLibrary();
};

MachineCode::MachineCode() : library_(std::make_unique<Library>()) {}

MachineCode::~MachineCode() { Linker::Instance().Remove(library_->symbols); }

absl::StatusOr<std::unique_ptr<MachineCode>> MachineCode::Compile(
    const Graph& graph, std::span<const KernelSource> sources, Allocator& work,
    const Target& target) {
  std::unique_ptr<MachineCode> code(new MachineCode);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("model", context);
  Scheduler scheduler(graph, work);
  std::size_t nodes = 0;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    std::vector<Schedule> stages;
    for (const Stage& stage : sources[i]) {
      stages.push_back(scheduler.Plan(stage));
      for (const Segment& segment : stages.back().segments) nodes += segment.nodes.size();
    }
    EmitKernel(module, KernelName(i), graph, stages, scheduler.constants(), target.lanes);
  }
  for (const auto& [id, address] : scheduler.constants()) code->constants_.push_back({address, id});

  auto object = ToObject(module, target, nodes <= kMostNodesToOptimise);
  if (!object) return ToStatus(object.takeError());
  code->bytes_ = (*object)->getBufferSize();
  Linker& linker = Linker::Instance();
  if (llvm::Error error = linker.Add(code->library_->symbols, std::move(*object))) {
    return ToStatus(std::move(error));
  }
  for (std::size_t i = 0; i < sources.size(); ++i) {
    auto symbol = linker.Find(code->library_->symbols, KernelName(i));
    if (!symbol) return ToStatus(symbol.takeError());
    code->kernels_.push_back(symbol->getAddress().toPtr<Kernel>());
  }
  return code;
}

}  // namespace malkus::codegen
