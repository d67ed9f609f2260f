//! The machine instructions that LLVM's printer makes of each pseudo-instruction.

/// The instructions, with `;` between them. Among an instruction's operands, `$1` is the pseudo's
/// second, `$1*` is that and the rest, `$*` is all of them, `_` is no register, and `?`
/// is an address that MIR does not give.
pub(super) fn expansion(opcode: &str) -> Option<&'static str> {
    Some(match opcode {
        "B" | "TAILJMPd" => "Bcc $0 14",
        "TAILJMPr" => "BX $0",
        "MOVPCRX" | "TAILJMPr4" | "BR_JTr" => "MOVr pc $0 14 _ _",
        "BR_JTadd" => "ADDrr pc $0 $1 14 _ _",
        "BR_JTm_i12" => "LDRi12 pc $0 $1 14",
        "BR_JTm_rs" => "LDRrs pc $0 $1 $2 14",
        "BLX_noip" => "BLX $0",
        "BLX_pred_noip" => "BLX_pred $0 14",
        "BX_CALL" => "MOVr lr pc 14 _ _;BX $0",
        "BMOVPCRX_CALL" => "MOVr lr pc 14 _ _;MOVr pc $0 14 _ _",
        "BMOVPCB_CALL" => "MOVr lr pc 14 _ _;Bcc $0 14",
        "LDMIA_RET" => "LDMIA_UPD $*",
        "LEApcrel" | "LEApcrelJT" => "ADR $*",
        "MULv5" => "MUL $*",
        "MLAv5" => "MLA $*",
        "SMULLv5" => "SMULL $*",
        "UMULLv5" => "UMULL $*",
        "SMLALv5" => "SMLAL $*",
        "UMLALv5" => "UMLAL $*",
        "MOVi16_ga_pcrel" => "MOVi16 $0 $1 14",
        "MOVTi16_ga_pcrel" => "MOVTi16 $0 $1 $2 14",
        "PICADD" => "ADDrr $0 pc $1 $3 _ _",
        "PICLDR" => "LDRrs $0 pc $1 0 $3",
        "PICLDRB" => "LDRBrs $0 pc $1 0 $3",
        "PICLDRH" => "LDRH $0 pc $1 0 $3",
        "PICLDRSB" => "LDRSB $0 pc $1 0 $3",
        "PICLDRSH" => "LDRSH $0 pc $1 0 $3",
        "PICSTR" => "STRrs $0 pc $1 0 $3",
        "PICSTRB" => "STRBrs $0 pc $1 0 $3",
        "PICSTRH" => "STRH $0 pc $1 0 $3",
        "VMOVD0" => "VMOVv2i32 $0 0",
        "VMOVQ0" => "VMOVv4i32 $0 0",
        "SpeculationBarrierISBDSBEndBB" => "DSB 15;ISB 15",
        "SpeculationBarrierSBEndBB" => "SB",
        "t2SpeculationBarrierISBDSBEndBB" => "t2DSB 15;t2ISB 15",
        "t2SpeculationBarrierSBEndBB" => "t2SB",
        "tBRIND" | "tBR_JTr" | "t2BR_JT" => "tMOVr pc $0",
        "tBX_RET" => "tBX lr",
        "tBX_RET_vararg" | "tTAILJMPr" => "tBX $0",
        "tBLXr_noip" => "tBLXr $*",
        // It calls a `bx` that the printer puts after the function.
        "tBX_CALL" => "tBL 14 _ ?",
        "tBfar" => "tBL 14 _ $0",
        "tTAILJMPd" => "t2B $0",
        "tTAILJMPdND" => "tB $0",
        "tLDMIA_UPD" => "tLDMIA $1*",
        "tPOP_RET" => "tPOP $*",
        "t2LDMIA_RET" => "t2LDMIA_UPD $*",
        "tLEApcrel" | "tLEApcrelJT" => "tADR $*",
        "t2LEApcrel" | "t2LEApcrelJT" => "t2ADR $*",
        "t2MOVi16_ga_pcrel" => "t2MOVi16 $0 $1",
        "t2MOVTi16_ga_pcrel" => "t2MOVTi16 $0 $1 $2",
        "tPICADD" => "tADDhirr $0 $0 pc",
        "t2TBB_JT" => "t2TBB $0 $1",
        "t2TBH_JT" => "t2TBH $0 $1",
        // XRay's sled.
        "PATCHABLE_FUNCTION_ENTER" | "PATCHABLE_FUNCTION_EXIT" | "PATCHABLE_TAIL_CALL" => {
            "Bcc 20 14;HINT 0 14;HINT 0 14;HINT 0 14;HINT 0 14;HINT 0 14;HINT 0 14"
        }
        _ => return None,
    })
}

/// The instruction that the assembler writes where this one cannot reach its address.
pub(super) fn widened(opcode: &str) -> Option<&'static str> {
    Some(match opcode {
        "tB" => "t2B",
        "tBcc" => "t2Bcc",
        "tLDRpci" => "t2LDRpci",
        "tADR" => "t2ADR",
        _ => return None,
    })
}
