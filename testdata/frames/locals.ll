; No triple: `--target` gives one.
%pair = type { i32, i64 }

@counter = internal global i32 0, !dbg !6

define void @fixed(ptr byval(%pair) align 8 %copy) !dbg !10 {
  %flag = alloca i8
  %line = alloca [3 x i32], align 64
  %unused = alloca i32
  %both = alloca %pair
  %second = getelementptr %pair, ptr %both, i32 0, i32 1
    #dbg_declare(ptr %copy, !11, !DIExpression(), !15)
    #dbg_declare(ptr %flag, !12, !DIExpression(), !15)
    #dbg_declare(ptr %line, !13, !DIExpression(), !15)
    #dbg_declare(ptr %second, !14, !DIExpression(), !15)
  call void @use(ptr %line)
  ret void
}

; The store of `behind` was removed, so its memory is not its value.
define void @assigned() !dbg !20 {
  %kept = alloca i32, !DIAssignID !24
    #dbg_assign(i1 poison, !21, !DIExpression(), !24, ptr %kept, !DIExpression(), !23)
  %behind = alloca i32, !DIAssignID !25
    #dbg_assign(i1 poison, !22, !DIExpression(), !25, ptr %behind, !DIExpression(), !23)
  store i32 1, ptr %kept, !DIAssignID !26
    #dbg_assign(i32 1, !21, !DIExpression(), !26, ptr %kept, !DIExpression(), !23)
    #dbg_assign(i32 2, !22, !DIExpression(), !27, ptr %behind, !DIExpression(), !23)
  ret void
}

declare void @use(ptr)

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!4}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug, globals: !{!6})
!1 = !DIFile(filename: "locals.c", directory: "/")
!2 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!3 = !DISubroutineType(types: !{null})
!4 = !{i32 2, !"Debug Info Version", i32 3}
!5 = distinct !DIGlobalVariable(name: "counter", scope: !0, file: !1, line: 1, type: !2, isLocal: true, isDefinition: true)
!6 = !DIGlobalVariableExpression(var: !5, expr: !DIExpression())
!7 = !DIBasicType(name: "char", size: 8, encoding: DW_ATE_signed_char)
!10 = distinct !DISubprogram(name: "fixed", file: !1, line: 2, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!11 = !DILocalVariable(name: "copy", arg: 1, scope: !10, file: !1, line: 2, type: !2)
!12 = !DILocalVariable(name: "flag", scope: !10, file: !1, line: 3, type: !7)
!13 = !DILocalVariable(name: "line", scope: !16, file: !1, line: 4, type: !2)
!14 = !DILocalVariable(name: "second", scope: !10, file: !1, line: 5, type: !2)
!15 = !DILocation(line: 2, scope: !10)
!16 = distinct !DILexicalBlock(scope: !10, file: !1, line: 4)
!20 = distinct !DISubprogram(name: "assigned", file: !1, line: 7, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!21 = !DILocalVariable(name: "kept", scope: !20, file: !1, line: 8, type: !2)
!22 = !DILocalVariable(name: "behind", scope: !20, file: !1, line: 9, type: !2)
!23 = !DILocation(line: 7, scope: !20)
!24 = distinct !DIAssignID()
!25 = distinct !DIAssignID()
!26 = distinct !DIAssignID()
!27 = distinct !DIAssignID()
