; Exercises: a salvaged trunc or sext through i1 and i5, which become one-byte base types.
; Right answer: low_bit = 0, mask = -1, field = -10.

@sink = global i64 0

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(i32 %a, i32 %b) noinline uwtable !dbg !4 {
  %t = trunc i32 %a to i1, !dbg !102
  %z = zext i1 %t to i32, !dbg !103
    #dbg_value(i32 %z, !20, !DIExpression(), !103)
  %c = icmp eq i32 %b, 3, !dbg !104
  %m = sext i1 %c to i32, !dbg !105
    #dbg_value(i32 %m, !21, !DIExpression(), !105)
  %n = trunc i32 %a to i5, !dbg !106
  %o = sext i5 %n to i32, !dbg !107
    #dbg_value(i32 %o, !22, !DIExpression(), !107)
  call void @stop(), !dbg !108
  store volatile i32 %a, ptr @sink, !dbg !109
  store volatile i32 %b, ptr @sink, !dbg !110
  ret void, !dbg !111
}

define i32 @main() uwtable {
  call void @f(i32 118, i32 3)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "convert-odd-width.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20, !21, !22}
!10 = !DIBasicType(name: "unsigned int", size: 32, encoding: DW_ATE_unsigned)
!11 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!20 = !DILocalVariable(name: "low_bit", scope: !4, file: !1, line: 1, type: !10)
!21 = !DILocalVariable(name: "mask", scope: !4, file: !1, line: 1, type: !11)
!22 = !DILocalVariable(name: "field", scope: !4, file: !1, line: 1, type: !11)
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
