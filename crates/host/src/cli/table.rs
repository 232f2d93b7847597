//! Tables whose cells may be outside text.

use console::{Style, measure_text_width, truncate_str};
use skillhost_engine::card::{CardStyle, run_together};

const GAP: usize = 2;
/// One long cell must not push every other row's columns out of sight.
const WIDEST_COLUMN: usize = 64;
const NARROWEST_LAST_COLUMN: usize = 20;

/// Each row takes one line. On a terminal the last column is cut to fit.
pub fn table<const N: usize>(
    look: CardStyle,
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let flatten = |cell: String| run_together(&cell);
    let rows: Vec<_> = std::iter::once(headings.map(str::to_owned))
        .chain(rows.into_iter().map(|row| row.map(flatten)))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let cells = rows
            .iter()
            .filter(|_| column + 1 < N)
            .map(|row| measure_text_width(&row[column]));
        cells.max().unwrap_or(0).min(WIDEST_COLUMN)
    });
    let mut text = String::new();
    for (index, row) in rows.iter().enumerate() {
        let mut line = String::new();
        for (cell, width) in row[..N - 1].iter().zip(widths) {
            line += cell;
            line += &" ".repeat(width.saturating_sub(measure_text_width(cell)) + GAP);
        }
        line += &match look.columns {
            Some(columns) => truncate_str(
                &row[N - 1],
                columns
                    .saturating_sub(measure_text_width(&line))
                    .max(NARROWEST_LAST_COLUMN),
                "…",
            ),
            None => row[N - 1].as_str().into(),
        };
        text += &if index == 0 {
            look.paint(Style::new().bold(), line.trim_end())
        } else {
            line.trim_end().to_owned()
        };
        text.push('\n');
    }
    text
}
