# The object of spill.mir, for yaml2obj: one word for each instruction, with the opcode in its first byte.
--- !ELF
FileHeader: { Class: ELFCLASS32, Data: ELFDATA2LSB, Type: ET_REL, Machine: EM_NONE }
Sections:
  - { Name: .text, Type: SHT_PROGBITS, Flags: [SHF_ALLOC, SHF_EXECINSTR], Content: "033008000110010004000000" }
Symbols:
  - { Name: spill, Type: STT_FUNC, Section: .text, Binding: STB_GLOBAL, Size: 12 }
