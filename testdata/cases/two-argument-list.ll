; Exercises: a dead sum of two arguments, next to a dead sum of two loaded values.
; Right answer: of_args = 42, of_loads = 12.

@sink = global i64 0
@cell = global i32 6

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(i32 %a, i32 %b) noinline uwtable !dbg !4 {
  %s = add i32 %a, %b, !dbg !102
    #dbg_value(i32 %s, !20, !DIExpression(), !102)
  %x = load volatile i32, ptr @cell, !dbg !103
  %y = load volatile i32, ptr @cell, !dbg !104
  %t = add i32 %x, %y, !dbg !105
    #dbg_value(i32 %t, !21, !DIExpression(), !105)
  call void @stop(), !dbg !106
  store volatile i32 %x, ptr @sink, !dbg !107
  store volatile i32 %y, ptr @sink, !dbg !108
  store volatile i32 %a, ptr @sink, !dbg !109
  store volatile i32 %b, ptr @sink, !dbg !110
  ret void, !dbg !111
}

define i32 @main() uwtable {
  call void @f(i32 30, i32 12)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "two-argument-list.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20, !21}
!10 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!20 = !DILocalVariable(name: "of_args", scope: !4, file: !1, line: 1, type: !10)
!21 = !DILocalVariable(name: "of_loads", scope: !4, file: !1, line: 1, type: !10)
!102 = !DILocation(line: 2, scope: !4)
!103 = !DILocation(line: 3, scope: !4)
!104 = !DILocation(line: 4, scope: !4)
!105 = !DILocation(line: 5, scope: !4)
!106 = !DILocation(line: 6, scope: !4)
!107 = !DILocation(line: 7, scope: !4)
!108 = !DILocation(line: 8, scope: !4)
!109 = !DILocation(line: 9, scope: !4)
!110 = !DILocation(line: 10, scope: !4)
!111 = !DILocation(line: 11, scope: !4)
