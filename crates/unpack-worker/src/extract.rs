//! Extracting and reviewing the chosen skills of a package.
//!
//! Everything that is reported comes from the bytes in the spool, which are those that the host hashes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;

use skillhost_shared::protocol::unpack::rules::is_manifest;
use skillhost_shared::protocol::unpack::{
    EntryKind, ExtractedSkill, MAX_LEFT_OUT, Metadata, PointerKind, Review, Span, SpooledFile,
    TrustedCertificate, UnpackReply,
};
use skillhost_shared::{Error, IoContext, Result, SkillRoot};

use crate::host::{Host, out_of_turn};
use crate::listing::{PackageEntry, PackageListing};
use crate::pointers::{
    Pointers, References, is_lfs_pointer, note_hollow_folders, submodule_files, submodule_paths,
};
use crate::review::{Reviewer, Shipped, name_findings};
use crate::source::{EntrySource, Manifests};
use crate::tree::SkillTree;
use crate::{frontmatter, signature};

const READING: &str = "read an extracted file";

/// Where each entry's content is in the spool, by the entry's place.
type Contents = HashMap<usize, Result<Span>>;

/// What all the skills of one extraction share.
pub struct Extraction<'a> {
    pub listing: &'a PackageListing,
    pub manifests: &'a Manifests,
    pub reviewer: &'a Reviewer,
    pub trusted: &'a [TrustedCertificate],
    pub spool: &'a File,
}

impl Extraction<'_> {
    /// Sends one reply for each of `roots`.
    pub fn run(
        &self,
        host: &Host,
        roots: &[SkillRoot],
        source: &mut dyn EntrySource,
    ) -> Result<()> {
        let listing = self.listing;
        let trees = Vec::from_iter(roots.iter().map(|root| SkillTree::of(listing, root)));
        // Nested skills and links share their files, and every container is read best in its own order.
        let files = trees.iter().flatten().flat_map(|tree| &tree.files);
        let wanted: BTreeMap<_, _> = files
            .map(|(_, entry)| *entry)
            .chain(submodule_files(listing))
            .map(|entry| (entry.place, entry))
            .collect();
        let contents = source.fill(&wanted.values().copied().collect::<Vec<_>>(), self.spool)?;
        let contents: Contents = wanted.into_keys().zip(contents).collect();
        let shipped = Shipped::among(listing.entries().iter().map(|entry| &entry.path));
        let submodules = self.submodules(&contents)?;

        host.send_all(roots.iter().zip(trees).map(|(root, tree)| {
            let refused = |problem, metadata| ExtractedSkill {
                problem: Some(problem),
                metadata,
                ..ExtractedSkill::default()
            };
            let mut skill = match tree.map(|tree| (locate(&tree.files, &contents), tree.pointers)) {
                Ok(((files, None), mut pointers)) => {
                    note_hollow_folders(listing, root, &submodules, &mut pointers);
                    let metadata = self.metadata(root, &files)?;
                    ExtractedSkill {
                        problem: frontmatter::problem(&metadata),
                        review: self.review(root, &files, &metadata, &shipped, pointers)?,
                        files,
                        metadata,
                    }
                }
                Ok(((sound, Some(problem)), _)) => {
                    refused(problem, self.metadata(root, &sound).unwrap_or_default())
                }
                Err(problem) => refused(problem, Metadata::default()),
            };
            skill.review.left_out = listing.left_out_of(root).take(MAX_LEFT_OUT).collect();
            Ok(UnpackReply::Extracted(skill.into()))
        }))
    }

    /// The paths of the package's submodules.
    fn submodules(&self, contents: &Contents) -> Result<BTreeSet<String>> {
        let mut paths = BTreeSet::new();
        for file in submodule_files(self.listing) {
            if let Some(Ok(span)) = contents.get(&file.place) {
                paths.extend(submodule_paths(
                    file,
                    &span.read(self.spool).doing(READING)?,
                ));
            }
        }
        Ok(paths)
    }

    fn metadata(&self, root: &SkillRoot, files: &[SpooledFile]) -> Result<Metadata> {
        let manifest = manifest_of(files)?;
        frontmatter::read(
            manifest.span.reader(self.spool),
            manifest.path.as_str(),
            self.manifests.folder_name(root),
            &self.listing.limits,
        )
        .doing(READING)
    }

    fn review(
        &self,
        root: &SkillRoot,
        files: &[SpooledFile],
        metadata: &Metadata,
        shipped: &Shipped<'_>,
        mut pointers: Pointers,
    ) -> Result<Review> {
        let read = |file: &SpooledFile| file.span.read(self.spool).doing(READING);
        let references = References::new(self.listing, root, files);
        let mut review = self.reviewer.review(files, shipped, |file| {
            let content = read(file)?;
            if is_lfs_pointer(&content) {
                pointers.add(PointerKind::LfsPointer, file.path.as_str(), "");
            }
            references.look(&file.path, &content, &mut pointers);
            Ok(content)
        })?;
        (review.pointers, review.unlisted_pointers) = pointers.finish();
        if let Some(name) = &metadata.name {
            let about_name = name_findings(name, &manifest_of(files)?.path);
            review.findings.splice(..0, about_name);
        }
        let (verdict, finding) = signature::check(files, self.trusted, read)?;
        review.signature = verdict;
        review.findings.splice(..0, finding);
        Ok(review)
    }
}

/// The files that reached the spool, and why the first of the others did not.
fn locate(
    files: &[(Cow<'_, str>, &PackageEntry)],
    contents: &Contents,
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
