//! Random identifiers, a type for each thing that has one.

use std::str::FromStr;

use skillhost_shared::{Error, checked_string};

/// `bytes` random bytes in hexadecimal.
pub fn random_hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).expect("the system's random source works");
    let nibbles = random.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    nibbles
        .flat_map(|nibble| char::from_digit(nibble.into(), 16))
        .collect()
}

const ID_BYTES: usize = 8;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident = $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(String);

        impl $name {
            /// A new id.
            pub fn random() -> Self {
                Self(format!("{}_{}", $prefix, random_hex(ID_BYTES)))
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                check($prefix, text).map(Self)
            }
        }

        checked_string!($name);
    )*};
}

fn check(prefix: &str, text: &str) -> Result<String, Error> {
    match text
        .strip_prefix(prefix)
        .and_then(|rest| rest.strip_prefix('_'))
    {
        // Folding spares a branch on each random digit, which shows in a long list.
        Some(digits)
            if digits.len() == ID_BYTES * 2
                && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) =>
        {
            Ok(text.to_owned())
        }
        _ => Err(Error::invalid(
            format!("`{text}` is not an id of the form {prefix}_0123456789abcdef"),
            "Copy the id from the result that gave it.",
        )),
    }
}

ids! {
    /// A request for a person's decision.
    ApprovalId = "approval";
    /// A workspace.
    WorkspaceId = "ws";
    /// A staged package.
    ArtifactId = "artifact";
    /// One command or tool call.
    CallId = "call";
    /// One launch of a serving host.
    HostId = "host";
    /// A project's id, which stays the same when the project moves.
    ProjectId = "project";
    /// One run of a script.
    RunId = "run";
    /// A skill, through all its versions.
    SkillId = "skill";
    /// An "always allow".
    StandingId = "always";
    /// A task. A client is known by the id of its default task.
    TaskId = "task";
    /// A folder in the store.
    VersionId = "v";
}
