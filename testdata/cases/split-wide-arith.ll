; Exercises: dead i64 arithmetic whose operands are split into two registers.
; Right answer: next = 12884901888, shifted = 50331647, mixed = 34359738366, low = 255.

@sink = global i64 0

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(i64 %a, i64 %b) noinline uwtable !dbg !4 {
  %s = add i64 %a, 1, !dbg !102
    #dbg_value(i64 %s, !20, !DIExpression(), !102)
  %t = lshr i64 %a, 8, !dbg !103
    #dbg_value(i64 %t, !21, !DIExpression(), !103)
  %x = xor i64 %a, %b, !dbg !104
    #dbg_value(i64 %x, !22, !DIExpression(), !104)
  %y = and i64 %a, 255, !dbg !105
    #dbg_value(i64 %y, !23, !DIExpression(), !105)
  call void @stop(), !dbg !106
  store volatile i64 %a, ptr @sink, !dbg !107
  store volatile i64 %b, ptr @sink, !dbg !108
  ret void, !dbg !109
}

define i32 @main() uwtable {
  call void @f(i64 12884901887, i64 21474836481)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "split-wide-arith.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20, !21, !22, !23}
!10 = !DIBasicType(name: "unsigned long long", size: 64, encoding: DW_ATE_unsigned)
!20 = !DILocalVariable(name: "next", scope: !4, file: !1, line: 1, type: !10)
!21 = !DILocalVariable(name: "shifted", scope: !4, file: !1, line: 1, type: !10)
!22 = !DILocalVariable(name: "mixed", scope: !4, file: !1, line: 1, type: !10)
!23 = !DILocalVariable(name: "low", scope: !4, file: !1, line: 1, type: !10)
!102 = !DILocation(line: 2, scope: !4)
!103 = !DILocation(line: 3, scope: !4)
!104 = !DILocation(line: 4, scope: !4)
!105 = !DILocation(line: 5, scope: !4)
!106 = !DILocation(line: 6, scope: !4)
!107 = !DILocation(line: 7, scope: !4)
!108 = !DILocation(line: 8, scope: !4)
!109 = !DILocation(line: 9, scope: !4)
