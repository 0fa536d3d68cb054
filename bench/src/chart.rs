//! A bar for each target that is set against a peer, on a logarithmic scale.

use crate::report::{Figure, Row, Table};

const WIDTH: f64 = 900.0;
const LEFT: f64 = 380.0;
const TOP: f64 = 64.0;
const ROW: f64 = 26.0;
const DECADES: i32 = 4;
const DECADE: f64 = 115.0;

pub(crate) fn draw(tables: &[Table]) -> String {
    let rows = tables.iter().flat_map(|table| &table.rows);
    let rows: Vec<&Row> = rows
        .filter(|row| matches!(row.result, Figure::TimesFaster(_)) && row.target.is_some())
        .collect();
    let bottom = TOP + ROW * rows.len() as f64;
    let height = bottom + 32.0;
    let grid: String = (0..=DECADES)
        .map(|power| gridline(10_f64.powi(power), bottom))
        .collect();
    let bars: String = rows
        .iter()
        .zip(0..)
        .map(|(row, place)| bar(row, place))
        .collect();
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="26" font-size="17" font-weight="bold">How many times faster than each peer</text>
<text x="16" y="46" fill="#59636e">Logarithmic scale. A black mark is the target; an orange bar falls short of it.</text>
{grid}{bars}</svg>
"##
    )
}

fn position(ratio: f64) -> f64 {
    (LEFT + DECADE * ratio.log10().clamp(0.0, DECADES.into())).round()
}

fn gridline(ratio: f64, bottom: f64) -> String {
    let (x, y) = (position(ratio), bottom + 18.0);
    format!(
        r##"<path d="M{x} {TOP}V{bottom}" stroke="#d1d9e0"/><text x="{x}" y="{y}" text-anchor="middle" fill="#59636e">{ratio}×</text>
"##
    )
}

fn bar(row: &Row, place: u8) -> String {
    let (top, ratio) = (TOP + ROW * f64::from(place), row.result.value());
    let (end, target) = (position(ratio), position(row.target.unwrap_or(1.0)));
    let colour = if row.is_met() == Some(true) {
        "#2f81c4"
    } else {
        "#e0821f"
    };
    let peer = row.beside.as_ref().map_or("", |(name, _)| name);
    format!(
        r##"<g transform="translate(0 {top})"><text x="{label}" y="17" text-anchor="end">{work} <tspan fill="#59636e">· {peer}</tspan></text><rect x="{LEFT}" y="5" width="{width}" height="16" fill="{colour}"/><path d="M{target} 2V24" stroke="#1f2328" stroke-width="2"/><text x="{after}" y="17">{figure}</text></g>
"##,
        label = LEFT - 10.0,
        work = row.work.replace('`', ""),
        width = end - LEFT,
        after = end.max(target) + 6.0,
        figure = Figure::TimesAsMuch(ratio),
    )
}
