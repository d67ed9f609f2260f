; `cases/demanded-bits-sext.ll` after a pass that turns `sext` into `zext` and forgets the variable.

@sink = global i64 0

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(i32 %a, i32 %b) noinline uwtable !dbg !4 {
  %w = zext i32 %a to i64, !dbg !102
    #dbg_value(i64 %w, !20, !DIExpression(), !102)
  %m = and i64 %w, 65535, !dbg !103
  store volatile i64 %m, ptr @sink, !dbg !104
  call void @stop(), !dbg !105
  %n = and i64 %w, 255, !dbg !106
  store volatile i64 %n, ptr @sink, !dbg !107
  store volatile i32 %a, ptr @sink, !dbg !108
  store volatile i32 %b, ptr @sink, !dbg !109
  ret void, !dbg !110
}

define i32 @main() uwtable {
  call void @f(i32 -2, i32 0)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "demanded-bits-sext.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20}
!10 = !DIBasicType(name: "long long", size: 64, encoding: DW_ATE_signed)
!20 = !DILocalVariable(name: "wide", scope: !4, file: !1, line: 1, type: !10)
!102 = !DILocation(line: 2, scope: !4)
!103 = !DILocation(line: 3, scope: !4)
!104 = !DILocation(line: 4, scope: !4)
!105 = !DILocation(line: 5, scope: !4)
!106 = !DILocation(line: 6, scope: !4)
!107 = !DILocation(line: 7, scope: !4)
!108 = !DILocation(line: 8, scope: !4)
!109 = !DILocation(line: 9, scope: !4)
!110 = !DILocation(line: 10, scope: !4)
