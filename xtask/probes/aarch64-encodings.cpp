// Prints the table of AArch64 encodings, by asking LLVM's encoder which bits
// each operand changes. `crates/varloc-target-aarch64/src/code/table.rs`
// describes the format, and docs/targets.md the command.

#include "linear.h"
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
#include "llvm/Support/Endian.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"
#include <cstdio>
#include <random>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;

// An operand, the number that the table's reader makes of it, and the bits in
// which its word differs from that of the first sample.
struct Sample {
  MCOperand operand;
  Word number;
  Word change = 0;
};

// One way to read an operand.
struct Reading {
  char letter;
  std::vector<Sample> samples;
};

static const MCRegisterInfo *Registers;

static Word numberOf(StringRef name) {
  name = name.split('_').first;
  if (name == "FP" || name == "LR")
    return name == "FP" ? 29 : 30;
  if (name.ends_with("SP") || name.ends_with("ZR"))
    return 31;
  Word number = 0;
  name.drop_while(isAlpha).getAsInteger(10, number);
  return number;
}

static Reading immediates(char letter, const std::vector<int> &values) {
  Reading reading{letter, {}};
  for (const int value : values)
    reading.samples.push_back(
        {MCOperand::createImm(value), Word(letter == 'n' ? -value : value)});
  return reading;
}

static std::vector<int> between(int first, int last) {
  std::vector<int> values;
  for (int value = first; value <= last; value++)
    values.push_back(value);
  return values;
}

// The readings to try for an operand. All start with the same sample.
static std::vector<Reading> readings(StringRef opcode, const MCInstrDesc &desc,
                                     unsigned at) {
  if (const int bank = desc.operands()[at].RegClass; bank >= 0) {
    Reading reading{'r', {}};
    for (const MCPhysReg reg : Registers->getRegClass(bank))
      reading.samples.push_back(
          {MCOperand::createReg(reg), numberOf(Registers->getName(reg))});
    return {reading};
  }
  if (Regex("^(ADD|SUB)S?[WX]ri$").match(opcode))
    return {immediates('i', at == 3 ? std::vector{0, 12} : between(0, 4095))};
  if (Regex("^(MOVI|MVNI)v[0-9]+s_msl$").match(opcode) && at == 2)
    return {immediates('i', {264, 272})};
  if (Regex("^(MOVI|MVNI|ORR|BIC)v[0-9]+i(16|32)$").match(opcode) &&
      at + 1 == desc.getNumOperands())
    return {immediates('i', opcode.ends_with("16")
                                ? std::vector{0, 8}
                                : std::vector{0, 8, 16, 24})};
  if (Regex("ro[WX]$").match(opcode) && at > 2)
    return {immediates('i', {0, 1})};
  std::vector<int> wide = between(1, 64);
  for (int bit = 7; bit < 26; bit++)
    wide.insert(wide.end(), {1 << bit, (1 << bit) + 5});
  wide.push_back(0);
  return {immediates('i', wide), immediates('n', wide),
          immediates('n', between(1, 8))};
}

static void probe(StringRef name, const MCInstrDesc &desc,
                  MCCodeEmitter &emitter, const MCSubtargetInfo &subtarget) {
  std::vector<std::vector<Reading>> choices;
  MCInst usual;
  usual.setOpcode(desc.getOpcode());
  for (unsigned at = 0; at < desc.getNumOperands(); at++) {
    choices.push_back(readings(name, desc, at));
    usual.addOperand(choices[at][0].samples[0].operand);
  }
  const auto encode = [&](const MCInst &inst) {
    SmallVector<char> bytes;
    SmallVector<MCFixup> fixups;
    emitter.encodeInstruction(inst, bytes, fixups, subtarget);
    if (bytes.size() != 4)
      exit(0);
    return support::endian::read32le(bytes.data());
  };
  const Word first = encode(usual);

  Word fixed = first, unknown = 0;
  std::string rules;
  for (unsigned at = 0; at < choices.size(); at++) {
    std::string rule;
    Word touched = 0;
    for (Reading &reading : choices[at]) {
      Map map;
      bool isLinear = true;
      const Word origin = reading.samples[0].number;
      for (Sample &sample : reading.samples) {
        MCInst inst = usual;
        inst.getOperand(at) = sample.operand;
        sample.change = encode(inst) ^ first;
        touched |= sample.change;
        isLinear &= map.add(sample.number ^ origin, sample.change);
      }
      // The last reading tries too few numbers to be right for all.
      Word reached = 0;
      for (int bit = 0; bit < 32; bit++)
        reached |= map.apply(1U << bit);
      if (isLinear && reached == touched) {
        rule = touched ? reading.letter + map.runs() : "-";
        fixed ^= map.apply(origin);
        break;
      }
    }
    unknown |= rule.empty() ? touched : 0;
    rules += " " + (rule.empty() ? "?" + hex(touched) : rule);
  }

  // The table holds only if the operands do not affect one another's bits.
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  Word mixed = 0;
  for (int trial = 0; trial < 200; trial++) {
    MCInst inst = usual;
    Word expected = first;
    for (unsigned at = 0; at < choices.size(); at++) {
      const std::vector<Sample> &samples = choices[at][0].samples;
      const Sample &sample = samples[random() % samples.size()];
      inst.getOperand(at) = sample.operand;
      expected ^= sample.change;
    }
    mixed |= (encode(inst) ^ expected) & ~unknown;
  }
  while (!mixed && StringRef(rules).ends_with(" -"))
    rules.resize(rules.size() - 2);
  printf("%s %08x%s%s\n", name.str().c_str(), fixed, rules.c_str(),
         mixed ? (" ?" + hex(mixed)).c_str() : "");
}

int main() {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64TargetMC();
  const Triple triple("aarch64-none-elf");
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  Registers = target->createMCRegInfo(triple);
  const MCInstrInfo *opcodes = target->createMCInstrInfo();
  const MCSubtargetInfo *subtarget =
      target->createMCSubtargetInfo(triple, "", "+all");
  MCContext context(
      triple, target->createMCAsmInfo(*Registers, triple, MCTargetOptions()),
      Registers, subtarget);
  MCCodeEmitter *emitter = target->createMCCodeEmitter(*opcodes, context);
  for (unsigned opcode = 0; opcode < opcodes->getNumOpcodes(); opcode++) {
    const StringRef name = opcodes->getName(opcode);
    if (opcodes->get(opcode).isPseudo())
      continue;
    // The encoder does not expect every sample, and may crash on one.
    int status = 0;
    if (fork() == 0) {
      probe(name, opcodes->get(opcode), *emitter, *subtarget);
      fflush(stdout);
      _exit(0);
    }
    wait(&status);
    if (status != 0)
      fprintf(stderr, "left out: %s\n", name.str().c_str());
  }
}
