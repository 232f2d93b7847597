//! Turns a downloaded catalog into a file of normalised rows.

mod locate;
mod row;
mod split;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};

use skillhost_shared::protocol::catalog::{CatalogSummary, MAX_ROWS, too_many_rows};
use skillhost_shared::{IoContext, Result, frame};

const BUFFER_BYTES: usize = 256 << 10;

/// Reads a catalog from `input` and writes a frame to `output` for each usable row, both from their current
/// positions. After an error, what was written is incomplete.
pub fn normalise(input: File, output: File) -> Result<CatalogSummary> {
    convert(input, output)
}

fn convert(input: impl Read, output: impl Write) -> Result<CatalogSummary> {
    const WRITING: &str = "write the catalog's rows";
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
    let mut summary = CatalogSummary::default();
    split::for_each_row(BufReader::with_capacity(BUFFER_BYTES, input), |json| {
        if summary.rows + summary.skipped == MAX_ROWS {
            return Err(too_many_rows());
        }
        let Some(row) = json.and_then(row::parse) else {
            summary.skipped += 1;
            return Ok(());
        };
        summary.rows += 1;
        frame::encode(&row)
            .and_then(|frame| output.write_all(&frame))
            .doing(WRITING)
    })?;
    if summary.rows == 0 && summary.skipped > 0 {
        return Err(split::invalid(format_args!(
            "none of its {} rows describes a skill",
            summary.skipped
        )));
    }
    output.flush().doing(WRITING)?;
    Ok(summary)
}
