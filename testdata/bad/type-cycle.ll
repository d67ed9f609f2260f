!0 = !DIDerivedType(tag: DW_TAG_typedef, name: "ping", baseType: !1)
!1 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !0)
