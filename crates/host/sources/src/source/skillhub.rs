//! SkillHub: one ZIP of a skill's latest version.

use skillhost_shared::Result;

use super::clawhub::META_FILE;
use super::listed::repack;
use super::locator::{HostedSkill, Label, Locator, build_url};
use super::{Fetched, Fetcher, not_found};
use crate::package::LooseFiles;

pub const API: &str = "https://api.skillhub.cn/api";

pub fn fetch(fetcher: &mut Fetcher<'_>, listing: &HostedSkill) -> Result<Fetched> {
    let query = [
        ("slug", Some(listing.slug.as_str())),
        ("namespace", listing.owner.as_ref().map(Label::as_str)),
    ];
    let answer = fetcher.download(&build_url(API, &["v1/download"], &query)?, u64::MAX)?;
    if answer.status().is_some_and(|status| status.code == 404) {
        return Err(not_found(
            format_args!("SkillHub has no skill {listing}"),
            "Check the name, or search again.",
        ));
    }
    let fetched = Fetched::downloaded(
        answer.body()?,
        listing.slug.as_str(),
        &Locator::SkillHub(listing.clone()),
    );
    let mut loose = LooseFiles::new(fetcher.folder)?;
    repack(
        &fetcher.extract(&fetched.container)?,
        "",
        |path| path != META_FILE,
        &mut loose,
    )?;
    Ok(Fetched {
        container: loose.finish(listing.slug.as_str()),
        ..fetched
    })
}
