//! One package in one unpack worker: a survey, then at most one extraction.

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use skillhost_shared::protocol::unpack::{PackageLimits, Reply, Request, SpoolWriter, Unpack};
use skillhost_shared::worker::Worker;
use skillhost_shared::{IoContext, Result, SkillRoot};

use super::container::Content;
use super::supply::Supplier;
use super::{Container, ReviewedSkill, Survey, recheck, reviewed::Hashes, spool};

/// The longest silence of a working worker: inflating a package at its limits on a busy machine.
const PATIENCE: Duration = Duration::from_secs(120);
const OUT_OF_TURN: &str = "a reply out of turn";

/// A surveyed package. Dropping it ends its worker.
pub struct Job {
    worker: Worker<Unpack>,
    supplier: Option<Supplier>,
    limits: PackageLimits,
    tmp_folder: PathBuf,
    survey: Survey,
}

impl Job {
    /// Has a fresh `worker` judge the package's entries and find its skills, of which there is at least one.
    /// Spool files are made, unlinked, in `tmp_folder`.
    pub fn open(
        worker: Worker<Unpack>,
        container: &Container,
        limits: &PackageLimits,
        tmp_folder: &Path,
    ) -> Result<Self> {
        let supplier = Supplier::of(&container.content, limits)?;
        let open = Request::Open { name: container.name().to_owned(), limits: *limits };
        match &container.content {
            Content::File(file) => worker.send(&open, &[file.as_fd()])?,
            Content::Folder(_) | Content::Loose(_) => worker.send(&open, &[])?,
        }
        if let Some(supplier) = &supplier {
            supplier.send_list(&worker)?;
        }
        let mut job =
            Self { worker, supplier, limits: *limits, tmp_folder: tmp_folder.into(), survey: Survey::default() };
        job.receive_survey()?;
        Ok(job)
    }

    fn receive_survey(&mut self) -> Result<()> {
        loop {
            match (next_reply(&self.worker, PATIENCE)?, &mut self.supplier) {
                (Reply::Want { entries, max_bytes }, Some(supplier)) if max_bytes <= self.limits.head_bytes() => {
                    let heads = spool::create(&self.tmp_folder, max_bytes.saturating_mul(entries.len() as u64))?;
                    supplier.supply(&self.worker, (&entries, max_bytes), (&mut SpoolWriter::default(), &heads))?;
                }
                (Reply::Skills(skills), _) => {
                    recheck::surveyed(&self.survey.skills, &skills, &self.limits)
                        .map_err(|what| self.worker.misbehaved(what))?;
                    self.survey.skills.extend(skills);
                }
                (Reply::Surveyed { wrapper, commit }, _) => {
                    (self.survey.wrapper, self.survey.commit) = (wrapper, commit);
                    return recheck::survey(&self.survey).map_err(|what| self.worker.misbehaved(what));
                }
                _ => return Err(self.worker.misbehaved(OUT_OF_TURN)),
            }
        }
    }

    /// The skills in the package.
    pub fn survey(&self) -> &Survey {
        &self.survey
    }

    /// Extracts and reviews the skills at `roots`, giving one result for each, in that order.
    /// A bad skill has a `problem` and spoils no other.
    pub fn extract(mut self, roots: &[SkillRoot]) -> Result<Vec<ReviewedSkill>> {
        let chosen = roots.iter().map(|root| self.survey.at(root)).collect::<Result<Vec<_>>>()?;
        let expected_bytes = chosen.iter().fold(0_u64, |total, skill| total.saturating_add(skill.size));
        let spool = spool::create(&self.tmp_folder, expected_bytes)?;
        self.worker.send(&Request::Extract(roots.to_vec()), &[spool.as_fd()])?;

        self.supplier.iter_mut().for_each(Supplier::rewind);
        let mut writer = SpoolWriter::default();
        let mut extracted = Vec::with_capacity(roots.len());
        while extracted.len() < roots.len() {
            match (next_reply(&self.worker, PATIENCE)?, &mut self.supplier) {
                (Reply::Want { entries, max_bytes }, Some(supplier)) => {
                    supplier.supply(&self.worker, (&entries, max_bytes), (&mut writer, &spool))?;
                }
                (Reply::Extracted(skill), _) => {
                    recheck::extracted(&skill, &self.limits).map_err(|what| self.worker.misbehaved(what))?;
                    extracted.push(*skill);
                }
                _ => return Err(self.worker.misbehaved(OUT_OF_TURN)),
            }
        }

        // From here on nothing else can write to the spool, so what is hashed is what will be installed.
        self.worker.end();
        let spool_bytes = spool.metadata().doing("examine the extracted files")?.len();
        recheck::spans(&extracted, spool_bytes, &self.limits).map_err(|what| self.worker.misbehaved(what))?;
        let mut hashes = Hashes::new(Arc::new(spool));
        chosen
            .into_iter()
            .zip(extracted)
            .map(|(surveyed, skill)| ReviewedSkill::new(surveyed, skill, &mut hashes))
            .collect()
    }
}

/// The worker's next reply, unless that is a refusal.
pub(super) fn next_reply(worker: &Worker<Unpack>, patience: Duration) -> Result<Reply> {
    match worker.recv(patience)?.0 {
        Reply::Failed(refusal) => Err(refusal),
        reply => Ok(reply),
    }
}
