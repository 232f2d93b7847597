//! Which of the user's files are never written, and which are written only under a warning.
//!
//! A path is checked by its real path, in any case, and also by the name of any link that leads to
//! it: if `AGENTS.md` is a link to `docs/guide.md`, an agent obeys that file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::git::{Config, GIT, Repository, is_git_folder};
use crate::protected::{ProtectedPlaces, fold, lies_in, real_path};
use skillhost_model::files::exists;

const IN_GIT: &str = "Git's own folders are never written";
const GIT_RUNS: &str = "Git takes its hooks or its config from there, so it is never written";
const UNKNOWN_HOOKS: &str = "Git's config there is not valid or has too many includes, so its hooks cannot be found; fix it";
const AGENTS: &str =
    "agents' skill folders and settings are never written; it can be saved in another folder";
const LOCK_FILE: &str = "skillhost's lock file is never written";
const OWN: &str = "skillhost's own folders are never written";
const PRIVATE: &str = "folders of keys and private settings are never written";

const OBEYED: &str = "an agent obeys this file";
const CI: &str = "CI or a Git hook runs this file";
const EDITOR: &str = "an editor or a shell runs this file by itself";
const MANIFEST: &str = "package managers and build tools run what this file names";
const GIT_OBEYS: &str = "this file decides what Git shows and how it treats files";
const PYTHON: &str = "Python runs this file by itself";
const ON_PATH: &str = "its folder is on your PATH";
const HIDDEN: &str = "it is hidden, and tools often read such files by themselves";

/// What may be done with a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WriteVerdict {
    /// The file is never written, for this reason.
    Never(&'static str),
    /// The file is written with this warning.
    Warn(&'static str),
    /// The file is written without a warning.
    Plain,
}

use WriteVerdict::{Never, Plain, Warn};

/// The guarded names, in their usual case. Each may be anywhere in a path, and covers all that is
/// below it.
#[rustfmt::skip]
const NAMED: &[(WriteVerdict, &[&str])] = &[
    (Never(IN_GIT), &[GIT, "GIT~1"]),
    (Never(GIT_RUNS), &[".gitconfig", ".config/git"]),
    (Never(LOCK_FILE), &["skillhost.lock"]),
    (Never(PRIVATE), &[".ssh", ".gnupg", ".aws"]),
    (Never(AGENTS), &[
        ".agents", ".agent", ".amp", ".claude", ".claude.json", ".cline", ".codex", ".continue", ".copilot",
        ".cursor", ".gemini", ".goose", ".hermes", ".kiro", ".openclaw", ".opencode", ".qwen", ".roo",
        ".windsurf", ".mcp.json", "opencode.json", "opencode.jsonc", ".aider.conf.yml", ".github/skills",
        ".github/hooks", ".vscode/mcp.json", ".config/agents", ".config/amp", ".config/goose",
        ".config/opencode", "claude_desktop_config.json",
    ]),
    (Warn(OBEYED), &[
        "AGENTS.md", "AGENTS.override.md", "AGENT.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", "QWEN.md",
        "SKILL.md", ".cursorrules", ".clinerules", ".windsurfrules", ".goosehints", "copilot-instructions.md",
        ".github/instructions", ".github/prompts", ".github/agents", ".claude-plugin",
    ]),
    (Warn(CI), &[
        ".github/workflows", ".github/actions", ".gitlab-ci.yml", ".circleci", ".buildkite", ".travis.yml",
        "Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml", ".husky", ".githooks",
        ".pre-commit-config.yaml", "lefthook.yml",
    ]),
    (Warn(EDITOR), &[
        ".vscode", ".idea", ".zed", ".devcontainer", ".envrc", ".dir-locals.el", ".exrc", ".nvim.lua",
        "mise.toml", ".mise.toml",
    ]),
    (Warn(MANIFEST), &[
        "package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml", "pnpm-workspace.yaml", "bun.lock",
        "bunfig.toml", "deno.json", ".npmrc", ".yarnrc.yml", "node_modules", "pyproject.toml", "setup.py",
        "setup.cfg", "requirements.txt", "uv.lock", "uv.toml", "Pipfile", "tox.ini", "noxfile.py", "Cargo.toml",
        "Cargo.lock", "build.rs", ".cargo", "rust-toolchain.toml", "go.mod", "Gemfile", "Rakefile",
        "composer.json", "pom.xml", "build.gradle", "build.gradle.kts", "Makefile", "GNUmakefile", "justfile",
        "CMakeLists.txt", "Dockerfile", "compose.yaml", "docker-compose.yml",
    ]),
    (Warn(GIT_OBEYS), &[".gitignore", ".gitattributes", ".gitmodules", ".ignore"]),
    (Warn(PYTHON), &["sitecustomize.py", "usercustomize.py", "conftest.py"]),
];

const ENDINGS: [(&str, &str); 4] = [
    (".pyc", PYTHON),
    (".pth", PYTHON),
    (".code-workspace", EDITOR),
    (".desktop", EDITOR),
];

/// What in an agent's folder is often a link to a visible one.
const LINKED_IN_AGENTS: [&str; 6] = [
    "skills",
    "commands",
    "agents",
    "hooks",
    "rules",
    "settings.json",
];

/// Checks the real paths that a save or an export would write.
#[derive(Debug)]
pub struct Guard<'a> {
    around: &'a ProtectedPlaces,
    /// [`NAMED`], in the form that paths are compared in.
    named: Vec<(String, WriteVerdict)>,
    /// Real paths that have a verdict, with all that is below them.
    places: Vec<(PathBuf, WriteVerdict)>,
    /// The folders whose links and Git config are in `places`.
    surveyed: HashSet<PathBuf>,
    /// Each file that is to be written, and each folder above one, in folded form.
    planned: HashSet<String>,
}

/// `path` with each name folded, and a slash on both sides of each.
fn folded(path: &Path) -> String {
    let names = path.iter().filter(|name| *name != "/");
    names.fold("/".to_owned(), |text, name| text + &fold(name) + "/")
}

impl<'a> Guard<'a> {
    /// A guard for writing all of `targets` together.
    pub fn new<'b>(
        around: &'a ProtectedPlaces,
        targets: impl IntoIterator<Item = &'b Path>,
    ) -> Self {
        let named = NAMED.iter().flat_map(|(verdict, names)| {
            names.iter().map(|name| (folded(Path::new(name)), *verdict))
        });
        let own = around.own.iter().map(|path| (path.clone(), Never(OWN)));
        let agents = around
            .skill_folders
            .iter()
            .map(|path| (path.clone(), Never(AGENTS)));
        let mut guard = Self {
            named: named.collect(),
            places: own.chain(agents).collect(),
            surveyed: HashSet::new(),
            planned: HashSet::new(),
            around,
        };
        if let Some(home) = &around.home {
            guard.survey(home);
            guard.protect_config(&Config::read(Some(home), &[]), home);
        }
        for target in targets {
            guard.planned.extend(target.ancestors().map(folded));
            target
                .ancestors()
                .skip(1)
                .for_each(|folder| guard.survey(folder));
        }
        guard
    }

    /// Takes in where the links and the Git config of `folder` lead.
    pub fn survey(&mut self, folder: &Path) {
        if !self.surveyed.insert(folder.to_owned()) {
            return;
        }
        for (verdict, names) in NAMED {
            for path in names.iter().map(|name| folder.join(name)) {
                if !exists(&path) {
                    continue;
                }
                if *verdict == Never(AGENTS) {
                    for inner in LINKED_IN_AGENTS {
                        self.protect_with_entries(&path.join(inner), *verdict);
                    }
                }
                self.protect_with_entries(&path, *verdict);
            }
        }
        if let Some(repository) = Repository::at(folder, self.around.home.as_deref()) {
            self.protect(&repository.own, Never(IN_GIT));
            self.protect(&repository.common, Never(IN_GIT));
            self.protect_with_entries(&repository.common, Never(IN_GIT));
            self.protect_with_entries(&repository.common.join("hooks"), Never(GIT_RUNS));
            self.protect_config(&repository.config, folder);
        }
    }

    fn protect_config(&mut self, config: &Config, top: &Path) {
        if config.incomplete.is_some() {
            self.protect(top, Never(UNKNOWN_HOOKS));
        }
        for hooks in config.paths("core.hookspath", top) {
            self.protect(&hooks, Never(GIT_RUNS));
            self.protect_with_entries(&hooks, Never(GIT_RUNS));
        }
        for included in &config.included {
            self.protect(included, Never(GIT_RUNS));
        }
    }

    fn protect(&mut self, path: &Path, verdict: WriteVerdict) {
        self.places.push((real_path(path), verdict));
    }

    /// Protects where `path` and its entries lead, as far as they are links.
    fn protect_with_entries(&mut self, path: &Path, verdict: WriteVerdict) {
        // Package managers link a project's own packages there, and those are ordinary source.
        let entries = std::fs::read_dir(path)
            .ok()
            .filter(|_| !path.ends_with("node_modules"));
        let entries = entries.into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        for path in links.map(|entry| entry.path()).chain([path.to_owned()]) {
            let real = real_path(&path);
            if real != path {
                self.places.push((real, verdict));
            }
        }
    }

    /// The verdict on the real path `target`. Hidden names count only below `base`, which the
    /// person has chosen.
    pub fn evaluate(&self, target: &Path, base: &Path) -> WriteVerdict {
        // An agent's worktree is an ordinary checkout.
        let text = folded(target).replace("/.claude/worktrees/", "/");
        let below_base = target.strip_prefix(base).unwrap_or(target);
        let text_below = folded(below_base);
        let by_name = self.named.iter().filter(|(name, verdict)| {
            let is_at_the_end =
                || text.ends_with(name) || name.starts_with("/.") && text.contains(name);
            match verdict {
                Never(_) => text.contains(name),
                _ => text_below.contains(name) || is_at_the_end(),
            }
        });
        let by_place = self
            .places
            .iter()
            .filter(|(place, _)| lies_in(target, place));
        let by_ending = ENDINGS
            .iter()
            .filter(|(ending, _)| text.trim_end_matches('/').ends_with(ending));
        let is_on_path = |folder: &PathBuf| target.parent().is_some_and(|parent| parent == folder);
        let verdicts = by_name.map(|(_, verdict)| *verdict);
        let verdicts = verdicts
            .chain(by_place.map(|(_, verdict)| *verdict))
            .chain(by_ending.map(|(_, why)| Warn(why)))
            .chain(self.around.hidden_link_to(target).map(|_| Never(PRIVATE)))
            .chain(self.is_in_a_repository(target).then_some(Never(IN_GIT)))
            .chain(
                self.around
                    .programs
                    .iter()
                    .any(is_on_path)
                    .then_some(Warn(ON_PATH)),
            );
        let is_hidden = crate::rules::has_hidden_name(below_base);
        verdicts
            .min()
            .unwrap_or(if is_hidden { Warn(HIDDEN) } else { Plain })
    }

    /// Whether Git would take a folder above `target` for a repository, once all is written.
    fn is_in_a_repository(&self, target: &Path) -> bool {
        target.ancestors().skip(1).any(|folder| {
            is_git_folder(|name| {
                let path = folder.join(name);
                self.planned.contains(&folded(&path)) || exists(&path)
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use proptest::prelude::*;

    use super::*;

    fn evaluate(top: &Path, paths: &[&str]) -> Vec<WriteVerdict> {
        let around = ProtectedPlaces::default();
        let paths: Vec<_> = paths.iter().map(|path| top.join(path)).collect();
        let guard = Guard::new(&around, paths.iter().map(PathBuf::as_path));
        paths.iter().map(|path| guard.evaluate(path, top)).collect()
    }

    #[test]
    fn links_and_git_config_pass_their_verdict_on() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        fs::create_dir_all(top.join(".git/hooks")).unwrap();
        fs::create_dir_all(top.join(".claude")).unwrap();
        fs::write(top.join(".git/HEAD"), "").unwrap();
        let config = "[Core]\n\thooksPath = \"my hooks\"\n[includeIf \"onbranch:x\"]\npath = ../shared.cfg\n";
        fs::write(top.join(".git/config"), config).unwrap();
        symlink("../kit", top.join(".claude/skills")).unwrap();
        symlink("docs/guide.md", top.join("AGENTS.md")).unwrap();
        symlink("../../check.sh", top.join(".git/hooks/pre-commit")).unwrap();

        let paths = [
            "my hooks/x",
            "shared.cfg",
            "check.sh",
            "kit/a/b",
            "docs/guide.md",
            "docs/a.md",
        ];
        let hooks = Never(GIT_RUNS);
        let expected = [hooks, hooks, hooks, Never(AGENTS), Warn(OBEYED), Plain];
        assert_eq!(evaluate(&top, &paths), expected);
    }

    #[test]
    fn a_repository_cannot_be_made_at_once_or_in_pieces() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let whole = ["a/HEAD", "a/objects/x", "a/refs/x", "a/config"];
        assert_eq!(evaluate(&top, &whole), [Never(IN_GIT); 4]);
        assert_eq!(evaluate(&top, &whole[1..]), [Plain; 3]);
        fs::create_dir_all(top.join("a/objects")).unwrap();
        fs::create_dir_all(top.join("a/refs")).unwrap();
        assert_eq!(evaluate(&top, &["a/HEAD"]), [Never(IN_GIT)]);
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn no_spelling_of_a_closed_name_passes(
            above in "([a-z]{1,3}/){0,3}",
            name in r"(?i:\.g\x{200c}?it|\.claude|skillhost\.lock|\.mcp\.json)[. ]?",
            below in "(/[a-z]{1,3}){0,2}",
        ) {
            let verdicts = evaluate(Path::new("/nowhere"), &[&format!("{above}{name}{below}")]);
            prop_assert!(matches!(verdicts[0], Never(_)));
        }
    }
}
