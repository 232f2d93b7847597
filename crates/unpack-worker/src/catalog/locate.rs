//! Works out a row's id, its source and whether there are files behind it.

const HERMES_SKILLS: &str = "NousResearch/hermes-agent/skills";
const COMMUNITY: &str = "OpenHuman";

/// A source's label in the Hermes aggregate, its name in `skills-index.json`, and what its ids start with.
const SOURCES: [(&str, &str, &str); 7] = [
    ("ClawHub", "clawhub", "clawhub/"),
    ("skills.sh", "skills-sh", "skills-sh/"),
    ("GitHub", "github", ""),
    ("LobeHub", "lobehub", "lobehub/"),
    ("browse.sh", "browse-sh", "browse-sh/"),
    ("optional", "official", "official/"),
    ("Well-Known", "well-known", ""),
];

/// What a row says about where it is from.
pub struct Locators<'a> {
    pub name: &'a str,
    pub source: Option<String>,
    pub install_identifier: Option<String>,
    pub identifier: Option<String>,
    pub docs_path: Option<String>,
    pub source_url: Option<&'a str>,
    /// The `id` of a row of the OpenHuman index.
    pub community_id: Option<String>,
    pub has_download: bool,
}

/// Where a row is from.
pub struct Located {
    pub id: String,
    pub source: String,
    pub installable: bool,
}

/// `None` for a row that has neither a source nor any kind of id.
pub fn locate(row: Locators<'_>) -> Option<Located> {
    let known = row.source.as_deref().and_then(|source| {
        SOURCES.iter().find(|(label, name, _)| {
            source.eq_ignore_ascii_case(label) || source.eq_ignore_ascii_case(name)
        })
    });
    let prefix = known.map_or("", |(_, _, prefix)| prefix);
    let source = known.map(|(label, ..)| (*label).to_owned()).or(row.source);
    let id = (row.install_identifier)
        .or_else(|| {
            row.identifier.map(|id| {
                if id.starts_with(prefix) {
                    id
                } else {
                    format!("{prefix}{id}")
                }
            })
        })
        .or_else(|| hermes_folder(&row.docs_path?, row.name))
        .or_else(|| github_folder(row.source_url?));
    if let Some(id) = id {
        // LobeHub lists agent prompts, which have no SKILL.md.
        let installable = row.has_download || !id.starts_with("lobehub/");
        return Some(Located {
            id,
            source: source.unwrap_or_else(|| "other".into()),
            installable,
        });
    }
    let (id, source) = match row.community_id {
        Some(id) => (
            format!("openhuman/{id}"),
            source.unwrap_or_else(|| COMMUNITY.into()),
        ),
        // The colon keeps such an id from naming a repository, or another row.
        None => source.map(|source| (format!("{}:{}", source.to_lowercase(), row.name), source))?,
    };
    Some(Located {
        id,
        source,
        installable: row.has_download,
    })
}

/// Undoes `<bundled|optional>/<category>/<category>-[<group>-]<folder>`.
fn hermes_folder(docs_path: &str, name: &str) -> Option<String> {
    let (root, rest) = match docs_path.split_once('/')? {
        ("bundled", rest) => (HERMES_SKILLS, rest),
        ("optional", rest) => ("official", rest),
        _ => return None,
    };
    let (category, page) = rest.split_once('/')?;
    let folder = page.strip_prefix(category)?.strip_prefix('-')?;
    Some(
        match folder
            .strip_suffix(name)
            .and_then(|group| group.strip_suffix('-'))
        {
            _ if folder == category => format!("{root}/{folder}"),
            Some(group) => format!("{root}/{category}/{group}/{name}"),
            None => format!("{root}/{category}/{folder}"),
        },
    )
}

/// `owner/repo/path`, from the page of a folder on a default branch. An id cannot name another branch.
fn github_folder(url: &str) -> Option<String> {
    let parts: Vec<_> = url
        .strip_prefix("https://github.com/")?
        .trim_end_matches('/')
        .splitn(5, '/')
        .collect();
    match parts[..] {
        _ if url.contains(['?', '#', '%']) => None,
        [owner, repo] => Some(format!("{owner}/{repo}")),
        [owner, repo, "tree", "main" | "master" | "HEAD", path] => {
            Some(format!("{owner}/{repo}/{path}"))
        }
        _ => None,
    }
}
