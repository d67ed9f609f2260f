; Exercises: a dead unsigned compare as wide as the DWARF stack, top bit set.
; Right answer: above64 = true, above32 = true.

@sink = global i64 0

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(i64 %a, i64 %b) noinline uwtable !dbg !4 {
  %c = icmp ugt i64 %a, %b, !dbg !102
    #dbg_value(i1 %c, !20, !DIExpression(), !102)
  %x = lshr i64 %a, 32, !dbg !103
  %y = trunc i64 %x to i32, !dbg !104
  store volatile i32 %y, ptr @sink, !dbg !105
  %d = icmp ugt i32 %y, 9, !dbg !106
    #dbg_value(i1 %d, !21, !DIExpression(), !106)
  call void @stop(), !dbg !107
  store volatile i32 %y, ptr @sink, !dbg !108
  store volatile i64 %a, ptr @sink, !dbg !109
  store volatile i64 %b, ptr @sink, !dbg !110
  ret void, !dbg !111
}

define i32 @main() uwtable {
  call void @f(i64 -4096, i64 9)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "icmp-unsigned-full-width.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20, !21}
!10 = !DIBasicType(name: "_Bool", size: 8, encoding: DW_ATE_boolean)
!20 = !DILocalVariable(name: "above64", scope: !4, file: !1, line: 1, type: !10)
!21 = !DILocalVariable(name: "above32", scope: !4, file: !1, line: 1, type: !10)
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
