; Exercises: dead instructions that read the sign of a 32-bit value, which fills the stack only on some machines.
; Right answer: less = true, negative = true, above = true, halved = -50.

@sink = global i32 0

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(i32 %a, i32 %b) noinline uwtable !dbg !4 {
  %less = icmp slt i32 %a, %b, !dbg !102
    #dbg_value(i1 %less, !20, !DIExpression(), !102)
  %negative = icmp slt i32 %a, 5, !dbg !102
    #dbg_value(i1 %negative, !21, !DIExpression(), !102)
  %above = icmp ugt i32 %a, %b, !dbg !102
    #dbg_value(i1 %above, !22, !DIExpression(), !102)
  %halved = ashr i32 %a, 1, !dbg !102
    #dbg_value(i32 %halved, !23, !DIExpression(), !102)
  call void @stop(), !dbg !103
  store volatile i32 %a, ptr @sink, !dbg !104
  store volatile i32 %b, ptr @sink, !dbg !104
  ret void, !dbg !104
}

define i32 @main() uwtable {
  call void @f(i32 -100, i32 9)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "icmp-signed.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20, !21, !22, !23}
!10 = !DIBasicType(name: "_Bool", size: 8, encoding: DW_ATE_boolean)
!11 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!20 = !DILocalVariable(name: "less", scope: !4, file: !1, line: 1, type: !10)
!21 = !DILocalVariable(name: "negative", scope: !4, file: !1, line: 1, type: !10)
!22 = !DILocalVariable(name: "above", scope: !4, file: !1, line: 1, type: !10)
!23 = !DILocalVariable(name: "halved", scope: !4, file: !1, line: 1, type: !11)
!102 = !DILocation(line: 2, scope: !4)
!103 = !DILocation(line: 3, scope: !4)
!104 = !DILocation(line: 4, scope: !4)
