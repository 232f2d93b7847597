//! A package job: one survey, then one extraction.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;

use skillhost_shared::protocol::unpack::rules::{MANIFEST, is_manifest};
use skillhost_shared::protocol::unpack::{
    BATCH, EntryKind, ExtractedSkill, Metadata, PackageCode, PackageLimits, Span, SpooledFile,
    SurveyedSkill, UnpackReply, UnpackRequest,
};
use skillhost_shared::{Error, IoContext, Result, SkillRoot};

use crate::frontmatter;
use crate::host::{Host, out_of_turn};
use crate::listing::{PackageEntry, PackageListing};
use crate::review::{Reviewer, Shipped, name_findings};
use crate::source::{self, EntrySource, Manifests};

/// How many of the paths that are left out of one skill are reported.
const MAX_LEFT_OUT: usize = 100;
const READING: &str = "read an extracted file";

pub fn run(
    host: &Host,
    file: Option<File>,
    mut manifests: Manifests,
    limits: PackageLimits,
    reviewer: &Reviewer,
) -> Result<()> {
    let mut listing = PackageListing::new(limits);
    let is_file = file.is_some();
    let mut source = source::open(host, file, &mut listing, &mut manifests)?;
    if manifests.depth.is_some() {
        survey(host, &listing, &manifests)?;
        let wrapper = is_file.then(|| listing.wrapper()).flatten();
        host.send(&UnpackReply::Surveyed {
            wrapper,
            commit: manifests.commit.clone(),
        })?;
    }

    let (request, files) = host.recv()?;
    let (UnpackRequest::Extract(roots), [spool]) = (request, &files[..]) else {
        return Err(out_of_turn());
    };
    extract(
        host,
        &roots,
        spool,
        &mut *source,
        &listing,
        &manifests,
        reviewer,
    )
}

fn survey(host: &Host, listing: &PackageListing, manifests: &Manifests) -> Result<()> {
    if manifests.skills.is_empty() {
        return Err(no_skills(listing));
    }
    let checked = |skill: &SurveyedSkill| match listing.files_of(&skill.root) {
        Ok(files) => SurveyedSkill {
            size: files.iter().map(|(_, entry)| entry.size()).sum(),
            files: files.len() as u64,
            ..skill.clone()
        },
        Err(problem) => SurveyedSkill {
            problem: Some(problem),
            ..skill.clone()
        },
    };
    let skills: Vec<_> = manifests.skills.values().collect();
    skills.chunks(BATCH).try_for_each(|batch| {
        host.send(&UnpackReply::Skills(
            batch.iter().copied().map(checked).collect(),
        ))
    })
}

fn no_skills(listing: &PackageListing) -> Error {
    let near_miss = listing.entries().iter().find_map(|entry| {
        let name = entry.path.file_name().to_ascii_lowercase();
        if entry.kind == EntryKind::Link && is_manifest(&name) {
            Some(format!(
                "; `{}` is a link, and links are never followed",
                entry.path
            ))
        } else if name.starts_with("skill.md.") || name == "skills.md" {
            Some(format!(
                "; `{}` must be renamed to count as one",
                entry.path
            ))
        } else {
            let is_archive = [".zip", ".skill", ".tar.gz", ".tgz"]
                .iter()
                .any(|end| name.ends_with(end));
            is_archive.then(|| {
                format!(
                    "; `{}` is an archive, which must be given by itself",
                    entry.path
                )
            })
        }
    });
    Error::new(
        PackageCode::NoSkills,
        format!(
            "the package has no {MANIFEST}{}",
            near_miss.unwrap_or_default()
        ),
        "A skill is a folder with a SKILL.md in it. Check that this is the right source.",
    )
}

/// Everything that is reported comes from the bytes in the spool, which are those that the host hashes.
fn extract(
    host: &Host,
    roots: &[SkillRoot],
    spool: &File,
    source: &mut dyn EntrySource,
    listing: &PackageListing,
    manifests: &Manifests,
    reviewer: &Reviewer,
) -> Result<()> {
    let skills: Vec<_> = roots.iter().map(|root| listing.files_of(root)).collect();
    // Nested skills share their files, and every container is read best in its own order.
    let wanted: BTreeMap<_, _> = skills
        .iter()
        .flatten()
        .flatten()
        .map(|(_, entry)| (entry.place, *entry))
        .collect();
    let contents = source.fill(&wanted.values().copied().collect::<Vec<_>>(), spool)?;
    let contents: HashMap<_, _> = wanted.into_keys().zip(contents).collect();
    let shipped = Shipped::among(listing.entries().iter().map(|entry| &entry.path));

    host.send_all(roots.iter().zip(skills).map(|(root, files)| {
        let refused = |problem, metadata| ExtractedSkill {
            problem: Some(problem),
            metadata,
            ..ExtractedSkill::default()
        };
        let read = |files: &[SpooledFile]| {
            read_manifest(files, spool, manifests.folder_name(root), &listing.limits)
        };
        let mut skill = match files.map(|files| locate(&files, &contents)) {
            Ok((files, None)) => {
                let metadata = read(&files)?;
                let mut review = reviewer.review(&files, &shipped, |file| {
                    file.span.read(spool).doing(READING)
                })?;
                if let Some(name) = &metadata.name {
                    let about_name = name_findings(name, &manifest_of(&files)?.path);
                    review.findings.splice(..0, about_name);
                }
                ExtractedSkill {
                    problem: frontmatter::problem(&metadata),
                    files,
                    metadata,
                    review,
                }
            }
            Ok((sound, Some(problem))) => refused(problem, read(&sound).unwrap_or_default()),
            Err(problem) => refused(problem, Metadata::default()),
        };
        skill.review.left_out = listing.left_out_of(root).take(MAX_LEFT_OUT).collect();
        Ok(UnpackReply::Extracted(skill.into()))
    }))
}

/// The files that reached the spool, and why the first of the others did not.
fn locate(
    files: &[(&str, &PackageEntry)],
    contents: &HashMap<usize, Result<Span>>,
) -> (Vec<SpooledFile>, Option<Error>) {
    let located = files.iter().map(|(path, entry)| {
        let executable = matches!(
            entry.kind,
            EntryKind::File {
                executable: true,
                ..
            }
        );
        let span = contents
            .get(&entry.place)
            .ok_or_else(out_of_turn)?
            .clone()?;
        Ok(SpooledFile {
            path: path.parse()?,
            executable,
            span,
        })
    });
    let mut sound = Vec::new();
    let mut problem = None;
    for file in located {
        match file {
            Ok(file) => sound.push(file),
            Err(cause) => problem = problem.or(Some(cause)),
        }
    }
    (sound, problem)
}

fn manifest_of(files: &[SpooledFile]) -> Result<&SpooledFile> {
    files
        .iter()
        .find(|file| is_manifest(file.path.as_str()))
        .ok_or_else(out_of_turn)
}

fn read_manifest(
    files: &[SpooledFile],
    spool: &File,
    folder: &str,
    limits: &PackageLimits,
) -> Result<Metadata> {
    let manifest = manifest_of(files)?;
    frontmatter::read(
        manifest.span.reader(spool),
        manifest.path.as_str(),
        folder,
        limits,
    )
    .doing(READING)
}
