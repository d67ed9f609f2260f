// Prints one instruction of each x86-64 opcode that LLVM can encode, with its
// bytes. `crates/varloc-target-x86/tests/code.rs` reads these lines, and
// docs/targets.md has the command.

#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCFixup.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"
#include <csetjmp>
#include <csignal>
#include <cstdio>

using namespace llvm;

static sigjmp_buf Crashed;

int main() {
  // The encoder does not expect every sample, and may crash on one.
  signal(SIGSEGV, [](int) { siglongjmp(Crashed, 1); });
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86TargetMC();
  Triple triple("x86_64-linux-gnu");
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  const MCRegisterInfo *registers = target->createMCRegInfo(triple);
  const MCInstrInfo *opcodes = target->createMCInstrInfo();
  const MCSubtargetInfo *subtarget =
      target->createMCSubtargetInfo(triple, "", "");
  MCContext context(
      triple, target->createMCAsmInfo(*registers, triple, MCTargetOptions()),
      registers, subtarget);
  MCCodeEmitter *emitter = target->createMCCodeEmitter(*opcodes, context);
  auto named = [&](StringRef name) {
    unsigned reg = 1;
    while (name != registers->getName(reg))
      reg++;
    return MCOperand::createReg(reg);
  };

  for (unsigned opcode = 0; opcode < opcodes->getNumOpcodes(); opcode++) {
    const MCInstrDesc &desc = opcodes->get(opcode);
    StringRef name = opcodes->getName(opcode);
    const unsigned form = desc.TSFlags & 127, firstPlainForm = 7;
    // Pseudo-instructions, string instructions and `moffs` have no sample.
    if (desc.isPseudo() || form == 0 || (form > 2 && form < firstPlainForm))
      continue;
    if (Regex("^(ARPL|(CALL|JMP|POPF?|PUSHF?|IRET|RDPID|UMONITOR|VMREAD|"
              "VMWRITE)(16|32)|MOV32(dr|rc|rd)|MOVSX(16|32)r.32)")
            .match(name))
      continue; // These are for other modes.
    MCInst inst;
    inst.setOpcode(opcode);
    unsigned addressPart = 0, nextRegister = 1;
    bool isBranch = false;
    for (unsigned at = 0; at < desc.getNumOperands(); at++) {
      const MCOperandInfo &info = desc.operands()[at];
      const int tied = desc.getOperandConstraint(at, MCOI::TIED_TO),
                bank = info.RegClass;
      const bool isAddress = info.OperandType == MCOI::OPERAND_MEMORY ||
                             (name.starts_with("LEA") && at > 0);
      isBranch |= info.OperandType == MCOI::OPERAND_PCREL;
      if (isAddress) {
        bool hasVectorIndex =
            Regex("GATHER|SCATTER").match(name) && addressPart == 2;
        const MCOperand parts[] = {named("R9"), MCOperand::createImm(4),
                                   named("R10"), MCOperand::createImm(-192),
                                   MCOperand::createReg(0)};
        inst.addOperand(hasVectorIndex
                            ? MCOperand::createReg(
                                  registers->getRegClass(bank).getRegister(9))
                            : parts[addressPart % 5]);
        addressPart++;
      } else if (tied >= 0) {
        inst.addOperand(MCOperand(inst.getOperand(tied)));
      } else if (bank >= 0) {
        const MCRegisterClass &all =
            registers->getRegClass(opcodes->getOpRegClassID(
                info, subtarget->getHwMode(MCSubtargetInfo::HwMode_RegInfo)));
        inst.addOperand(MCOperand::createReg(
            all.getRegister(nextRegister++ % all.getNumRegs())));
      } else {
        inst.addOperand(MCOperand::createImm(3));
      }
    }
    if (isBranch || sigsetjmp(Crashed, true))
      continue;
    SmallVector<char> bytes;
    SmallVector<MCFixup> fixups;
    emitter->encodeInstruction(inst, bytes, fixups, *subtarget);
    for (char byte : bytes)
      printf("%02x", uint8_t(byte));
    printf(" %s", name.str().c_str());
    for (unsigned at = 0; at < inst.getNumOperands(); at++) {
      const MCOperand &operand = inst.getOperand(at);
      if (operand.isImm())
        printf(" %ld", long(operand.getImm()));
      else if (!operand.getReg())
        printf(" _");
      else
        printf(" %s%s", at < desc.getNumDefs() ? "=" : "",
               StringRef(registers->getName(operand.getReg())).lower().c_str());
    }
    printf("\n");
  }
}
