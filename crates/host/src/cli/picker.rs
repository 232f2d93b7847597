//! Choosing among a package's skills on the terminal.

use std::fmt;

use console::{Term, truncate_str};
use inquire::list_option::ListOption;
use inquire::ui::RenderConfig;
use inquire::validator::Validation;
use inquire::{InquireError, MultiSelect};
use skillhost_engine::card::{count, run_together};
use skillhost_shared::{Error, IoContext, Result};

use super::output::look_of;

const MAX_ROWS: usize = 15;
/// The lines of the prompt, the help and a complaint.
const OTHER_LINES: usize = 4;
/// The pointer and the box before each row.
const MARK_COLUMNS: usize = 8;
const HELP: &str = "space marks one, → just those listed, ← none; enter goes on, esc gives up";

struct Row {
    /// The row as shown: escaped, and cut to the terminal's width.
    line: String,
    /// The name in lower case, like `about`, for the filter.
    name: String,
    about: String,
}

impl Row {
    fn new(name: &str, about: &str, columns: usize) -> Self {
        let name = run_together(name);
        let about = run_together(about);
        let line = truncate_str(&format!("{name:24}  {about}"), columns, "…").into_owned();
        Self {
            line,
            name: name.to_lowercase(),
            about: about.to_lowercase(),
        }
    }

    /// How well the row matches what was typed, if at all. Higher is better.
    fn fit(&self, typed: &str) -> Option<i64> {
        let typed = typed.to_lowercase();
        let from_worst = [
            self.about.contains(&typed),
            self.name.contains(&typed),
            self.name == typed,
        ];
        (0..)
            .zip(from_worst)
            .filter_map(|(fit, holds)| holds.then_some(fit))
            .last()
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.line)
    }
}

/// The indexes of the options that the person marks, at least one. Each option is a name and a
/// description.
pub fn pick(options: &[(String, String)]) -> Result<Vec<usize>> {
    let terminal = Term::stderr();
    let columns = look_of(&terminal)
        .columns
        .unwrap_or(80)
        .saturating_sub(MARK_COLUMNS);
    let lines = usize::from(terminal.size().0)
        .saturating_sub(OTHER_LINES)
        .clamp(1, MAX_ROWS);
    let rows = options
        .iter()
        .map(|(name, about)| Row::new(name, about, columns))
        .collect();
    let prompt = format!("{}. Type to filter:", count(options.len(), "skill"));
    // Of those that fit equally, the package's first comes first.
    let score = |typed: &str, row: &Row, _: &str, place| {
        Some(row.fit(typed)? * options.len() as i64 - place as i64)
    };
    let has_marks = |marked: &[ListOption<&Row>]| match marked {
        [] => Ok(Validation::Invalid("Mark at least one, with space.".into())),
        _ => Ok(Validation::Valid),
    };
    let picked = MultiSelect::new(&prompt, rows)
        .with_render_config(RenderConfig::empty())
        .with_page_size(lines)
        .with_help_message(HELP)
        .with_scorer(&score)
        .with_validator(has_marks)
        .with_formatter(&|marked| format!("{} marked", marked.len()))
        .raw_prompt();
    match picked {
        Ok(marked) => Ok(marked.iter().map(|option| option.index).collect()),
        Err(InquireError::OperationCanceled | InquireError::OperationInterrupted) => {
            Err(Error::cancelled())
        }
        Err(cause) => Err(std::io::Error::other(cause)).doing("show the picker"),
    }
}
