//! Paths inside a package, a skill or a run.

use std::{fmt, path::Path, str::FromStr};

use crate::Error;

const MAX_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// A relative path with `/` between its names. It cannot leave the folder that it is joined to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryPath(String);

/// Why a text is not an [`EntryPath`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathError {
    /// The path has no component.
    Empty,
    /// The path starts at the root or at a drive.
    Absolute,
    /// A component of the path is `..`.
    Parent,
    /// The path has a control character.
    Control,
    /// The path, or one component, is longer than file systems allow.
    TooLong,
}

impl fmt::Display for PathError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("is empty"),
            Self::Absolute => f.write_str("is absolute"),
            Self::Parent => f.write_str("contains `..`"),
            Self::Control => f.write_str("contains a control character"),
            Self::TooLong => write!(
                f,
                "is over {MAX_BYTES} bytes, or has a name over {MAX_NAME_BYTES}"
            ),
        }
    }
}

impl EntryPath {
    /// Checks `text`. A backslash separates names too; `.` and empty names are dropped.
    pub fn new(text: &str) -> Result<Self, PathError> {
        if text.contains(char::is_control) {
            return Err(PathError::Control);
        }
        let names = text
            .split(['/', '\\'])
            .filter(|name| !matches!(*name, "" | "."));
        let mut path = String::with_capacity(text.len());
        for name in names {
            if name == ".." {
                return Err(PathError::Parent);
            }
            if !path.is_empty() {
                path.push('/');
            }
            path.push_str(name);
            if name.len() > MAX_NAME_BYTES || path.len() > MAX_BYTES {
                return Err(PathError::TooLong);
            }
        }
        let at_drive = matches!(path.as_bytes(), [drive, b':'] | [drive, b':', b'/', ..] if drive.is_ascii_alphabetic());
        if at_drive || text.starts_with(['/', '\\']) {
            return Err(PathError::Absolute);
        }
        if path.is_empty() {
            return Err(PathError::Empty);
        }
        Ok(Self(path))
    }

    /// The path's components, outermost first.
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split('/')
    }

    /// The path's last component.
    pub fn file_name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// What follows the last dot of its last name, in lower case. Empty if there is no dot.
    pub fn extension(&self) -> String {
        self.file_name()
            .rsplit_once('.')
            .map_or("", |(_, extension)| extension)
            .to_ascii_lowercase()
    }

    /// The folder that holds this path.
    pub fn parent(&self) -> SkillRoot {
        SkillRoot(
            self.0
                .rsplit_once('/')
                .map(|(folder, _)| Self(folder.to_owned())),
        )
    }

    /// Whether any component of the path starts with a dot.
    pub fn is_hidden(&self) -> bool {
        self.names().any(|name| name.starts_with('.'))
    }
}

impl FromStr for EntryPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::new(text).map_err(|fault| {
            Error::invalid(
                format!("the path `{text}` {fault}"),
                "Give a relative path, such as scripts/main.py.",
            )
        })
    }
}

impl AsRef<Path> for EntryPath {
    fn as_ref(&self) -> &Path {
        Path::new(&self.0)
    }
}

crate::checked_string!(EntryPath);

/// A folder in a package, such as the one that holds a `SKILL.md`. The top is written `.`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SkillRoot(Option<EntryPath>);

impl SkillRoot {
    /// The top of the package.
    pub const TOP: Self = Self(None);

    /// The folder's path, unless it is the top.
    pub fn path(&self) -> Option<&EntryPath> {
        self.0.as_ref()
    }

    /// The folder's path as text.
    pub fn as_str(&self) -> &str {
        self.0.as_ref().map_or(".", EntryPath::as_str)
    }

    /// The rest of `path` if it lies below this folder.
    pub fn strip<'a>(&self, path: &'a EntryPath) -> Option<&'a str> {
        match &self.0 {
            None => Some(path.as_str()),
            Some(folder) => path
                .as_str()
                .strip_prefix(folder.as_str())?
                .strip_prefix('/'),
        }
    }

    /// Where `inner` is as seen from this folder, if it is this folder or lies below it.
    pub fn relative(&self, inner: &Self) -> Option<Self> {
        if self == inner {
            return Some(Self::TOP);
        }
        self.strip(inner.path()?)?.parse().ok()
    }
}

impl From<EntryPath> for SkillRoot {
    fn from(path: EntryPath) -> Self {
        Self(Some(path))
    }
}

impl FromStr for SkillRoot {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match EntryPath::new(text) {
            Err(PathError::Empty) => Ok(Self::TOP),
            _ => text.parse::<EntryPath>().map(Self::from),
        }
    }
}

impl fmt::Display for SkillRoot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

crate::string_form!(SkillRoot);

#[cfg(test)]
mod tests {
    use std::path::Component;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_fault_is_named() {
        for (text, fault) in [
            ("./", PathError::Empty),
            ("/etc/passwd", PathError::Absolute),
            (r"C:\x", PathError::Absolute),
            (r"\\server\x", PathError::Absolute),
            (r"a\..\b", PathError::Parent),
            ("a\nb", PathError::Control),
            (&"a".repeat(256), PathError::TooLong),
        ] {
            assert_eq!(EntryPath::new(text), Err(fault), "{text}");
        }
        assert_eq!(EntryPath::new(r"./a\b//c/").unwrap().as_str(), "a/b/c");
    }

    #[test]
    fn a_root_holds_only_what_lies_below_it() {
        let root: SkillRoot = "a/b".parse().unwrap();
        assert_eq!(root.strip(&"a/b/c".parse().unwrap()), Some("c"));
        assert_eq!(root.strip(&"a/bc".parse().unwrap()), None);
        assert_eq!(root.relative(&root), Some(SkillRoot::TOP));
        assert_eq!(root.relative(&SkillRoot::TOP), None);
    }

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn an_accepted_path_stays_inside(text in r"[ac:./\\]{0,12}") {
            if let Ok(path) = EntryPath::new(&text) {
                prop_assert!(Path::new(path.as_str()).components().all(|part| matches!(part, Component::Normal(_))));
                prop_assert_eq!(EntryPath::new(path.as_str()), Ok(path));
            }
        }
    }
}
