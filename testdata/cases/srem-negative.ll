; Exercises: a dead srem with a negative dividend (DW_OP_mod is unsigned).
; Right answer: rem32 = -2, rem64 = -2.

@sink = global i64 0

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(i32 %a, i64 %b) noinline uwtable !dbg !4 {
  %q = srem i32 %a, 7, !dbg !102
    #dbg_value(i32 %q, !20, !DIExpression(), !102)
  %r = srem i64 %b, 7, !dbg !103
    #dbg_value(i64 %r, !21, !DIExpression(), !103)
  call void @stop(), !dbg !104
  store volatile i32 %a, ptr @sink, !dbg !105
  store volatile i64 %b, ptr @sink, !dbg !106
  ret void, !dbg !107
}

define i32 @main() uwtable {
  call void @f(i32 -100, i64 -100)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "srem-negative.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20, !21}
!10 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!11 = !DIBasicType(name: "long long", size: 64, encoding: DW_ATE_signed)
!20 = !DILocalVariable(name: "rem32", scope: !4, file: !1, line: 1, type: !10)
!21 = !DILocalVariable(name: "rem64", scope: !4, file: !1, line: 1, type: !11)
!102 = !DILocation(line: 2, scope: !4)
!103 = !DILocation(line: 3, scope: !4)
!104 = !DILocation(line: 4, scope: !4)
!105 = !DILocation(line: 5, scope: !4)
!106 = !DILocation(line: 6, scope: !4)
!107 = !DILocation(line: 7, scope: !4)
