//! The commands over the catalog.

use std::process::ExitCode;

use clap::Subcommand;
use console::Style;
use skillhost_engine::card::{CardStyle, count, run_together, shell_word};
use skillhost_engine::catalog::{self, CatalogChoice, RefreshOutcome};
use skillhost_engine::ops::catalog::{
    self as ops, Age, Count, Freshness, SearchHit, SearchRequest, SearchResults, Sources,
};
use skillhost_shared::Result;
use skillhost_shared::text::one_line;

use super::output::{Output, note, remark, warn_each};
use super::table::table;
use super::{Session, values};

#[derive(Subcommand)]
pub enum CatalogCommand {
    /// Find skills in the catalog
    #[command(visible_alias = "find")]
    Search {
        /// A name, keywords or a sentence
        #[arg(required = true)]
        query: Vec<String>,
        #[command(flatten)]
        filters: Filters,
    },
    /// List the catalog, verified and much-installed skills first
    Browse(Filters),
    /// Count the catalog's skills by source and by category
    Sources,
    /// Download the catalogs again, if they have changed
    Refresh {
        #[arg(long, hide = true, value_parser = values::catalogs())]
        background: Option<CatalogChoice>,
        #[arg(long, hide = true, requires = "background")]
        configured: bool,
    },
}

#[derive(clap::Args)]
pub struct Filters {
    /// Only this source, as `skillhost sources` lists it
    #[arg(long, value_name = "S")]
    source: Option<String>,
    /// Only this category
    #[arg(long, value_name = "C")]
    category: Option<String>,
    /// Skills a page: 10 unless given, and at most 1000
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Which page, from 1
    #[arg(long, value_name = "N")]
    page: Option<usize>,
}

impl From<Filters> for SearchRequest {
    fn from(
        Filters {
            source,
            category,
            limit,
            page,
        }: Filters,
    ) -> Self {
        Self {
            source,
            category,
            limit,
            page,
            force_refresh: false,
        }
    }
}

impl CatalogCommand {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let call = Session::call()?;
        match self {
            Self::Search { query, filters } => output.show(
                &ops::search(&call, &query.join(" "), &filters.into())?,
                found_text,
            ),
            Self::Browse(filters) => output.show(&ops::browse(&call, &filters.into())?, found_text),
            Self::Sources => output.show(&ops::sources(&call, false)?, sources_text),
            Self::Refresh {
                background,
                configured,
            } => {
                let turn = match background {
                    Some(_) => catalog::inherited_lock(&call, configured),
                    None => catalog::wait_for_refresh_lock(&call, || {
                        note("Waiting for the refresh that is running.\n")
                    }),
                };
                let refreshed =
                    catalog::refresh(&call, turn?, background.unwrap_or(CatalogChoice::All))?;
                output.show_partial(&refreshed, refreshed.error.as_ref(), |refreshed, _| {
                    refreshed_text(refreshed)
                })
            }
        }
    }
}

fn found_text(found: &SearchResults, look: CardStyle) -> String {
    warn_each(&found.warnings);
    tell_age(&found.age);
    let Some(first) = found.entries.first() else {
        return match found.total {
            0 if found.age.freshness == Freshness::Live => {
                "The registries have no match. `skillhost refresh` waits for the catalog; then search again.\n".into()
            }
            0 => "No skill matches. Try other words, or see the filters' labels with `skillhost sources`.\n".into(),
            _ => format!("The last page is {}.\n", found.total_pages),
        };
    };
    let mut text: String = found
        .entries
        .iter()
        .map(|entry| entry_text(entry, look))
        .collect();
    text += &format!(
        "{}, page {} of {}.",
        count(found.total, "skill"),
        found.page,
        found.total_pages
    );
    text.extend(found.next_page.map(|next| format!(" More: --page {next}")));
    // Only the best match is offered: the next may be a stranger's namesake of what is already installed.
    if first.installable && !first.installed && !first.id.starts_with('-') {
        text += &format!(
            "\nTo install one: skillhost install {}",
            one_line(&shell_word(&first.id))
        );
    }
    text + "\n"
}

/// The id has a line to itself, since it is long and is copied whole.
fn entry_text(entry: &SearchHit, look: CardStyle) -> String {
    let flags = [
        (entry.unverified, "unverified"),
        (!entry.installable, "not installable"),
        (entry.installed, "installed"),
    ];
    let mut facts = vec![entry.source.clone()];
    facts.extend(
        flags
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, flag)| flag.to_owned()),
    );
    facts.extend(
        entry
            .installs
            .map(|installs| count(installs as usize, "install")),
    );
    let name = look.paint(Style::new().bold(), &one_line(&entry.name));
    let mut text = format!(
        "{name}  ({})\n  {}\n",
        one_line(&facts.join(", ")),
        one_line(&entry.id)
    );
    if !entry.description.is_empty() {
        let room = look
            .columns
            .map_or(usize::MAX, |columns| columns.saturating_sub(2).max(20));
        text += &format!(
            "  {}\n",
            console::truncate_str(&run_together(&entry.description), room, "…")
        );
    }
    text + "\n"
}

fn tell_age(age: &Age) {
    let rows = match (age.freshness, age.age_s.unwrap_or_default()) {
        (Freshness::Fresh, _) => None,
        (Freshness::Live, _) => {
            Some("There is no catalog yet, so these are the registries' own results.".to_owned())
        }
        (Freshness::Stale, seconds) => Some(match seconds as usize / 60 {
            minutes @ ..120 => format!("The catalog is {} old.", count(minutes, "minute")),
            minutes @ ..2880 => format!("The catalog is {} old.", count(minutes / 60, "hour")),
            minutes => format!("The catalog is {} old.", count(minutes / 1440, "day")),
        }),
    };
    if let Some(rows) = rows {
        let refreshing = if age.refreshing {
            " A refresh is running in the background."
        } else {
            ""
        };
        remark("note", Style::new(), &format!("{rows}{refreshing}"));
    }
    warn_each(
        &age.last_error
            .as_ref()
            .map(|cause| format!("the last refresh failed: {cause}")),
    );
}

fn sources_text(sources: &Sources, look: CardStyle) -> String {
    tell_age(&sources.age);
    let counts = |heading, counts: &[Count]| {
        table(
            look,
            [heading, "SKILLS"],
            counts
                .iter()
                .map(|each| [each.name.clone(), each.count.to_string()]),
        )
    };
    let by_source = counts("SOURCE", &sources.sources);
    let by_category = counts("CATEGORY", &sources.categories);
    format!(
        "{by_source}\n{by_category}\n{} in all.\n",
        count(sources.total, "skill")
    )
}

fn refreshed_text(refreshed: &RefreshOutcome) -> String {
    warn_each(&refreshed.warnings);
    let skills = count(refreshed.total as usize, "skill");
    match (refreshed.changed, refreshed.skipped) {
        (false, _) if refreshed.total == 0 && refreshed.error.is_some() => String::new(),
        (false, _) => format!("The catalog is unchanged: {skills}.\n"),
        (true, 0) => format!("The catalog has {skills}.\n"),
        (true, skipped) => format!(
            "The catalog has {skills}; skipped {}.\n",
            count(skipped as usize, "malformed row")
        ),
    }
}
