//! What an operation has to say in an interface's own terms. The engine knows no flag and no tool by name.

use std::path::Path;

use skillhost_model::ids::{ArtifactId, RunId, SkillId, WorkspaceId};
use skillhost_sandbox::Advice;
use skillhost_shared::{EntryPath, SkillName, SkillRoot};
use skillhost_sources::source::Origin;

use crate::cache::state::CatalogChoice;
use crate::caller::Caller;
use crate::workspaces::Notice;

/// The names that the interfaces give to their flags and tools.
pub trait Wording: Sync {
    /// The text of `hint` for `caller`.
    fn hint(&self, hint: Hint<'_>, caller: Caller) -> String;

    /// The arguments that start this program as a background refresh of `which` catalogs. `configured` says that
    /// there is a config file.
    fn refresh_arguments(&self, which: CatalogChoice, configured: bool) -> Vec<String>;
}

/// A situation whose message or next step names a flag or a tool.
#[derive(Debug, Clone, Copy)]
pub enum Hint<'a> {
    /// Somebody started a background refresh by hand.
    BackgroundRefreshRefused,
    /// A model gave a bare name as a source.
    SearchFirst,
    /// This skill's source cannot go into the lock file.
    CannotBeSynced(&'a SkillName),
    /// An installed file that was read is not the approved one.
    FileModified,
    /// The task has ended, or is older than the skill.
    BeginNewTask,
    /// No installed skill has that name.
    ListSkills,
    /// A check found skills or packages that have changed.
    SkillsModified,
    /// No package was named or declared. This is added to the end of another hint.
    NamePackages,
    /// A page that was to be read is not text.
    DownloadInstead,
    /// The project has skills that its lock file lacks.
    SyncAndPrune,
    /// The project lacks some of its lock file's skills.
    Sync,
    /// A source no longer holds what the lock file records.
    LockedDigestDiffers,
    /// This installed skill is not in the lock file.
    NotInLockFile(&'a SkillName),
    /// A source no longer holds what npm's lock file records.
    ImportedHashDiffers,
    /// An entry of the lock file has no source that can be used.
    LockEntryUnusable,
    /// A source differs from the lock file in its line ends.
    LineEndsDiffer,
    /// An agent would load something other than what was approved.
    CopiesDiffer,
    /// An agent's folder has a skill that the lock file lacks.
    CopyNotInLockFile,
    /// This project is not where it was last seen.
    ProjectMissing(&'a Path),
    /// The project has no lock file.
    CreateLockFile,
    /// A name or a description was given, but this many skills are chosen.
    GivenForSeveral(usize),
    /// Only one skill may be chosen.
    ChooseOne,
    /// This staged package has several skills, and none was chosen.
    ChooseSkill(&'a ArtifactId),
    /// A description was given for a skill that has its own.
    DescriptionUnused,
    /// A skill to replace was named, but the name is free.
    NothingToReplace,
    /// The skill is already installed with these files and another description.
    ReplaceDescription,
    /// This installed skill has the name.
    NameTaken(&'a SkillId),
    /// The skill in this folder has the name of another in its package.
    NameTakenInPackage(&'a SkillRoot),
    /// No task was named to end.
    TaskMissing,
    /// The default task cannot be ended.
    NameTask,
    /// A file was asked for, but not of which skill.
    ChooseFileOwner,
    /// There is no home directory to link into.
    NoHome,
    /// There is no version to roll back to.
    NoPreviousVersion,
    /// The version to roll back to was edited.
    PreviousVersionModified,
    /// The execution switch is off.
    ExecDisabled,
    /// The skill's source no longer has it.
    SkillLeftSource,
    /// The installed copy in this folder was edited.
    SaveEdits(&'a Path),
    /// A new version has a new high finding, and nobody reads its card.
    NewFinding,
    /// A new skill's name looks like another's.
    LookalikeName,
    /// A skill's script is too long for its card.
    ReadWholeScript(&'a SkillName, &'a EntryPath),
    /// This skill is pinned to this source, so it is not updated.
    Pinned(&'a SkillName, &'a Origin),
    /// A skill's URL had a query, which was not kept.
    QueryNotKept,
    /// The description on a card is not the skill's own.
    DescriptionGiven,
    /// A file that was copied into a sandbox is not the approved one.
    ScriptModified,
    /// This skill's packages are for another version of Python.
    PythonChanged(&'a SkillName),
    /// No workspace has that id.
    ListWorkspaces,
    /// This workspace has ended, and its unsaved files are kept.
    ResumeWorkspace(&'a WorkspaceId),
    /// This workspace has something to say.
    Workspace(&'a WorkspaceId, &'a Notice),
    /// A model reads this skill's instructions, which assume an agent with a shell.
    SkillFolder(&'a SkillName),
    /// The middle of this run's output is only in the history.
    OutputCut(&'a RunId),
    /// A run failed for want of something.
    RunFailed {
        /// What the run lacked.
        advice: &'a Advice,
        /// The skill that ran.
        skill: &'a SkillName,
        /// Where the script found its inputs.
        inputs: &'a [String],
    },
}
