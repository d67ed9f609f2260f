!0 = distinct !DILexicalBlock(scope: !1, line: 2)
!1 = distinct !DILexicalBlock(scope: !0, line: 3)
