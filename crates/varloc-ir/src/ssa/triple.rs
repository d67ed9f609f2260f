//! The data layouts that LLVM 22 gives a module that names only its triple.

const ARM: &str = "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64";
const ARM_BIG: &str = "E-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64";
const X86: &str =
    "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i128:128-f64:32:64-f80:32-n8:16:32-S128";

/// By the first part of the triple.
const OTHERS: [(&str, &str); 9] = [
    ("x86_64", "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"),
    (
        "aarch64",
        "e-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32",
    ),
    (
        "r600",
        "e-m:e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-\
         v1024:1024-v2048:2048-n32:64-S32-A5-G1",
    ),
    (
        "amdgcn",
        "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-\
         p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-\
         v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9",
    ),
    ("nvptx", "e-p:32:32-p6:32:32-p7:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"),
    ("nvptx64", "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"),
    ("riscv32", "e-m:e-p:32:32-i64:64-n32-S128"),
    ("riscv64", "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"),
    ("wasm32", "e-m:e-p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-n32:64-S128-ni:1:10:20"),
];

/// The architectures that [`standard_layout`] knows.
pub fn standard_architectures() -> impl Iterator<Item = &'static str> {
    ["arm", "armeb", "thumb", "thumbeb", "i686"].into_iter().chain(OTHERS.map(|(name, _)| name))
}

/// The `target datalayout` of a triple's architecture, as it is with ELF.
pub fn standard_layout(triple: &str) -> Option<&'static str> {
    let name = triple.split('-').next()?;
    match name.split('v').next()? {
        "arm" | "thumb" | "armeb" | "thumbeb" if name.contains("eb") => Some(ARM_BIG),
        "arm" | "thumb" => Some(ARM),
        "i386" | "i486" | "i586" | "i686" => Some(X86),
        _ => OTHERS.iter().find(|(each, _)| *each == name).map(|&(_, layout)| layout),
    }
}
