//! The part of a card that shows what a skill holds.

use std::collections::HashSet;

use skillhost_shared::SkillFile;
use skillhost_shared::protocol::unpack::MAX_LEFT_OUT;
use skillhost_shared::protocol::unpack::rules;
use skillhost_shared::text::human_size;
use skillhost_sources::package::{
    Finding, Level, PointerKind, Severity, Signature, SignatureStatus, SkillReport,
};
use skillhost_sources::source::{Origin, SourceKind};

use super::{Block, count};

/// The label of a description that stands in for a skill's own.
pub const GIVEN_DESCRIPTION: &str = "Described as";

/// Whether an agent might run this file, here or elsewhere.
pub fn is_script(file: &SkillFile) -> bool {
    rules::is_script(&file.path, file.executable)
}

/// "3 files, 2 KiB, 1 script".
pub fn file_totals(files: &[SkillFile]) -> String {
    let size = human_size(files.iter().map(|file| file.size).sum());
    let scripts = files.iter().filter(|file| is_script(file)).count();
    format!(
        "{}, {size}, {}",
        count(files.len(), "file"),
        count(scripts, "script")
    )
}

/// "1 high, 2 notices".
pub fn finding_totals(findings: &[Finding]) -> String {
    let high = findings
        .iter()
        .filter(|finding| finding.severity == Severity::High)
        .count();
    format!("{high} high, {}", count(findings.len() - high, "notice"))
}

/// The third-party packages that its files mention, such as "pypdf (python)".
pub fn mentioned_packages(skill: &SkillReport) -> impl Iterator<Item = String> {
    skill.needs.packages.iter().map(ToString::to_string)
}

/// A skill's description and, if a person gave it, the note that says so.
pub fn description_blocks(text: &str, given_note: Option<String>) -> Vec<Block> {
    match given_note {
        Some(note) => vec![
            Block::fact(GIVEN_DESCRIPTION, text.trim()),
            Block::fact("Note", note),
        ],
        None => vec![Block::fact("Description", text.trim())],
    }
}

/// The needs, the diagnostics from `least` up, the files and the findings.
pub fn review_blocks(skill: &SkillReport, least: Level) -> Vec<Block> {
    let mut blocks = Vec::new();
    blocks.extend(Block::list("Version", &skill.version));
    blocks.extend(Block::list("Licence", &skill.license));
    if !skill.allowed_tools.is_empty() {
        blocks.push(Block::fact(
            "Asks for",
            format!("{} (skillhost ignores this, but a linked agent such as claude-code uses them without asking)", skill.allowed_tools.join(", ")),
        ));
    }
    blocks.extend(signature_blocks(&skill.signature));
    blocks.extend(pointer_blocks(skill));
    let needs = &skill.needs;
    blocks.extend(Block::list("Names hosts", &needs.hosts));
    blocks.extend(Block::list("Variables", &needs.variables));
    blocks.extend(Block::list("Packages", mentioned_packages(skill)));
    let left_out = match skill.left_out.len() {
        MAX_LEFT_OUT => format!("Left out (first {MAX_LEFT_OUT})"),
        _ => "Left out".to_owned(),
    };
    blocks.extend(Block::list(&left_out, &skill.left_out));
    let diagnostics = skill
        .diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.level <= least);
    blocks.extend(diagnostics.map(|diagnostic| {
        Block::fact(
            "Frontmatter",
            format!("{}: {}", diagnostic.level, diagnostic.message),
        )
    }));
    if !skill.files.is_empty() {
        blocks.extend([
            Block::Files(skill.files.clone()),
            Block::Findings(skill.findings.clone()),
        ]);
    }
    blocks
}

/// Who signed the skill. A name that nothing vouches for is shown as a claim.
fn signature_blocks(signature: &Signature) -> Vec<Block> {
    let reason = signature.reason.as_deref().unwrap_or_default();
    let claim = signature
        .signer
        .as_ref()
        .map(|signer| format!(". It claims to be from {signer}"));
    let claim = claim.unwrap_or_default();
    let mut blocks = Vec::from_iter(match signature.status {
        SignatureStatus::None => None,
        SignatureStatus::Verified => Block::list(
            "Signed by",
            signature
                .signer
                .as_ref()
                .map(|signer| format!("{signer} (verified)")),
        ),
        SignatureStatus::Untrusted => Some(Block::fact(
            "Signature",
            format!("untrusted: {reason}{claim}"),
        )),
        SignatureStatus::Invalid => Some(Block::Warning(format!(
            "The signature is invalid: {reason}{claim}."
        ))),
    });
    let mut exempt = Vec::from_iter(signature.exempt_files.iter().map(ToString::to_string));
    let more = signature.unlisted_exempt_files;
    if more > 0 {
        // The count comes first, since a dialog folds a long list.
        let total = more.saturating_add(exempt.len() as u64);
        exempt.insert(0, format!("{total} files in all"));
        exempt.push(format!("and {more} more"));
    }
    blocks.extend(Block::list("Not signed", exempt));
    blocks
}

/// The skill's links, and what it points at without holding it.
fn pointer_blocks(skill: &SkillReport) -> Vec<Block> {
    let of_kind = |kind| {
        skill
            .pointers
            .iter()
            .filter(move |pointer| pointer.kind == kind)
    };
    let missing = skill
        .pointers
        .iter()
        .filter(|pointer| pointer.kind.lacks_content());
    let mut blocks = Vec::from_iter(missing.map(|pointer| Block::Warning(format!("{pointer}."))));
    blocks.extend(Block::list(
        "Links copied",
        of_kind(PointerKind::LinkCopied).map(|link| format!("{} -> {}", link.path, link.target)),
    ));
    let mut named = HashSet::new();
    let references = of_kind(PointerKind::OutsideReference)
        .filter(|one| named.insert(&one.target))
        .map(|one| format!("{} (in {})", one.target, one.path));
    let imports = skill
        .needs
        .outside_modules
        .iter()
        .map(|module| format!("the module {module}"));
    let outside = Vec::from_iter(references.chain(imports)).join(", ");
    if !outside.is_empty() {
        blocks.push(Block::fact(
            "Refers to",
            format!("{outside}; outside the skill, and not installed"),
        ));
    }
    let empty =
        Vec::from_iter(of_kind(PointerKind::EmptyFolder).map(|folder| folder.path.as_str()));
    if !empty.is_empty() {
        blocks.push(Block::fact(
            "Empty",
            format!(
                "{}; left out, like a submodule that was not fetched",
                empty.join(", ")
            ),
        ));
    }
    if skill.unlisted_pointers > 0 {
        let more = count(skill.unlisted_pointers as usize, "more pointer");
        blocks.push(Block::Warning(format!("Not listed: {more}.")));
    }
    blocks
}

/// Where a package came from, and what its registry says of it.
pub fn origin_blocks(origin: &Origin) -> Vec<Block> {
    let trust = match origin.registry {
        _ if !origin.unverified => "",
        SourceKind::ClawHub | SourceKind::SkillHub | SourceKind::SkillsSh => {
            ", unverified: anyone can publish there"
        }
        _ => ", unverified: skillhost cannot tell who published it",
    };
    let mut blocks = vec![
        Block::fact("Source", origin),
        Block::fact("Registry", format!("{}{trust}", origin.registry)),
    ];
    blocks.extend(Block::list(
        "Final URL",
        origin
            .final_url
            .iter()
            .filter(|url| **url != origin.locator),
    ));
    blocks.extend(Block::list("Commit", &origin.commit));
    blocks.extend(Block::list("Release", &origin.version));
    blocks.extend(Block::list(
        "Package",
        origin.sha256.map(|sha256| format!("SHA-256 {sha256}")),
    ));
    blocks.extend(Block::list("Note", &origin.note));
    blocks.extend(
        origin
            .moderation
            .iter()
            .map(|verdict| match verdict.is_flagged() {
                true => Block::Warning(format!("The registry has flagged it as {verdict}")),
                false => Block::fact("Its scan", verdict),
            }),
    );
    blocks
}
