//! Packages: what they come in, and the host's half of the unpack worker's jobs. Every call blocks.

mod container;

pub use container::{Container, LooseFiles};
pub use skillhost_shared::protocol::unpack::{
    Diagnostic, DiagnosticCode, Ecosystem, Finding, FindingCode, Level, NeededPackage, Needs, PackageCode,
    PackageLimits, PageText, Severity, SurveyedSkill,
};
