!0 = !DIDerivedType(tag: DW_TAG_typedef, name: "lost", baseType: !7)
