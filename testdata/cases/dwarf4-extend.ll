; Exercises: a salvaged trunc then sext in DWARF 4, which has no DW_OP_convert.
; Right answer: widened = 7, low_byte = 52.

@sink = global i64 0

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(i32 %a, i32 %b) noinline uwtable !dbg !4 {
  %s = add i32 %a, 10, !dbg !102
  %w = sext i32 %s to i64, !dbg !103
    #dbg_value(i64 %w, !20, !DIExpression(), !103)
  %t = trunc i32 %b to i8, !dbg !104
  %x = sext i8 %t to i32, !dbg !105
    #dbg_value(i32 %x, !21, !DIExpression(), !105)
  call void @stop(), !dbg !106
  store volatile i32 %a, ptr @sink, !dbg !107
  store volatile i32 %b, ptr @sink, !dbg !108
  ret void, !dbg !109
}

define i32 @main() uwtable {
  call void @f(i32 -3, i32 4660)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "dwarf4-extend.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 4}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20, !21}
!10 = !DIBasicType(name: "long long", size: 64, encoding: DW_ATE_signed)
!11 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!20 = !DILocalVariable(name: "widened", scope: !4, file: !1, line: 1, type: !10)
!21 = !DILocalVariable(name: "low_byte", scope: !4, file: !1, line: 1, type: !11)
!102 = !DILocation(line: 2, scope: !4)
!103 = !DILocation(line: 3, scope: !4)
!104 = !DILocation(line: 4, scope: !4)
!105 = !DILocation(line: 5, scope: !4)
!106 = !DILocation(line: 6, scope: !4)
!107 = !DILocation(line: 7, scope: !4)
!108 = !DILocation(line: 8, scope: !4)
!109 = !DILocation(line: 9, scope: !4)
