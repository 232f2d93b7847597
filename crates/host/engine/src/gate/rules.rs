//! Applies a team's policy. A refusal comes before any card, so no answer, flag or standing approval gets past it.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::codes::Code;
use skillhost_model::settings::{PolicyRules, SourcePattern};
use skillhost_shared::{Error, HostName, Result, SkillName};
use skillhost_sources::package::{Finding, Signature, SignatureStatus, SkillReport};
use skillhost_sources::source::Address;
use skillhost_store::registry::Provenance;

use crate::call::Call;
use crate::ops::lookup::Installed;
use crate::ops::review::current_signature;

/// Something that an operation wants and a policy may forbid.
pub(crate) enum Claim<'a> {
    /// Fetching a package, whose skills are judged later.
    Fetch(Address),
    /// Installing a version of a skill.
    Install {
        name: &'a SkillName,
        provenance: &'a Provenance,
        report: &'a SkillReport,
        /// What comparing it with the installed version found.
        new_findings: &'a [Finding],
    },
    /// Enabling, reading, running or copying an installed skill.
    Use(Installed),
    /// Granting a host name to a script or a workspace.
    Host(&'a HostName),
    /// Running scripts with all of the user's rights.
    Unsandboxed,
    /// Giving an agent copies of skills, whose scripts it runs itself.
    Link(&'a str),
}

/// One way in which something is against a policy.
#[derive(Debug, Clone, Serialize)]
pub struct Violation {
    /// The skill, if it is about one.
    pub skill: Option<SkillName>,
    /// The setting that forbids it, or `unreadable`.
    pub rule: &'static str,
    /// The file that has the rule.
    pub file: PathBuf,
    /// What is against the rule.
    pub message: String,
}

const UNREADABLE: &str = "unreadable";

impl From<&Violation> for Error {
    fn from(
        Violation {
            rule,
            file,
            message,
            ..
        }: &Violation,
    ) -> Self {
        let file = file.display();
        let hint = match *rule {
            UNREADABLE => format!(
                "Ask whoever keeps {file} to fix it. Until then, no skill is installed or used."
            ),
            _ => format!(
                "No approval overrides `{rule}` in {file}. Do not look for another way; ask whoever keeps that file."
            ),
        };
        Error::new(Code::PolicyDenied, message, hint)
    }
}

/// Fails, and records that, if one of `claims` is against a policy.
pub(crate) fn admit<'a>(call: &Call, claims: impl IntoIterator<Item = Claim<'a>>) -> Result<()> {
    for claim in claims {
        if let Some(violation) = violations(call, &claim)?.first() {
            // The refusal stands even if it cannot be recorded.
            let _ = call.audit(ActorName::Approvals, "policy_denied", json!(violation));
            return Err(violation.into());
        }
    }
    Ok(())
}

/// The policy files that cannot be read, each of which refuses every claim.
pub(crate) fn unreadable_files(call: &Call) -> Vec<Violation> {
    let files = call.policy().files.iter();
    let failures = files.filter_map(|file| Some((&file.path, file.rules.as_ref().err()?)));
    let violation = |(path, cause): (&PathBuf, _)| Violation {
        skill: None,
        rule: UNREADABLE,
        file: path.clone(),
        message: format!("the policy in {} cannot be read: {cause}", path.display()),
    };
    failures.map(violation).collect()
}

/// Every rule that `claim` is against.
pub(crate) fn violations(call: &Call, claim: &Claim<'_>) -> Result<Vec<Violation>> {
    let mut found = unreadable_files(call);
    if !found.is_empty() {
        return Ok(found);
    }
    for file in &call.policy().files {
        if let Ok(rules) = &file.rules {
            let mut check = Check {
                rules,
                file: &file.path,
                skill: None,
                found: &mut found,
            };
            check.claim(call, claim)?;
        }
    }
    Ok(found)
}

/// One claim against one file's rules.
struct Check<'a> {
    rules: &'a PolicyRules,
    file: &'a Path,
    skill: Option<SkillName>,
    found: &'a mut Vec<Violation>,
}

impl Check<'_> {
    fn refuse(&mut self, rule: &'static str, what: impl std::fmt::Display) {
        let about = self.skill.as_ref().map(|name| format!("{name}: "));
        self.found.push(Violation {
            skill: self.skill.clone(),
            rule,
            file: self.file.to_owned(),
            message: format!("{}the policy {what}", about.unwrap_or_default()),
        });
    }

    fn claim(&mut self, call: &Call, claim: &Claim<'_>) -> Result<()> {
        let rules = self.rules;
        match claim {
            Claim::Fetch(address) => {
                self.sources(std::slice::from_ref(address), SourcePattern::overlaps)
            }
            Claim::Install {
                name,
                provenance,
                report,
                new_findings,
            } => {
                self.skill = Some((*name).clone());
                self.provenance(provenance);
                self.findings(report.findings.iter().chain(*new_findings));
                self.signature(&report.signature);
            }
            Claim::Use(skill) => self.installed(call, skill)?,
            Claim::Host(host) => {
                let allowed = rules.allow_hosts.as_ref();
                if allowed.is_some_and(|all| !all.iter().any(|one| one.matches(host.as_str()))) {
                    self.refuse(
                        "allow_hosts",
                        format!("does not allow granting the host {host}"),
                    );
                }
            }
            Claim::Unsandboxed => self.unsandboxed("allows no run outside the sandbox"),
            Claim::Link(agent) => self.unsandboxed(format!(
                "does not allow linking {agent}, which runs scripts outside the sandbox"
            )),
        }
        Ok(())
    }

    fn unsandboxed(&mut self, what: impl std::fmt::Display) {
        match (self.rules.allow_unsandboxed, &self.rules.allow_hosts) {
            (Some(false), _) => self.refuse("allow_unsandboxed", what),
            (None, Some(_)) => self.refuse(
                "allow_hosts",
                format!("{what}, where a script reaches every host"),
            ),
            _ => {}
        }
    }

    fn installed(&mut self, call: &Call, skill: &Installed) -> Result<()> {
        self.skill = Some(skill.key().name.clone());
        match skill {
            Installed::Managed(skill) => self.provenance(&skill.version.provenance),
            Installed::External(_) => self.sources(&[Address::local()], SourcePattern::covers),
        }
        if self.rules.deny_findings.is_some() || self.rules.require_signature {
            let report = skill.manifest(call)?.report;
            self.findings(report.findings.iter());
            if self.rules.require_signature {
                self.signature(&current_signature(call, skill.path(), &report)?);
            }
        }
        Ok(())
    }

    fn provenance(&mut self, Provenance { origin, root, .. }: &Provenance) {
        if self.rules.allow_sources.is_some() {
            match &origin.addresses(root)[..] {
                [] => self.refuse(
                    "allow_sources",
                    format!("does not allow the source {origin}"),
                ),
                addresses => self.sources(addresses, SourcePattern::covers),
            }
        }
    }

    fn sources(&mut self, addresses: &[Address], allows: fn(&SourcePattern, &str) -> bool) {
        let Some(patterns) = &self.rules.allow_sources else {
            return;
        };
        for address in addresses {
            if !patterns
                .iter()
                .any(|pattern| allows(pattern, &address.place))
            {
                self.refuse(
                    "allow_sources",
                    format!("does not allow the source {address}"),
                );
            } else if address.is_from_anyone {
                let what = format!(
                    "does not allow a pull request or an attachment at {address}, since anyone can make one"
                );
                self.refuse("allow_sources", what);
            }
        }
    }

    fn findings<'a>(&mut self, mut findings: impl Iterator<Item = &'a Finding>) {
        let Some(least) = self.rules.deny_findings else {
            return;
        };
        if let Some(found) = findings.find(|finding| finding.severity <= least) {
            let Finding {
                severity,
                code,
                path,
                line,
                ..
            } = found;
            let what = format!("denies its {severity} finding {code} at {path}:{line}");
            self.refuse("deny_findings", what);
        }
    }

    fn signature(&mut self, signature: &Signature) {
        if self.rules.require_signature && signature.status != SignatureStatus::Verified {
            let reason = signature.reason.as_deref().unwrap_or("it has none");
            self.refuse(
                "require_signature",
                format!("requires a verified signature, but {reason}"),
            );
        }
    }
}
