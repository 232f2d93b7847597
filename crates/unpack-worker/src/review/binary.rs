//! Files that a person cannot read, told by their signatures.

use memchr::memmem;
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

/// The format of an archive that starts later in `content`. A signature is short, so what follows it must fit too.
pub fn embedded_archive(content: &[u8], is_binary: bool) -> Option<&'static str> {
    type Fits = fn(&[u8]) -> bool;
    const SIGNATURES: [(&str, &[u8], Fits); 7] = [
        ("ZIP", b"PK\x01\x02", |rest| {
            memmem::find(rest, b"PK\x05\x06").is_some()
        }),
        ("gzip", b"\x1f\x8b\x08", |rest| {
            matches!(rest, [0..32, _, _, _, _, 0 | 2 | 4, 0..=13 | 19 | 255, ..])
        }),
        ("7z", b"7z\xbc\xaf\x27\x1c", |_| true),
        ("RAR", b"Rar!\x1a\x07", |_| true),
        ("xz", b"\xfd7zXZ\0", |_| true),
        ("bzip2", b"1AY&SY", |rest| {
            !rest[..rest.len().min(16)].is_ascii()
        }),
        ("plain tar", b"\0ustar", |rest| {
            rest.starts_with(b"\x0000") || rest.starts_with(b"  \0")
        }),
    ];
    // Parquet compresses each of its pages as a stream of its own.
    if content.starts_with(b"PAR1") && content.ends_with(b"PAR1") && is_binary {
        return None;
    }
    let found = SIGNATURES.into_iter().find(|(format, signature, fits)| {
        // If a ZIP's first record has no end after it, no later one has.
        let tries = if *format == "ZIP" { 1 } else { usize::MAX };
        memmem::find_iter(content, signature)
            .take(tries)
            .any(|at| fits(&content[at + signature.len()..]))
    });
    // Four bytes alone turn up in other binary data by chance.
    let has_zstandard = || !is_binary && memmem::find(content, b"\x28\xb5\x2f\xfd").is_some();
    found
        .map(|(format, ..)| format)
        .or_else(|| has_zstandard().then_some("Zstandard"))
}

/// The kind of compiled code that starts later in `content`.
pub fn embedded_code(content: &[u8]) -> Option<&'static str> {
    memmem::find_iter(content, b"\x7fELF")
        .any(|at| matches!(content[at + 4..], [1 | 2, 1 | 2, 1, ..]))
        .then_some("ELF")
}

/// Whether a ZIP is a document by its name and by its content.
pub fn is_document(path: &EntryPath, content: &[u8]) -> bool {
    let has = |part: &str| memmem::find(content, part.as_bytes()).is_some();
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
