; Exercises: a dead i128 built from two live i64 halves.
; Right answer: joined = 18446744073709551621.

@sink = global i64 0

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(i64 %a, i64 %b) noinline uwtable !dbg !4 {
  %x = zext i64 %a to i128, !dbg !102
  %y = zext i64 %b to i128, !dbg !103
  %h = shl i128 %y, 64, !dbg !104
  %w = or i128 %h, %x, !dbg !105
    #dbg_value(i128 %w, !20, !DIExpression(), !105)
  call void @stop(), !dbg !106
  store volatile i64 %a, ptr @sink, !dbg !107
  store volatile i64 %b, ptr @sink, !dbg !108
  ret void, !dbg !109
}

define i32 @main() uwtable {
  call void @f(i64 5, i64 1)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "i128-salvage.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20}
!10 = !DIBasicType(name: "unsigned __int128", size: 128, encoding: DW_ATE_unsigned)
!20 = !DILocalVariable(name: "joined", scope: !4, file: !1, line: 1, type: !10)
!102 = !DILocation(line: 2, scope: !4)
!103 = !DILocation(line: 3, scope: !4)
!104 = !DILocation(line: 4, scope: !4)
!105 = !DILocation(line: 5, scope: !4)
!106 = !DILocation(line: 6, scope: !4)
!107 = !DILocation(line: 7, scope: !4)
!108 = !DILocation(line: 8, scope: !4)
!109 = !DILocation(line: 9, scope: !4)
