//! The messages of the unpack worker, which does one job and ends.
//!
//! A package job is [`UnpackRequest::Open`], the survey, [`UnpackRequest::Extract`], then one reply for each chosen skill.

mod limits;
mod pointer;
mod review;
pub mod rules;
mod signature;
mod spool;

use serde::{Deserialize, Serialize};

pub use self::limits::PackageLimits;
pub use self::pointer::{Pointer, PointerKind};
pub use self::review::{
    Basis, Diagnostic, DiagnosticCode, Ecosystem, Finding, FindingCode, Level, Metadata,
    NeededPackage, Needs, Review, Severity, python_package,
};
pub use self::signature::{SIGNATURE_FILE, Signature, SignatureStatus, TrustedCertificate};
pub use self::spool::{CopyFault, SpoolWriter};
use super::{Protocol, catalog::CatalogSummary};
use crate::confine::{Probe, Reach};
use crate::{EntryPath, Error, HttpsUrl, Result, SkillName, SkillRoot};

/// The most characters of a description in a survey. An extraction gives all of it.
pub const SURVEYED_DESCRIPTION_CHARS: usize = 1024;
/// The most items in one message of a list that is sent in parts.
pub const BATCH: usize = 512;
/// How many of the paths that are left out of one skill are reported.
pub const MAX_LEFT_OUT: usize = 100;

/// The most bytes that are read of a package's `.claude-plugin/marketplace.json` or `.gitmodules`.
pub const MAX_INDEX_BYTES: u64 = 1 << 20;

/// The longest description that the Agent Skills specification allows.
pub const MAX_DESCRIPTION_CHARS: usize = 1024;

/// The protocol of the unpack worker.
pub struct Unpack;

impl Protocol for Unpack {
    const BINARY: &'static str = "skillhost-unpack-worker";
    type Request = UnpackRequest;
    type Reply = UnpackReply;
}

/// What the host sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum UnpackRequest {
    /// Try what the confinement should deny.
    Probe(Probe),
    /// Survey a package: the attached file or, without one, the [`UnpackRequest::Entries`] that follow.
    Open {
        /// What the package's top folder is called.
        name: String,
        /// The limits that the package must stay within.
        limits: PackageLimits,
        /// How deeply to survey the package. None if another worker has, so that this one only
        /// lists it and waits to extract.
        survey: Option<Depth>,
    },
    /// The next entries of a package that the host lists. An empty batch ends the list.
    Entries(Vec<ListedEntry>),
    /// The answer to [`UnpackReply::Want`]: where each content is in the attached file.
    Supplied(Vec<Result<Span>>),
    /// Put the files of these skills into the attached spool file, and review them.
    Extract {
        /// The skills' folders.
        roots: Vec<SkillRoot>,
        /// The certificates that signatures are verified against.
        trusted: Vec<TrustedCertificate>,
    },
    /// Turn the attached HTML file into text.
    Html {
        /// The URL that the page's links are relative to.
        url: HttpsUrl,
        /// Where to cut the text.
        max_bytes: u64,
    },
    /// Normalise the catalog in the first attached file into the second.
    Catalog,
}

/// What the worker sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum UnpackReply {
    /// The answer to [`UnpackRequest::Probe`].
    Probed(Reach),
    /// The job is over.
    Failed(Error),
    /// Asks for the contents of listed entries.
    Want {
        /// The entries' indexes in the list.
        entries: Vec<u64>,
        /// How much of each is needed.
        max_bytes: u64,
    },
    /// The next skills of the survey.
    Skills(Vec<SurveyedSkill>),
    /// The end of the survey.
    Surveyed {
        /// The one folder that holds everything in an archive.
        wrapper: Option<EntryPath>,
        /// The commit that `git archive` recorded.
        commit: Option<String>,
        /// The skills, and folders of skills, that `.claude-plugin/marketplace.json` names.
        marketplace: Vec<SkillRoot>,
    },
    /// The next of the skills that were asked for.
    Extracted(Box<ExtractedSkill>),
    /// The answer to [`UnpackRequest::Html`].
    Page(PageText),
    /// The answer to [`UnpackRequest::Catalog`].
    Catalog(CatalogSummary),
}

/// What an entry of a package is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum EntryKind {
    /// A regular file.
    File {
        /// The file's length.
        size: u64,
        /// Whether the file's owner may execute it.
        executable: bool,
    },
    /// A folder.
    Folder,
    /// A symbolic or hard link.
    Link,
    /// A device, pipe, socket or sparse file.
    Special,
    /// Something in a local folder that this user may not look into.
    Unreadable,
    /// Something in a local folder that is left out, such as a file that Git ignores.
    Ignored,
    /// A Git submodule, without its files.
    Submodule,
}

/// An entry as listed by its container, not yet validated.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListedEntry {
    /// The entry's path, in any encoding.
    pub name: Vec<u8>,
    /// The entry's kind.
    pub kind: EntryKind,
    /// A link's target, if it is known.
    pub target: Option<Vec<u8>>,
}

/// Where one content is in a spool file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    /// Where the span starts.
    pub offset: u64,
    /// The span's length.
    pub size: u64,
}

/// What the listing and the frontmatter say about a skill.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SurveyedSkill {
    /// The folder that holds the skill's `SKILL.md`.
    pub root: SkillRoot,
    /// The name that the skill would be installed under.
    pub name: Option<SkillName>,
    /// The start of the skill's description, or empty.
    pub description: String,
    /// The total size of the skill's files.
    pub size: u64,
    /// How many files the skill has.
    pub files: u64,
    /// Why the skill cannot be installed.
    pub problem: Option<Error>,
}

/// How much a survey finds out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Depth {
    /// Enough to extract every skill. One whose files are not refused may lack its name, description and problem.
    Roots,
    /// Enough to choose among them, from the head of each `SKILL.md`.
    Heads,
}

/// One file of an extracted skill.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SpooledFile {
    /// The file's path from the skill's root.
    pub path: EntryPath,
    /// Whether the file has the executable bit.
    pub executable: bool,
    /// Where the file's content is in the spool.
    pub span: Span,
}

/// A skill as the worker reports it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ExtractedSkill {
    /// The skill's files, sorted by path; none if they were refused.
    pub files: Vec<SpooledFile>,
    /// What the skill's frontmatter says.
    pub metadata: Metadata,
    /// The skill's findings and needs.
    pub review: Review,
    /// Why the skill cannot be installed.
    pub problem: Option<Error>,
}

/// A web page as text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageText {
    /// The text, with links written `[words](URL)`.
    pub text: String,
    /// Whether the page goes on.
    pub truncated: bool,
}

/// Why a package or one of its skills is refused. docs/reference/packages.md explains each.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum PackageCode {
    /// The file is not a ZIP, a tar.gz or a `SKILL.md`.
    NotAPackage,
    /// The file is a web page.
    HtmlPage,
    /// The archive is cut short or damaged.
    ArchiveCorrupt,
    /// The archive's headers contradict each other, or its entries overlap.
    ArchiveInconsistent,
    /// The archive needs a password.
    ArchiveEncrypted,
    /// An entry is compressed by a method other than Deflate.
    UnsupportedCompression,
    /// A path is absolute, climbs with `..`, has a control character or is too long.
    UnsafePath,
    /// Two entries have one path.
    DuplicateEntry,
    /// The package has too many entries.
    TooManyEntries,
    /// The package expands to too many bytes.
    ArchiveTooLarge,
    /// A hidden path, under the strict preset.
    HiddenPath,
    /// A backslash in a path, under the strict preset.
    BackslashPath,
    /// A link, under the strict preset.
    LinkRefused,
    /// A device, pipe, socket or sparse file.
    SpecialFile,
    /// A path is not UTF-8.
    PathNotUtf8,
    /// Two paths are one on some file systems.
    PathCollision,
    /// The skill has too many files.
    TooManyFiles,
    /// A path has too many levels.
    PathTooDeep,
    /// One file is too large.
    FileTooLarge,
    /// The skill's files together are too large.
    SkillTooLarge,
    /// An entry expands too much.
    CompressionRatio,
    /// A local file changed while it was read.
    SourceChanged,
    /// There is no `SKILL.md`.
    NoSkills,
    /// No skill answers to what was asked for.
    SkillNotFound,
    /// Several skills answer to it.
    SkillAmbiguous,
    /// A web page cannot be turned into text.
    PageUnreadable,
}
