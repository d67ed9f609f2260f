; Exercises: a double live across a call, and its dead negation.
; Right answer: x = 2.5, minus = -2.5.

@sink = global i64 0

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(double %a) noinline uwtable !dbg !4 {
    #dbg_value(double %a, !20, !DIExpression(), !101)
  %n = fneg double %a, !dbg !102
    #dbg_value(double %n, !21, !DIExpression(), !102)
  call void @stop(), !dbg !103
  store volatile double %a, ptr @sink, !dbg !104
  ret void, !dbg !105
}

define i32 @main() uwtable {
  call void @f(double 2.5)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "spill-double.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20, !21}
!10 = !DIBasicType(name: "double", size: 64, encoding: DW_ATE_float)
!20 = !DILocalVariable(name: "x", scope: !4, file: !1, line: 1, type: !10)
!21 = !DILocalVariable(name: "minus", scope: !4, file: !1, line: 1, type: !10)
!101 = !DILocation(line: 1, scope: !4)
!102 = !DILocation(line: 2, scope: !4)
!103 = !DILocation(line: 3, scope: !4)
!104 = !DILocation(line: 4, scope: !4)
!105 = !DILocation(line: 5, scope: !4)
