//! The rows that time LLVM, as bars on a logarithmic scale.

use super::{Row, Unit};

const LEFT: f64 = 290.0;
const PER_DECADE: f64 = 150.0;
const PER_ROW: usize = 30;
const TOP: usize = 44;

pub(super) fn draw(rows: &[Row]) -> String {
    let rows: Vec<_> = rows.iter().filter(|row| row.unit == Unit::SecondsAgainstLlvm).collect();
    let bottom = TOP + PER_ROW * rows.len();
    let x = |ratio: f64| LEFT + PER_DECADE * ratio.log10().max(0.0);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='780' height='{}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='{LEFT}' y='24' font-weight='bold'>Times as fast as LLVM 22, on one thread</text>\n",
        bottom + 28
    );
    for tick in [1.0, 10.0, 100.0, 1000.0] {
        let (x, label) = (x(tick), bottom + 18);
        svg += &format!(
            "<path d='M{x} {TOP}V{bottom}' stroke='#ddd'/><text x='{x}' y='{label}' text-anchor='middle' fill='#555'>{tick}</text>\n"
        );
    }
    for (index, row) in rows.iter().enumerate() {
        let (y, ratio, work) = (TOP + PER_ROW * index + 6, row.ratio(), row.work.replace('`', ""));
        let (width, baseline) = (x(ratio) - LEFT, y + 14);
        svg += &format!(
            "<text x='{}' y='{baseline}' text-anchor='end'>{work}</text>\
             <rect x='{LEFT}' y='{y}' width='{width:.0}' height='18' fill='#2b6cb0'/>\
             <text x='{:.0}' y='{baseline}'>{ratio:.1}</text>\n",
            LEFT - 10.0,
            x(ratio) + 6.0
        );
    }
    svg + "</svg>\n"
}
