; Exercises: a variable behind a pointer that is spilled (x86-64 only).
; Right answer: pointee = 41.

@sink = global i64 0
@cell = global i64 41

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(ptr %p) noinline uwtable !dbg !4 {
    #dbg_value(ptr %p, !20, !DIExpression(DW_OP_deref), !101)
  call void asm sideeffect "", "~{rax},~{rbx},~{rcx},~{rdx},~{rsi},~{rdi},~{rbp},~{r8},~{r9},~{r10},~{r11},~{r12},~{r13},~{r14},~{r15}"(), !dbg !102
  call void @stop(), !dbg !103
  call void asm sideeffect "", "~{rax},~{rbx},~{rcx},~{rdx},~{rsi},~{rdi},~{rbp},~{r8},~{r9},~{r10},~{r11},~{r12},~{r13},~{r14},~{r15}"(), !dbg !104
  store volatile ptr %p, ptr @sink, !dbg !105
  ret void, !dbg !106
}

define i32 @main() uwtable {
  call void @f(ptr @cell)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "spill-indirect.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20}
!10 = !DIBasicType(name: "long long", size: 64, encoding: DW_ATE_signed)
!20 = !DILocalVariable(name: "pointee", scope: !4, file: !1, line: 1, type: !10)
!101 = !DILocation(line: 1, scope: !4)
!102 = !DILocation(line: 2, scope: !4)
!103 = !DILocation(line: 3, scope: !4)
!104 = !DILocation(line: 4, scope: !4)
!105 = !DILocation(line: 5, scope: !4)
!106 = !DILocation(line: 6, scope: !4)
