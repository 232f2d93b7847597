//! The card of an install or an update.

use skillhost_sources::package::{Level, Severity};
use skillhost_store::registry::{Enabling, Link};

use super::{Failure, InstallStep};
use crate::call::Call;
use crate::card::{
    Block, Card, CardKind, Section, count, description_blocks, origin_blocks, review_blocks,
};
use crate::wording::Hint;

const FAILURES_ON_A_CARD: usize = 5;

pub fn card(
    call: &Call,
    kind: CardKind,
    steps: &[InstallStep],
    failed: &[Failure],
    links: &[Link],
) -> Card {
    let verb = if kind == CardKind::Update {
        "Update"
    } else {
        "Install"
    };
    let title = match steps {
        [only] if only.replaces.is_some() && kind == CardKind::Install => {
            format!("Replace {}?", only.candidate.key.name)
        }
        [only] => format!("{verb} {}?", only.candidate.key.name),
        _ => format!("{verb} {}?", count(steps.len(), "skill")),
    };
    let origin_of = |step: &InstallStep| origin_blocks(&step.candidate.provenance.origin);
    let one_origin = steps
        .windows(2)
        .all(|pair| pair[0].candidate.provenance.origin == pair[1].candidate.provenance.origin);
    let mut sections: Vec<_> = steps
        .first()
        .filter(|_| one_origin)
        .map(|first| Section::of(origin_of(first)))
        .into_iter()
        .collect();
    for (index, step) in steps.iter().enumerate() {
        let mut blocks = if one_origin {
            Vec::new()
        } else {
            origin_of(step)
        };
        blocks.extend(about(call, step));
        sections.push(Section {
            attachment: Some(index),
            ..Section::headed(&step.candidate.key.name, blocks)
        });
    }
    // A long card scrolls, and its end is what the person sees beside the question.
    sections.push(Section::of(
        [left_out(failed), conclusion(steps, links)].concat(),
    ));
    Card {
        offers_enable: !steps.iter().all(InstallStep::ends_enabled),
        ..Card::new(kind, title, sections)
    }
}

fn about(call: &Call, step: &InstallStep) -> Vec<Block> {
    let candidate = &step.candidate;
    let mut blocks = Vec::new();
    blocks.extend(step.namesake.iter().map(|source| match candidate.key.project {
        Some(_) => {
            Block::Warning(format!("In this project it takes the name from your own skill, which is from {source}."))
        }
        None => {
            Block::Warning(format!("In this project the name stays with the project's skill, which is from {source}."))
        }
    }));
    if let Some(old) = &step.replaces {
        let version = &old.skill.version;
        let id = &old.skill.id;
        blocks.push(Block::fact(
            "Replaces",
            format!(
                "{id}, digest {}, from {}",
                version.digest.short(),
                version.provenance.origin
            ),
        ));
        if !step.same_source {
            blocks.push(Block::Warning(
                "The new version is from another source. It gets none of the old one's packages."
                    .into(),
            ));
        }
        if !old.edits.is_empty() {
            blocks.push(Block::Warning(
                "The installed copy was edited, and the new version does not have those edits."
                    .into(),
            ));
            blocks.extend(Block::list(
                "Edited",
                old.edits.iter().map(|edit| &edit.path),
            ));
        }
        blocks.extend(old.comparison.blocks());
    }
    blocks.extend(description_blocks(
        &candidate.skill.description,
        candidate
            .provenance
            .given_description
            .is_some()
            .then(|| call.hint(Hint::DescriptionGiven)),
    ));
    blocks.extend([
        Block::fact("Folder", &candidate.skill.root),
        Block::fact("Digest", candidate.digest),
    ]);
    blocks.extend(review_blocks(&candidate.skill, Level::Warning));
    let place = candidate.key.project.as_ref().map_or_else(
        || "for you".to_owned(),
        |project| format!("for the project {}", project.display()),
    );
    let state = match (step.ends_enabled(), step.enabling) {
        (true, Enabling::AsBefore) => "and it stays enabled, since its source is the same",
        (true, _) => "and enabled",
        (false, _) => "and disabled until you enable it",
    };
    blocks.push(Block::fact(
        "Effect",
        format!("Installed {place}, {state}."),
    ));
    blocks
}

fn left_out(failed: &[Failure]) -> Vec<Block> {
    let told = |failure: &Failure| {
        Block::Warning(format!("Left out: {}: {}.", failure.label(), failure.error))
    };
    let more = failed
        .len()
        .checked_sub(FAILURES_ON_A_CARD)
        .filter(|more| *more > 0);
    let more =
        more.map(|more| Block::Warning(format!("Left out: {more} more, which the result lists.")));
    failed
        .iter()
        .take(FAILURES_ON_A_CARD)
        .map(told)
        .chain(more)
        .collect()
}

fn conclusion(steps: &[InstallStep], links: &[Link]) -> Vec<Block> {
    let names = |wanted: &dyn Fn(&InstallStep) -> bool| {
        steps
            .iter()
            .filter(|step| wanted(step))
            .map(|step| step.candidate.key.name.as_str())
            .collect::<Vec<_>>()
    };
    let flagged = names(&|step| {
        let findings = &step.candidate.skill.findings;
        let comparison = step.replaces.as_ref().map(|old| &old.comparison);
        findings
            .iter()
            .any(|finding| finding.severity == Severity::High)
            || comparison.is_some_and(|changes| changes.new_high_finding().is_some())
    });
    let mut blocks = Vec::new();
    if !flagged.is_empty() {
        blocks.push(Block::Warning(format!(
            "High findings in: {}.",
            flagged.join(", ")
        )));
    }
    if steps.len() > 1 {
        blocks.extend(Block::list(
            "Replaces",
            names(&|step| step.replaces.is_some()),
        ));
    }
    let linked = links.iter().filter(|link| {
        steps
            .iter()
            .any(|step| step.candidate.key.project == link.project)
    });
    if let agents @ [_, ..] = &linked.map(|link| link.agent.as_str()).collect::<Vec<_>>()[..] {
        blocks.push(Block::Warning(format!(
            "Once enabled, a copy goes to {}, where scripts run outside the sandbox.",
            agents.join(", ")
        )));
        if let asking @ [_, ..] = &names(&|step| !step.candidate.skill.allowed_tools.is_empty())[..]
        {
            blocks.push(Block::Warning(format!(
                "There the agent may use, without asking you, the tools that these ask for: {}.",
                asking.join(", ")
            )));
        }
    }
    blocks.push(Block::fact(
        "Note",
        "Installing runs nothing and fetches no dependency.",
    ));
    blocks
}
