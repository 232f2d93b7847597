//! Files that a person cannot read, told by how they start.

use skillhost_shared::EntryPath;

/// Formats that are ZIP archives underneath, but documents to their users.
const DOCUMENTS: &[&str] = &[
    "docx", "dotx", "xlsx", "xltx", "pptx", "potx", "odt", "ods", "odp", "epub", "npz", "kmz",
    "key", "sketch", "3mf",
];

/// The name of the archive format that `start` begins.
pub fn archive_format(start: &[u8]) -> Option<&'static str> {
    Some(match start {
        [b'P', b'K', 3, 4, ..] => "ZIP",
        [0x1f, 0x8b, 8, ..] => "gzip",
        [b'7', b'z', 0xbc, 0xaf, ..] => "7z",
        [b'R', b'a', b'r', b'!', 0x1a, ..] => "RAR",
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "xz",
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => "bzip2",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "Zstandard",
        [b'x', b'a', b'r', b'!', 0, ..] => "xar",
        [b'M', b'S', b'C', b'F', 0, ..] => "cabinet",
        _ if start.starts_with(b"!<arch>\n") => "Unix ar",
        _ if start.get(257..262) == Some(b"ustar") && start[..257].contains(&0) => "plain tar",
        _ => return None,
    })
}

/// Whether a ZIP is a document by its name and by its content.
pub fn is_document(path: &EntryPath, content: &[u8]) -> bool {
    let has = |part: &str| memchr::memmem::find(content, part.as_bytes()).is_some();
    DOCUMENTS.contains(&&*path.extension())
        && [
            "[Content_Types].xml",
            "mimetype",
            ".npy",
            ".kml",
            ".iwa",
            "document.json",
        ]
        .into_iter()
        .any(has)
}

/// The name of the kind of compiled code that `content` is.
pub fn code_format(content: &[u8]) -> Option<&'static str> {
    Some(match content {
        [0x7f, b'E', b'L', b'F', ..] => "ELF",
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..] => "Mach-O",
        [0xca, 0xfe, 0xba, 0xbe | 0xbf, ..] => "Mach-O or Java",
        [0, b'a', b's', b'm', ..] => "WebAssembly",
        [_, 0x0c..=0x0f, b'\r', b'\n', 0..=3, 0, 0, 0, ..] => "Python bytecode",
        [b'M', b'Z', ..] => {
            let header = u32::from_le_bytes(*content.get(0x3c..)?.first_chunk()?);
            content
                .get(header as usize..)?
                .starts_with(b"PE\0\0")
                .then_some("Windows")?
        }
        _ => return None,
    })
}
