@global = global [4 x i32] [i32 1, i32 2, i32 3, i32 4]

declare void @stop()
declare void @see(ptr)
declare i32 @strlen(ptr)

define i32 @f(i32 %a, i8 %b, ptr %p) !dbg !4 {
entry:
BODY
}

define i32 @twice(i32 %n) {
  %sum = add i32 %n, %n
  br label %end
end:
  ret i32 %sum
}

!llvm.dbg.cu = !{!0}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: ".")
!4 = distinct !DISubprogram(name: "f", file: !1, line: 1, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!6 = distinct !DILexicalBlock(scope: !4, file: !1, line: 3)
!10 = !DILocalVariable(name: "x", scope: !4, line: 1, type: !5)
!11 = !DILocalVariable(name: "y", scope: !4, line: 1, type: !5)
!12 = !DILocalVariable(name: "inner", scope: !6, line: 3, type: !5)
!20 = !DILocation(line: 2, scope: !4)
!21 = !DILocation(line: 4, scope: !6)
!30 = distinct !DIAssignID()
