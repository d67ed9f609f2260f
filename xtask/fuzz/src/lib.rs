//! Gives any bytes to a reader and to all that comes after it. An error is fine; a panic is not.

mod mutate;
mod seeds;

pub use mutate::{mutate, mutate_in_place};
pub use seeds::seeds;

use rayon::{ThreadPool, ThreadPoolBuilder};
use std::path::Path;
use std::sync::LazyLock;
use varloc::{Binary, CheckOptions, DagOptions, EmitOptions, FrameOptions, OptOptions, Stop};
use varloc_expr::{Dialect, Expr, Input, InputSource, Integer, Op};
use varloc_passes::Pass;

/// For a module that names no machine.
const TRIPLES: [&str; 6] = [
    "armv7a-linux-gnueabihf",
    "armebv7a-linux-gnueabi",
    "x86_64-linux-gnu",
    "amdgcn-amd-amdhsa",
    "r600",
    "nvptx64-nvidia-cuda",
];

/// A worker has less stack than the main thread.
static WORKER: LazyLock<ThreadPool> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(1).build().expect("a thread starts"));

/// Runs each command that takes IR. The input's length chooses the options.
pub fn ll(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else { return };
    WORKER.install(|| {
        let Ok(unchanged) = varloc::opt(text, &OptOptions::default()) else { return };
        assert!(unchanged.text == text, "IR prints back as it came");
        let mut random = fastrand::Rng::with_seed(data.len() as u64);
        let target = (!text.contains("target triple")).then(|| random.choice(TRIPLES)).flatten();
        let target = target.map(str::to_owned);

        let mut options = OptOptions::default();
        options.passes = (0..6).filter_map(|_| random.choice(Pass::ALL).copied()).collect();
        if let Ok(optimized) = varloc::opt(text, &options) {
            let mut options = CheckOptions::default();
            options.inputs = 1;
            _ = varloc::check(text, &optimized.text, &options).map(|report| report.to_string());
        }
        let mut options = DagOptions::default();
        (options.target, options.draw) = (target.clone(), random.u8(..8) == 0);
        _ = varloc::dag(text, &options);
        let mut options = FrameOptions::default();
        options.target.clone_from(&target);
        _ = varloc::frames_of_ir(text, &options).map(|frames| frames.to_string());
        let mut options = EmitOptions::default();
        (options.target, options.dwarf_version) = (target, Some(random.u16(2..=5)));
        _ = varloc::emit_ir(text, &options);
    });
}

/// Runs each command that takes MIR. An ELF object may follow the text, as its code.
pub fn mir(data: &[u8]) {
    let (text, code) = split_object(data);
    let Ok(text) = str::from_utf8(text) else { return };
    WORKER.install(|| {
        let mut options = EmitOptions::default();
        options.dwarf_version = Some(2 + (data.len() % 4) as u16);
        let code = Some(code).filter(|code| varloc::emit(text, code, &options).is_ok());
        if varloc::live(text, &Default::default()).is_err() {
            return;
        }
        _ = varloc::frames_of_mir(text, &Default::default()).map(|frames| frames.to_string());
        if let Ok(report) = varloc::report(text, code, &Default::default()) {
            _ = (report.to_string(), report.to_html("", |_| None));
            serde_json::to_string(&report).expect("a report serializes");
        }
    });
}

/// Runs each command that takes a binary. Any file that it names is the same one.
pub fn binary(data: &[u8]) {
    WORKER.install(|| {
        let Ok(binary) = Binary::read(data, Path::new("f"), |_| Some(data.to_vec())) else {
            return;
        };
        let line = Stop::Line { file: "sample.c".into(), line: 1 + data.len() as u64 % 16 };
        _ = (binary.why(&line, None), binary.why(&Stop::Address(0x30), Some("sum")));
        if let (Ok(mut report), Ok(other)) = (binary.report(None), binary.report(None)) {
            _ = (report.to_string(), report.to_html("", |_| None));
            report.compare(&other, "other");
            _ = report.to_string();
            serde_json::to_string(&report).expect("a report serializes");
        }
    });
}

/// Reads what stands between the brackets of a `!DIExpression`, and applies the algebra to it.
pub fn expression(data: &[u8]) {
    let Some(expr) = str::from_utf8(data).ok().and_then(|it| it.parse::<Expr>().ok()) else {
        return;
    };
    let mut random = fastrand::Rng::with_seed(data.len() as u64);
    let address_bits = if random.bool() { 32 } else { 64 };
    let widths: Vec<u32> = (0..4).filter_map(|_| random.choice([1, 8, 32, 64, 128])).collect();
    let operands: Vec<_> = widths.iter().map(|&bits| Integer::new(random.u128(..), bits)).collect();
    let input = |&bits| Input { source: InputSource::Frame(-8), bits, addend: 0 };
    let inputs: Vec<_> = widths.iter().map(input).collect();
    let dialect = Dialect::new(address_bits, random.u16(2..=5), random.bool());

    _ = (expr.to_string(), Expr::from_elements(&expr.to_elements()));
    _ = (expr.as_offset(), expr.as_constant(), expr.memory_offset());
    let derived = [
        Some(expr.simplify()),
        Some(expr.indirect()),
        Some(expr.prepend(0, &[Op::PlusUconst(4)])),
        expr.append(&[Op::Deref]),
        expr.substitute(0, &expr, &[0, 1, 2, 3]),
        expr.strip_entry_value(),
        expr.split(32, 32, 32).ok(),
        expr.repair(&widths.iter().copied().map(Some).collect::<Vec<_>>(), address_bits).ok(),
    ];
    for expr in derived.into_iter().flatten().chain([expr]) {
        _ = expr.evaluate(&operands, address_bits, |address, _| Some(address.into()));
        _ = expr.lower(&inputs, Some(widths[0].into()), dialect);
    }
}

fn split_object(data: &[u8]) -> (&[u8], &[u8]) {
    data.split_at(data.windows(4).position(|it| it == b"\x7fELF").unwrap_or(data.len()))
}
