//! Builders of packages.
//!
//! ```ignore
//! let pdf = Tree::skill("pdf").script("scripts/run.py", "print(1)");
//! let archive = Tree::new().with("skills/pdf", &pdf).github_zip("repo-main", COMMIT);
//! ```

use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use flate2::{Compression, write::GzEncoder};
use skillhost_shared::{Digest, SkillFile, skill_digest};
use zip::{ZipWriter, write::SimpleFileOptions};

/// A commit for [`Tree::github_zip`].
pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

#[derive(Debug, Clone)]
enum Node {
    File { content: Vec<u8>, mode: u32 },
    Link(String),
    Folder,
}

/// Files, links and folders, which can be packed in any form. Paths are written as given, however bad.
#[derive(Debug, Clone, Default)]
pub struct Tree(Vec<(String, Node)>);

/// A `SKILL.md` that follows the specification, described as "The `name` skill.".
pub fn skill_md(name: &str) -> String {
    format!("---\nname: {name}\ndescription: The {name} skill.\n---\n\n# {name}\n")
}

/// `size` bytes that do not compress, the same every time.
pub fn noise(size: usize) -> Vec<u8> {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut bytes = Vec::with_capacity(size + 8);
    while bytes.len() < size {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        bytes.extend_from_slice(&state.to_le_bytes());
    }
    bytes.truncate(size);
    bytes
}

impl Tree {
    /// An empty tree.
    pub fn new() -> Self {
        Self::default()
    }

    /// A skill at the top, with only its [`skill_md`].
    pub fn skill(name: &str) -> Self {
        Self::new().file("SKILL.md", skill_md(name))
    }

    /// A skill of each name, under `skills/`.
    pub fn skills(names: &[&str]) -> Self {
        names.iter().fold(Self::new(), |tree, name| {
            tree.with(&format!("skills/{name}"), &Self::skill(name))
        })
    }

    fn add(mut self, path: &str, node: Node) -> Self {
        match self.0.iter_mut().find(|(other, _)| other == path) {
            Some((_, earlier)) => *earlier = node,
            None => self.0.push((path.to_owned(), node)),
        }
        self
    }

    /// Adds or replaces a file with mode 0644.
    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.file_with_mode(path, content, 0o644)
    }

    /// Adds or replaces a file with mode 0755.
    pub fn script(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.file_with_mode(path, content, 0o755)
    }

    /// Adds or replaces a file.
    pub fn file_with_mode(self, path: &str, content: impl AsRef<[u8]>, mode: u32) -> Self {
        self.add(
            path,
            Node::File {
                content: content.as_ref().to_vec(),
                mode,
            },
        )
    }

    /// Adds `count` empty files under `many/`.
    pub fn empty_files(mut self, count: usize) -> Self {
        self.0.extend((0..count).map(|n| {
            (
                format!("many/{n}"),
                Node::File {
                    content: Vec::new(),
                    mode: 0o644,
                },
            )
        }));
        self
    }

    /// Adds a symbolic link.
    pub fn link(self, path: &str, target: &str) -> Self {
        self.add(path, Node::Link(target.to_owned()))
    }

    /// Adds an entry for a folder.
    pub fn folder(self, path: &str) -> Self {
        self.add(path, Node::Folder)
    }

    /// Adds all of `inner` under `folder`.
    pub fn with(mut self, folder: &str, inner: &Self) -> Self {
        self.0.extend(
            inner
                .0
                .iter()
                .map(|(path, node)| (format!("{folder}/{path}"), node.clone())),
        );
        self
    }

    /// The digest of a skill that has exactly these files.
    pub fn digest(&self) -> Digest {
        let files = self.0.iter().filter_map(|(path, node)| {
            let Node::File { content, mode } = node else {
                return None;
            };
            let size = content.len() as u64;
            let executable = mode & 0o100 != 0;
            Some(SkillFile {
                path: path.parse().unwrap(),
                size,
                sha256: Digest::of(content),
                executable,
            })
        });
        skill_digest(&files.collect::<Vec<_>>())
    }

    /// As a deflated ZIP.
    pub fn zip(&self) -> Vec<u8> {
        self.zip_with(SimpleFileOptions::default(), "")
    }

    /// As a ZIP that is not compressed, so that no ratio limits it and its bytes can be patched.
    pub fn stored_zip(&self) -> Vec<u8> {
        self.zip_with(
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
            "",
        )
    }

    /// As GitHub serves a repository: under `wrapper`, with `commit` as the comment.
    pub fn github_zip(&self, wrapper: &str, commit: &str) -> Vec<u8> {
        Self::new()
            .folder(wrapper)
            .with(wrapper, self)
            .zip_with(SimpleFileOptions::default(), commit)
    }

    /// As a ZIP with these options for each entry.
    pub fn zip_with(&self, options: SimpleFileOptions, comment: &str) -> Vec<u8> {
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        writer.set_comment(comment).unwrap();
        for (path, node) in &self.0 {
            match node {
                Node::File { content, mode } => {
                    writer
                        .start_file(path, options.unix_permissions(*mode))
                        .unwrap();
                    writer.write_all(content).unwrap();
                }
                Node::Link(target) => writer.add_symlink(path, target, options).unwrap(),
                Node::Folder => writer.add_directory(path, options).unwrap(),
            }
        }
        writer.finish().unwrap().into_inner()
    }

    /// As a tar archive that is not compressed.
    pub fn tar(&self) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (path, node) in &self.0 {
            let mut header = tar::Header::new_gnu();
            let (kind, mode, content) = match node {
                Node::File { content, mode } => (tar::EntryType::Regular, *mode, &content[..]),
                Node::Folder => (tar::EntryType::Directory, 0o755, &[][..]),
                Node::Link(target) => {
                    header.set_link_name_literal(target).unwrap();
                    (tar::EntryType::Symlink, 0o777, &[][..])
                }
            };
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(content.len() as u64);
            // The library would refuse a bad path, so one that fits is written directly.
            if let Some(name) = header.as_old_mut().name.get_mut(..path.len()) {
                name.copy_from_slice(path.as_bytes());
                header.set_cksum();
                builder.append(&header, content).unwrap();
            } else {
                builder.append_data(&mut header, path, content).unwrap();
            }
        }
        builder.into_inner().unwrap()
    }

    /// As a tar.gz.
    pub fn tar_gz(&self) -> Vec<u8> {
        gzip(&self.tar())
    }

    /// Writes the tree into `folder`, which is made if need be and given back.
    pub fn write_to(&self, folder: impl AsRef<Path>) -> PathBuf {
        for (path, node) in &self.0 {
            let path = folder.as_ref().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match node {
                Node::File { content, mode } => {
                    fs::write(&path, content).unwrap();
                    fs::set_permissions(&path, fs::Permissions::from_mode(*mode)).unwrap();
                }
                Node::Link(target) => symlink(target, &path).unwrap(),
                Node::Folder => fs::create_dir_all(&path).unwrap(),
            }
        }
        folder.as_ref().to_owned()
    }
}

/// `bytes` as a gzip file.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
