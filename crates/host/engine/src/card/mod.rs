//! What a person is shown before deciding. Every string in a card may be outside text.

mod size;
mod skill;
mod text;
mod words;

use serde::{Deserialize, Serialize};
use skillhost_shared::SkillFile;
use skillhost_shared::protocol::unpack::Finding;

pub(crate) use self::size::{LONGEST_CARD_BYTES, shown_bytes};
pub use self::skill::{
    GIVEN_DESCRIPTION, description_blocks, file_totals, finding_totals, is_script,
    mentioned_packages, origin_blocks, review_blocks,
};
pub use self::text::{CardStyle, render_sections};
pub use self::words::{clock_until, count, run_together, shell_word};

/// What is being asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CardKind {
    /// Downloading from a URL.
    Download,
    /// Reading the pages at one host name.
    Read,
    /// Installing skills.
    Install,
    /// Updating skills.
    Update,
    /// Installing the skills of a lock file.
    Sync,
    /// Going back to a previous version.
    Rollback,
    /// Removing skills.
    Uninstall,
    /// Running a script.
    Run,
    /// Copying a run's files to a folder of the user's.
    Export,
    /// Installing a skill's packages.
    Dependencies,
    /// Keeping copies in an agent's folder.
    Link,
    /// Opening a workspace, adding to one or resuming one.
    Workspace,
    /// Writing a workspace's files to the user's.
    Save,
    /// Restoring what a save replaced.
    Undo,
    /// Deleting an ended workspace.
    RemoveWorkspace,
}

/// A question, with all that a person needs to answer it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Card {
    /// What is being asked for.
    pub kind: CardKind,
    /// The question, such as "Install pdf?".
    pub title: String,
    /// The card's content, in order.
    pub sections: Vec<Section>,
    /// Whether the answer may also enable the skills.
    pub offers_enable: bool,
    /// Whether the answer may be "always allow".
    pub offers_always: bool,
}

/// A part of a card, often about one skill.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Section {
    /// The section's title, if any.
    pub heading: Option<String>,
    /// Which of the approval's attachments holds the files that this section names.
    pub attachment: Option<usize>,
    /// The section's content, in order.
    pub blocks: Vec<Block>,
}

/// One item of a section.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Block {
    /// A label of ours and its value.
    Fact(String, String),
    /// Something that the person should not miss.
    Warning(String),
    /// A skill's files.
    Files(Vec<SkillFile>),
    /// What the review found.
    Findings(Vec<Finding>),
    /// A file's text, in full.
    Code {
        /// The file's path.
        path: String,
        /// The file's content.
        text: String,
    },
    /// A unified diff of one file.
    Diff {
        /// The file's path.
        path: String,
        /// The diff.
        text: String,
    },
}

impl Block {
    /// A block with a label and a value.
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
    /// A section without a heading.
    pub fn of(blocks: Vec<Block>) -> Self {
        Self {
            blocks,
            ..Self::default()
        }
    }

    /// A section under `heading`.
    pub fn headed(heading: impl ToString, blocks: Vec<Block>) -> Self {
        Self {
            heading: Some(heading.to_string()),
            attachment: None,
            blocks,
        }
    }
}

impl CardKind {
    /// What "always allow" would cover, as the end of a sentence that begins with those words.
    pub fn always_covers(self) -> &'static str {
        match self {
            Self::Workspace => {
                "workspaces with these skill versions, this folder and these packages; a save still asks"
            }
            _ => {
                "this script with any arguments, not only these, and no other or changed inputs, until the skill changes"
            }
        }
    }
}

impl Card {
    /// A card that offers only yes and no.
    pub fn new(kind: CardKind, title: String, sections: Vec<Section>) -> Self {
        Self {
            kind,
            title,
            sections,
            offers_enable: false,
            offers_always: false,
        }
    }
}
