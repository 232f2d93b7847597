//! What differs between two versions of a skill.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;
use skillhost_shared::{EntryPath, Result, SkillFile};
use skillhost_sources::package::{Finding, Severity, SkillReport};

use crate::card::{Block, is_script};

/// Past this, a diff is still right, but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_secs(2);
/// A card has to stay readable, and to fit in one message.
const LONGEST_FILE_BYTES: u64 = 1 << 20;
const ALL_DIFFS_BYTES: usize = 2 << 20;

/// One version: its report, and a way to read its files.
pub struct Side<'a> {
    pub(crate) report: &'a SkillReport,
    pub(crate) read: &'a dyn Fn(&EntryPath) -> Result<Vec<u8>>,
}

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Comparison {
    pub(crate) changes: Vec<FileChange>,
    /// Scripts that the old version did not have, or did not have as scripts.
    pub new_scripts: Vec<EntryPath>,
    pub(crate) new_findings: Vec<Finding>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FileChange {
    pub(crate) path: EntryPath,
    /// `added`, `removed`, `changed` or `mode_changed`.
    pub change: &'static str,
    /// A unified diff. A file that is binary, very long or unreadable has none.
    pub diff: Option<String>,
}

impl Comparison {
    pub fn of(old: &Side<'_>, new: &Side<'_>) -> Self {
        let mut pairs: BTreeMap<&EntryPath, [Option<&SkillFile>; 2]> = BTreeMap::new();
        for (index, side) in [old, new].into_iter().enumerate() {
            side.report
                .files
                .iter()
                .for_each(|file| pairs.entry(&file.path).or_default()[index] = Some(file));
        }
        let (deadline, mut room) = (Instant::now() + DIFF_TIME, ALL_DIFFS_BYTES);
        let (mut changes, mut new_scripts) = (Vec::new(), Vec::new());
        for (path, [before, after]) in pairs
            .into_iter()
            .filter(|(_, [before, after])| before != after)
        {
            if after.is_some_and(is_script) && !before.is_some_and(is_script) {
                new_scripts.push(path.clone());
            }
            let change = match (before, after) {
                (None, _) => "added",
                (_, None) => "removed",
                (Some(before), Some(after)) if before.sha256 == after.sha256 => "mode_changed",
                _ => "changed",
            };
            let diff = text_of(old, before)
                .zip(text_of(new, after))
                .map(|(before, after)| {
                    similar::TextDiff::configure()
                        .deadline(deadline)
                        .diff_lines(&before, &after)
                        .unified_diff()
                        .to_string()
                });
            let diff = diff
                .filter(|diff| !diff.is_empty() && diff.len() <= room)
                .inspect(|diff| room -= diff.len());
            changes.push(FileChange {
                path: path.clone(),
                change,
                diff,
            });
        }
        let new_findings = new
            .report
            .new_findings(&old.report.findings)
            .cloned()
            .collect();
        Self {
            changes,
            new_scripts,
            new_findings,
        }
    }

    pub(crate) fn new_high_finding(&self) -> Option<&Finding> {
        self.new_findings
            .iter()
            .find(|finding| finding.severity == Severity::High)
    }

    /// New findings and scripts first, then each diff.
    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        if !self.new_findings.is_empty() {
            blocks.extend([
                Block::Warning("These findings are new in this version.".into()),
                Block::Findings(self.new_findings.clone()),
            ]);
        }
        blocks.extend(Block::list("New scripts", &self.new_scripts));
        for (label, change) in [
            ("Added", "added"),
            ("Removed", "removed"),
            ("Changed", "changed"),
            ("Mode changed", "mode_changed"),
        ] {
            blocks.extend(Block::list(
                label,
                self.changes
                    .iter()
                    .filter(|file| file.change == change)
                    .map(|file| &file.path),
            ));
        }
        let undiffed = self
            .changes
            .iter()
            .filter(|file| file.diff.is_none() && matches!(file.change, "added" | "changed"));
        blocks.extend(Block::list("No diff of", undiffed.map(|file| &file.path)));
        blocks.extend(self.changes.iter().filter_map(|file| {
            Some(Block::Diff {
                path: file.path.to_string(),
                text: file.diff.clone()?,
            })
        }));
        blocks
    }
}

/// A file that one side does not have is empty there. Bytes that are not UTF-8 cannot hide the text around them.
fn text_of(side: &Side<'_>, file: Option<&SkillFile>) -> Option<String> {
    let Some(file) = file else {
        return Some(String::new());
    };
    let content = (file.size <= LONGEST_FILE_BYTES).then(|| (side.read)(&file.path).ok())??;
    (is_script(file) && !content.starts_with(b"\x7fELF") || !content.contains(&0))
        .then(|| String::from_utf8_lossy(&content).into_owned())
}
