//! What a person is shown before deciding. Every string in a card may be outside text.

mod skill;
mod text;
mod words;

use serde::{Deserialize, Serialize};
use skillhost_shared::SkillFile;
use skillhost_shared::protocol::unpack::Finding;

pub use self::skill::{
    GIVEN_DESCRIPTION, description_blocks, file_totals, finding_totals, is_script,
    mentioned_packages, origin_blocks, review_blocks,
};
pub use self::text::{Look, render_sections};
pub use self::words::{clock_until, count, run_together, shell_word};

/// What is being asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Download,
    Read,
    Install,
    Update,
    Sync,
    Rollback,
    Uninstall,
    Run,
    Export,
    Dependencies,
    Link,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Card {
    pub kind: Kind,
    /// The question, such as "Install pdf?".
    pub title: String,
    pub sections: Vec<Section>,
    pub offers_enable: bool,
    pub offers_always: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Section {
    pub heading: Option<String>,
    /// Which of the approval's exhibits holds the files that this section names.
    pub exhibit: Option<usize>,
    pub blocks: Vec<Block>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Block {
    /// A label of ours and its value.
    Fact(String, String),
    /// Something that the person should not miss.
    Warning(String),
    Files(Vec<SkillFile>),
    Findings(Vec<Finding>),
    /// A file's text, in full.
    Code {
        path: String,
        text: String,
    },
    /// A unified diff of one file.
    Diff {
        path: String,
        text: String,
    },
}

impl Block {
    pub fn fact(label: &str, value: impl ToString) -> Self {
        Self::Fact(label.to_owned(), value.to_string())
    }

    /// A fact with several values, unless there are none.
    pub fn list(label: &str, values: impl IntoIterator<Item: ToString>) -> Option<Self> {
        let values: Vec<_> = values.into_iter().map(|value| value.to_string()).collect();
        (!values.is_empty()).then(|| Self::fact(label, values.join(", ")))
    }
}

impl Section {
    pub fn of(blocks: Vec<Block>) -> Self {
        Self {
            blocks,
            ..Self::default()
        }
    }

    pub fn headed(heading: impl ToString, blocks: Vec<Block>) -> Self {
        Self {
            heading: Some(heading.to_string()),
            exhibit: None,
            blocks,
        }
    }
}

impl Card {
    pub fn new(kind: Kind, title: String, sections: Vec<Section>) -> Self {
        Self {
            kind,
            title,
            sections,
            offers_enable: false,
            offers_always: false,
        }
    }
}
