//! The tools over installed skills.

use schemars::JsonSchema;
use serde::Deserialize;
use skillhost_engine::gate::Tolerance;
use skillhost_engine::ops::{show, uninstall, update};
use skillhost_shared::SkillRoot;

use super::{Tool, ToolImpact};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListArguments {
    /// next_offset of the page before.
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DescribeArguments {
    /// A skill's name or id.
    #[serde(alias = "skill")]
    name: String,
    /// A file of the skill, or a folder to list ("." for all). Default: SKILL.md.
    path: Option<SkillRoot>,
    /// next_offset of the page before.
    #[serde(default)]
    offset: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NameArgument {
    /// A skill's name or id.
    name: String,
}

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "skill_list",
            ToolImpact::Reads,
            "List installed skills with their scope and whether each is enabled. Only a person can enable one. \
             unsaved_workspaces is earlier work that workspace_open can resume.",
            |call, arguments: ListArguments| show::list(call, arguments.offset),
        ),
        Tool::new(
            "skill_describe",
            ToolImpact::Reads,
            "Read an enabled skill's instructions (SKILL.md) and file list, or one of its text files. Do this before \
             using a skill.",
            |call, DescribeArguments { name, path, offset }| show::describe(call, &name, path, offset),
        ),
        Tool::new(
            "skill_update",
            ToolImpact::Destroys,
            "Update a managed skill from its source. The person sees what changed and must approve.",
            |call, NameArgument { name }| {
                update::update(call, &[name], Tolerance { accept_findings: true, discard_edits: false })
            },
        )
        .asking()
        .online()
        .idempotent(),
        Tool::new(
            "skill_uninstall",
            ToolImpact::Destroys,
            "Delete a managed skill. The person must approve.",
            |call, NameArgument { name }| uninstall::uninstall(call, &[name]),
        )
        .asking()
        .idempotent(),
    ]
}
