#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <mutex>
#include <utility>

#include "server/engine/codegen/llvm/compile_job.h"
#include "server/engine/codegen/llvm/emit.h"
#include "server/engine/codegen/llvm/emit_routine.h"
#include "server/engine/codegen/llvm/quick_selection.h"
#include "server/engine/codegen/llvm/schedule.h"

namespace malkus::codegen {
namespace {

// Beyond this many operations, LLVM's quick instruction selector and register allocator are used.
// They take a fifth of the time, for code about half as fast.
constexpr std::size_t kMostNodesToOptimise = 12000;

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

ObjectCode ToObject(llvm::Module& module, const Target& target, bool optimise) {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    BoundSchedulingTime();
  });
  const std::string triple = llvm::sys::getProcessTriple();
  ObjectCode code;
  const llvm::Target* const backend = llvm::TargetRegistry::lookupTarget(triple, code.error);
  if (backend == nullptr) return code;
  const std::unique_ptr<llvm::TargetMachine> machine(backend->createTargetMachine(
      triple, target.cpu, target.features, {}, llvm::Reloc::PIC_, llvm::CodeModel::Small,
      optimise ? llvm::CodeGenOptLevel::Less : llvm::CodeGenOptLevel::None));
  if (!optimise) SpellForQuickSelection(module);
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  llvm::SmallString<0> file;
  llvm::raw_svector_ostream stream(file);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile))
    return {.error = "LLVM cannot write the file"};
  passes.run(module);
  code.file = file.str();
  return code;
}

}  // namespace

ObjectCode GenerateObjectCode(const Graph& graph, std::span<const KernelSource> sources,
                              Allocator work, const Target& target) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("model", context);
  Scheduler scheduler(graph, sources, target.lanes, work);
  std::size_t nodes = 0;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    std::vector<Schedule> stages;
    for (const Stage& stage : sources[i]) {
      stages.push_back(scheduler.Plan(stage));
      for (const Segment& segment : stages.back().segments) nodes += segment.nodes.size();
    }
    EmitKernel(module, KernelName(i), graph, stages, scheduler.residents(), target.lanes);
  }
  ObjectCode code = ToObject(module, target, nodes <= kMostNodesToOptimise);
  code.work = work;
  for (const auto& [id, address] : scheduler.residents().constants)
    code.constants.push_back({address, id});
  return code;
}

// LLVM's quick code would cost many runs more than it saves.
ObjectCode GenerateObjectCode(const Routine& routine, const Target& target) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("model", context);
  EmitForLanes(module, KernelName(0), routine, target.runs_at_once(), target.lanes);
  return ToObject(module, target, /*optimise=*/true);
}

}  // namespace malkus::codegen
