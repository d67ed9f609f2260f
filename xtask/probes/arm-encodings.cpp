// Prints the table of ARM encodings, by asking LLVM's encoder which bits each
// operand changes. `crates/varloc-target-arm/src/code/table.rs` describes the
// format, and docs/targets.md the command.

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
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"
#include <cstdio>
#include <random>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;

// What stands in one operand's place, and the number that the table's reader
// makes of it.
struct Sample {
  std::vector<MCOperand> operands;
  Word number;
};

// One way to read an operand. Its first sample is the one used while other
// operands vary.
struct Reading {
  std::string letter;
  std::vector<Sample> samples;
};

static const MCRegisterInfo *Registers;

static bool matches(StringRef name, const char *pattern) {
  return Regex(pattern).match(name);
}

static MCOperand registerNamed(const std::string &name) {
  for (unsigned reg = 1; reg < Registers->getNumRegs(); reg++)
    if (name == Registers->getName(reg))
      return MCOperand::createReg(reg);
  abort();
}

static Word numberOf(MCRegister reg) {
  StringRef name = Registers->getName(reg);
  if (name == "SP")
    return 13;
  if (name == "LR")
    return 14;
  if (name == "PC" || name == "ZR" || name == "APSR_NZCV")
    return 15;
  if (!matches(name, "^[RSDQ][0-9]"))
    return 0;
  return std::stoi(name.substr(1).str()) * (name[0] == 'Q' ? 2 : 1);
}

static Reading immediates(const char *letter, const std::vector<int> &values,
                          Word (*number)(int)) {
  Reading reading{letter, {}};
  for (int value : values)
    reading.samples.push_back({{MCOperand::createImm(value)}, number(value)});
  return reading;
}

static std::vector<int> between(int first, int last, int step = 1) {
  std::vector<int> values;
  for (int value = first; value <= last; value += step)
    values.push_back(value);
  return values;
}

static Word same(int value) { return value; }

// LLVM numbers the shifts none, asr, lsl, lsr, ror and rrx.
static Word shiftType(int shift) { return "\0\2\0\1\3\3"[shift]; }

static Reading shifts(bool byRegister) {
  std::vector<int> values;
  for (int shift : {2, 1, 3, 4})
    for (int amount : between(0, byRegister ? 0 : 31))
      values.push_back(shift | amount << 3);
  return immediates("s", values,
                    [](int it) { return shiftType(it & 7) | it >> 3 << 2; });
}

static Reading indexShifts() {
  std::vector<int> values;
  for (int shift : {2, 1, 3, 4})
    for (int amount : between(0, 31))
      for (int minus : {0, 1})
        values.push_back(amount | minus << 12 | shift << 13);
  return immediates("x", values, [](int it) {
    return (it & 0x1fff) | shiftType(it >> 13) << 13;
  });
}

static Reading thumbConstants() {
  Reading reading{"t", {}};
  for (Word code = 0; code < 0x1000; code++) {
    const Word byte = code & 0xff,
               copies[] = {1, 0x00010001, 0x01000100, 0x01010101};
    Word value = code < 0x400 ? byte * copies[code >> 8]
                              : rotr<Word>(byte | 0x80, int(code >> 7));
    if (value != 0 || code == 0)
      reading.samples.push_back({{MCOperand::createImm(value)}, code});
  }
  return reading;
}

static Reading bitFields() {
  Reading reading{"b", {}};
  for (Word low = 0; low < 32; low++)
    for (Word high = low; high < 32; high++)
      reading.samples.push_back(
          {{MCOperand::createImm(Word(~((2ull << high) - (1ull << low))))},
           low | high << 5});
  return reading;
}

static Reading registerList(StringRef opcode) {
  if (opcode.starts_with("V")) {
    std::string bank = matches(opcode, "^V(LDM|STM)S") ? "S" : "D";
    Reading reading{"v", {}};
    for (Word first = 0; first < 32; first++) {
      std::vector<MCOperand> list;
      for (Word reg = first; reg < 32 && (bank == "S" || list.size() < 16);
           reg++) {
        list.push_back(registerNamed(bank + std::to_string(reg)));
        reading.samples.push_back({list, first | Word(list.size()) << 5});
      }
    }
    return reading;
  }
  Reading reading{"l", {}};
  MCOperand first = registerNamed("R0");
  reading.samples.push_back({{first}, 1});
  for (auto name : {"R1", "R2", "R3", "R4", "R5", "R6", "R7", "R8", "R9", "R10",
                    "R11", "R12", "SP", "LR", "PC"}) {
    MCOperand reg = registerNamed(name);
    reading.samples.push_back({{reg}, 1u << numberOf(reg.getReg())});
    reading.samples.push_back({{first, reg}, 1 | 1u << numberOf(reg.getReg())});
  }
  return reading;
}

// The readings to try for an operand, the plainest first.
static std::vector<Reading> readings(StringRef opcode, const MCInstrDesc &desc,
                                     unsigned at) {
  const MCOperandInfo &info = desc.operands()[at];
  if (desc.isVariadic() && at + 1 == desc.getNumOperands() &&
      matches(opcode, "LDM|STM|PUSH|POP"))
    return {registerList(opcode)};
  bool isIndexed =
      matches(opcode, "^(LDR|STR)B?T?(rs|_(PRE|POST)_REG)$|^PL(D|DW|I)rs$");
  if (info.RegClass >= 0) {
    Reading reading{"r", {}};
    // The encoder tells some addressing modes apart by whether they have a
    // register.
    if (!(isIndexed || opcode.ends_with("sr")) ||
        at + 1 == desc.getNumOperands())
      reading.samples.push_back({{MCOperand::createReg(0)}, 0});
    if (opcode.ends_with("_POST_IMM") && at == 3)
      return {reading};
    for (MCPhysReg reg : Registers->getRegClass(info.RegClass))
      reading.samples.push_back(
          {{MCOperand::createReg(reg)}, 32 | numberOf(reg)});
    return {reading};
  }
  if (info.isPredicate()) {
    if (desc.operands()[at - (at > 0)].isPredicate() && at > 0)
      return {{"r", {{{MCOperand::createReg(0)}, 0}}}};
    return {immediates("i", between(0, 14), same)};
  }
  if (isIndexed)
    return {indexShifts()};
  if (matches(opcode, "^(t2[A-Z]+z?rs|[A-Z]+z?rs[ir]|(MOV|MVN)s[ir]|t2MVNs)$"))
    return {shifts(opcode.ends_with("sr"))};
  if (matches(opcode, "^t2(LDR|STR|PL)[A-Z]*s$"))
    return {immediates("i", between(0, 3), same)};
  if (matches(opcode, "^t2(LDR|STR)EX$"))
    return {immediates("i", between(0, 255), same)};
  if (matches(opcode, "^(t2)?BF[CI]$"))
    return {bitFields()};
  if (matches(opcode, "^t2((MOV|MVN)i|(ADD|SUB)spImm|(ADC|ADD|AND|BIC|CMNz?|"
                      "CMP|EOR|ORN|ORR|RSB|SBC|SUB|TEQ|TST)ri)$"))
    return {thumbConstants()};
  // The printer, not the encoder, rotates an A32 constant.
  if (matches(opcode, "^((MOV|MVN)i|(ADC|ADD|AND|BIC|CMN|CMP|EOR|ORR|RSB|RSC|"
                      "SBC|SUB|TEQ|TST)ri)$") ||
      (opcode == "MSRi" && at == 1))
    return {immediates("a", between(0, 0xfff), same)};
  if (matches(opcode, "^MVE_VP(T|ST)") && at == 0)
    return {immediates("=", between(1, 15), same)};
  if (matches(opcode, "^MVE_V(PT|CMP)") && at == 3)
    return {immediates("=", {0, 1, 2, 8, 10, 11, 12, 13}, same)};
  if (matches(opcode, "^MVE_V[ID]W?DUP") &&
      info.OperandType < MCOI::OPERAND_FIRST_TARGET)
    return {immediates("=", {1, 2, 4, 8}, same)};

  std::vector<int> small = between(0, 300), both;
  for (int bit = 9; bit < 24; bit++)
    small.insert(small.end(), {1 << bit, (1 << bit) + 5});
  for (int value : between(0, 4095, 3))
    both.insert(both.end(), {value, -value});
  both.insert(both.end(), small.begin(), small.end());
  auto magnitude = [](int it) { return Word(abs(it)) | Word(it < 0) << 31; };
  std::vector<Reading> all{immediates("i", both, same),
                           immediates("m", both, magnitude)};
  // An offset that is out of range may spill into its sign, and one that is not
  // whole be rounded.
  for (auto [limit, step] : {std::pair{1020, 4}, {1016, 8}, {508, 4}}) {
    std::vector<int> values = between(0, limit, step),
                     negative = between(-limit, -step, step);
    values.insert(values.end(), negative.begin(), negative.end());
    if (matches(opcode, "^(MVE_)?V(LD|ST)R"))
      all.push_back(immediates("m", values, magnitude));
  }
  all.push_back(immediates("n", small, [](int it) { return Word(-it); }));
  all.push_back(immediates("i", small, same));
  // An alignment is a power of two.
  if (matches(opcode, "^V(LD|ST)[1-4]"))
    all.push_back(immediates("i", {0, 1, 2, 4, 8, 16, 32, 64}, same));
  return all;
}

static void probe(StringRef name, const MCInstrDesc &desc,
                  MCCodeEmitter &emitter, const MCSubtargetInfo &subtarget) {
  std::vector<std::vector<Reading>> choices;
  std::vector<Sample> usual;
  for (unsigned at = 0; at < desc.getNumOperands(); at++) {
    choices.push_back(readings(name, desc, at));
    usual.push_back(choices[at][0].samples[0]);
  }
  size_t length = 0;
  auto encode = [&](const std::vector<Sample> &samples) {
    MCInst inst;
    inst.setOpcode(desc.getOpcode());
    for (auto &sample : samples)
      for (auto &operand : sample.operands)
        inst.addOperand(operand);
    SmallVector<char> bytes;
    SmallVector<MCFixup> fixups;
    emitter.encodeInstruction(inst, bytes, fixups, subtarget);
    length = bytes.size();
    Word word = 0;
    for (char byte : bytes)
      word = word << 8 | uint8_t(byte);
    return word;
  };
  const Word first = encode(usual);
  if (length == 0)
    return;

  Word fixed = first, unknown = 0;
  std::string fields;
  // For each operand, samples with the bits that they change.
  std::vector<std::vector<std::pair<Sample, Word>>> changes(usual.size());
  for (unsigned at = 0; at < usual.size(); at++) {
    std::string field;
    Word touched = 0;
    for (auto &reading : choices[at]) {
      Map map;
      bool isLinear = true;
      std::string pairs;
      changes[at].clear();
      for (auto &sample : reading.samples) {
        auto samples = usual;
        samples[at] = sample;
        Word change = encode(samples) ^ first;
        touched |= change;
        changes[at].push_back({sample, change});
        isLinear &= map.add(sample.number ^ usual[at].number, change);
        if (reading.letter == "=")
          pairs += (pairs.empty() ? "" : ",") + std::to_string(sample.number) +
                   ":" + hex(change);
      }
      if (reading.letter == "=")
        field = "=" + pairs;
      else if (isLinear)
        field = touched ? reading.letter + map.runs() : "-",
        fixed ^= map.apply(usual[at].number);
      if (!field.empty())
        break;
    }
    if (field.empty())
      field = "?" + hex(touched), unknown |= touched;
    fields += " " + field;
  }

  // The table holds only if the operands do not affect one another's bits.
  // NOLINTNEXTLINE(bugprone-random-generator-seed): each run must be the same.
  std::mt19937 random(1);
  Word mixed = 0;
  for (int trial = 0; trial < 200; trial++) {
    auto samples = usual;
    Word expected = first;
    for (unsigned at = 0; at < usual.size(); at++) {
      auto &[sample, change] = changes[at][random() % changes[at].size()];
      samples[at] = sample, expected ^= change;
    }
    mixed |= (encode(samples) ^ expected) & ~unknown;
  }
  // Mode 3 has an offset or a register, never both. The bits of an IT mask
  // follow its condition.
  if (mixed && !matches(name, "^(LDR|STR)(D|H|SB|SH)(_PRE|_POST)?$|^t2IT$"))
    fields += " ?" + hex(mixed);
  while (StringRef(fields).ends_with(" -"))
    fields.resize(fields.size() - 2);
  printf("%s %0*x%s\n", name.str().c_str(), int(2 * length), fixed,
         fields.c_str());
}

int main() {
  LLVMInitializeARMTargetInfo();
  LLVMInitializeARMTargetMC();
  for (bool thumb : {false, true}) {
    // Big-endian bytes are in the order of the word's digits.
    Triple triple(thumb ? "thumbebv8.1m.main-none-eabi" : "armebv8a-none-eabi");
    std::string error;
    const Target *target = TargetRegistry::lookupTarget(triple, error);
    Registers = target->createMCRegInfo(triple);
    const MCInstrInfo *opcodes = target->createMCInstrInfo();
    const MCSubtargetInfo *subtarget =
        target->createMCSubtargetInfo(triple, "", thumb ? "+mve.fp" : "");
    MCContext context(
        triple, target->createMCAsmInfo(*Registers, triple, MCTargetOptions()),
        Registers, subtarget);
    MCCodeEmitter *emitter = target->createMCCodeEmitter(*opcodes, context);
    for (unsigned opcode = 0; opcode < opcodes->getNumOpcodes(); opcode++) {
      StringRef name = opcodes->getName(opcode);
      if (opcodes->get(opcode).isPseudo() ||
          matches(name, "^(t|MVE_|CDE_)") != thumb)
        continue;
      // The encoder does not expect every sample, and may crash on one.
      int status = 0;
      if (fork() == 0) {
        probe(name, opcodes->get(opcode), *emitter, *subtarget);
        exit(0);
      }
      wait(&status);
      if (status != 0)
        fprintf(stderr, "left out: %s\n", name.str().c_str());
    }
  }
}
