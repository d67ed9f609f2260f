target triple = "armv7a-unknown-linux-gnueabihf"

define void @f(i32 %a) !dbg !3 {
    #dbg_value(i32 %a, !5, !DIExpression(DW_OP_LLVM_fragment, 16, 32), !6)
    #dbg_value(i32 %a, !5, !DIExpression(DW_OP_plus, DW_OP_stack_value), !6)
    #dbg_value(i32 %a, !4, !DIExpression(), !6)
  ret void, !dbg !6
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: ".")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!5 = !DILocalVariable(name: "count", scope: !3, file: !1, line: 2, type: !4)
!6 = !DILocation(line: 2, scope: !3)
