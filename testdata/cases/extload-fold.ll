; Exercises: a load that instruction selection folds into a sign-extending load.
; Right answer: raw = -300 (the low bits of the live wide value).

@sink = global i64 0
@cell = global i16 -300

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(ptr %p) noinline uwtable !dbg !4 {
  %v = load i16, ptr %p, !dbg !102
    #dbg_value(i16 %v, !20, !DIExpression(), !102)
  %w = sext i16 %v to i64, !dbg !103
  call void @stop(), !dbg !104
  store volatile i64 %w, ptr @sink, !dbg !105
  ret void, !dbg !106
}

define i32 @main() uwtable {
  call void @f(ptr @cell)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "extload-fold.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20}
!10 = !DIBasicType(name: "short", size: 16, encoding: DW_ATE_signed)
!20 = !DILocalVariable(name: "raw", scope: !4, file: !1, line: 1, type: !10)
!102 = !DILocation(line: 2, scope: !4)
!103 = !DILocation(line: 3, scope: !4)
!104 = !DILocation(line: 4, scope: !4)
!105 = !DILocation(line: 5, scope: !4)
!106 = !DILocation(line: 6, scope: !4)
