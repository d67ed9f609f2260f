!0 = !DIBasicType(name: "vast", size: 18446744073709551616)
