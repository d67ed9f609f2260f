; Exercises: an i1 call result that instruction selection widens.
; Right answer: ok = true.

@sink = global i64 0

define zeroext i1 @probe() noinline {
  store volatile i32 0, ptr @sink
  ret i1 true
}

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(i32 %a) noinline uwtable !dbg !4 {
  %v = call zeroext i1 @probe(), !dbg !102
    #dbg_value(i1 %v, !20, !DIExpression(), !102)
  %w = zext i1 %v to i32, !dbg !103
  call void @stop(), !dbg !104
  store volatile i32 %w, ptr @sink, !dbg !105
  ret void, !dbg !106
}

define i32 @main() uwtable {
  call void @f(i32 1)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "bool-call-result.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20}
!10 = !DIBasicType(name: "_Bool", size: 8, encoding: DW_ATE_boolean)
!20 = !DILocalVariable(name: "ok", scope: !4, file: !1, line: 1, type: !10)
!102 = !DILocation(line: 2, scope: !4)
!103 = !DILocation(line: 3, scope: !4)
!104 = !DILocation(line: 4, scope: !4)
!105 = !DILocation(line: 5, scope: !4)
!106 = !DILocation(line: 6, scope: !4)
