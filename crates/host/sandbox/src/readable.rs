//! What of the machine a script may read: the system's programs, and its interpreter's installation.

use std::fs;
use std::path::{Path, PathBuf};

/// Named one by one, because /usr/src, /usr/local/etc and /usr/local/var hold people's own files.
const PROGRAM_FOLDERS: [&str; 8] = [
    "bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include",
];

#[cfg(target_os = "linux")]
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system/cpu", "/var/cache/fontconfig",
    "/var/lib/ghostscript", "/var/lib/texmf", "/etc/alternatives", "/etc/ca-certificates", "/etc/crypto-policies",
    "/etc/fonts", "/etc/ghostscript", "/etc/ld.so.cache", "/etc/libreoffice", "/etc/localtime", "/etc/magic",
    "/etc/matplotlibrc", "/etc/mime.types", "/etc/os-release", "/etc/papersize", "/etc/perl", "/etc/pki/ca-trust",
    "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/etc/protocols", "/etc/services", "/etc/ssl/cert.pem",
    "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/texmf", "/etc/timezone", "/etc/ImageMagick-6", "/etc/ImageMagick-7",
    "/etc/chromium", "/etc/chromium.d",
    // Python's mimetypes and pip fail on a file of these kinds that they can see but not open.
    "/etc/apache2/mime.types", "/etc/httpd/conf/mime.types", "/usr/local/etc/mime.types", "/etc/debian_version",
    "/etc/lsb-release", "/etc/arch-release", "/etc/fedora-release", "/etc/redhat-release", "/etc/system-release",
];
#[cfg(not(target_os = "linux"))]
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/bin", "/sbin", "/nix/store", "/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes",
    "/Library/Apple", "/Library/Developer/CommandLineTools", "/Library/Fonts", "/private/etc/ssl",
    "/private/var/db/dyld", "/private/var/db/timezone", "/private/var/select", "/System/iOSSupport",
    "/private/etc/hosts", "/private/etc/protocols", "/private/etc/services", "/Library/Frameworks/Python.framework",
    // The programs in /usr/bin that stand in for Xcode's find it, and check its licence, through these.
    "/Applications/Xcode.app", "/private/var/db/xcode_select_link", "/Library/Preferences/com.apple.dt.Xcode.plist",
    // Python's mimetypes, which pip and openpyxl use, fails on a file that it can see but not open.
    "/private/etc/apache2/mime.types", "/usr/local/etc/mime.types",
];

/// An installation's own parts. Its top may hold credentials, as `.condarc` does.
const INSTALLATION: [&str; 9] = [
    "bin",
    "lib",
    "lib64",
    "libexec",
    "ssl",
    "pyvenv.cfg",
    "Python",
    "Python3",
    "Resources",
];
const CONDA: [&str; 3] = ["share", "fonts", "etc/fonts"];
/// Where Homebrew is on Apple's processors, and on Intel's.
const HOMEBREW_PREFIXES: &[&str] = if cfg!(target_os = "macos") {
    &["/opt/homebrew", "/usr/local"]
} else {
    &[]
};
const HOMEBREW: [&str; 9] = [
    "Cellar",
    "opt",
    "bin",
    "lib",
    "share",
    "Frameworks",
    "etc/fonts",
    "etc/openssl@3",
    "etc/ca-certificates",
];
/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

/// The system's programs, libraries and shared data.
pub fn system() -> Vec<PathBuf> {
    let programs = ["/usr", "/usr/local"]
        .into_iter()
        .flat_map(|top| PROGRAM_FOLDERS.map(|name| Path::new(top).join(name)));
    let homebrew = HOMEBREW_PREFIXES
        .iter()
        .flat_map(|top| HOMEBREW.map(|name| Path::new(top).join(name)));
    programs
        .chain(homebrew)
        .chain(SYSTEM.iter().map(PathBuf::from))
        .collect()
}

/// What `program` needs in order to run, beyond what `known` already has. `home` is the user's.
pub fn add_installation(known: &mut Vec<PathBuf>, program: &Path, home: Option<&Path>) {
    // A virtual environment leads through links to the installation that it was made from.
    let follow = |link: &PathBuf| {
        let target = link.parent()?.join(fs::read_link(link).ok()?);
        Some(
            if target.components().any(|part| part.as_os_str() == "..") {
                target.canonicalize().ok()?
            } else {
                target
            },
        )
    };
    let hops = std::iter::successors(Some(program.to_owned()), follow).take(MAX_LINKS);
    for hop in hops.chain(program.canonicalize()) {
        if !covers(known, &hop) {
            known.extend(parts(&hop, home));
        }
    }
}

/// Whether `path` lies in one of `readable`.
pub fn covers(readable: &[PathBuf], path: &Path) -> bool {
    readable.iter().any(|folder| path.starts_with(folder))
}

fn parts(program: &Path, home: Option<&Path>) -> Vec<PathBuf> {
    let within =
        |top: &Path, names: &[&str]| names.iter().map(|name| top.join(name)).collect::<Vec<_>>();
    if let Some(brew) = program
        .ancestors()
        .find(|folder| folder.ends_with("Cellar"))
        .and_then(Path::parent)
    {
        return within(brew, &HOMEBREW);
    }
    let Some(top) = program
        .parent()
        .filter(|folder| folder.ends_with("bin"))
        .and_then(Path::parent)
    else {
        return vec![program.to_owned()];
    };
    // These hold the user's own scripts and data beside the interpreter.
    if top.ends_with(".local")
        || top.ends_with(".cargo")
        || home.is_some_and(|home| home.starts_with(top))
    {
        let libraries = fs::read_dir(top.join("lib"))
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| {
                ["python3", "libpython3", "node_modules"]
                    .iter()
                    .any(|name| entry.file_name().to_string_lossy().starts_with(name))
            });
        return libraries
            .map(|entry| entry.path())
            .chain([program.to_owned()])
            .collect();
    }
    let conda = if top.join("conda-meta").is_dir() {
        &CONDA[..]
    } else {
        &[]
    };
    [within(top, &INSTALLATION), within(top, conda)].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interpreter_brings_its_installation_and_none_of_the_users_files() {
        for (program, needed, private) in [
            (
                "/h/u/.pyenv/versions/3.13.0/bin/python3",
                "/h/u/.pyenv/versions/3.13.0/lib/x",
                "/h/u/.pyenv/version",
            ),
            (
                "/h/u/miniconda3/bin/python3",
                "/h/u/miniconda3/ssl/cacert.pem",
                "/h/u/miniconda3/.condarc",
            ),
            (
                "/h/brew/Cellar/node/24.1.0/bin/node",
                "/h/brew/opt/icu4c/lib/x",
                "/h/brew/var/postgres",
            ),
            (
                "/h/u/.local/bin/node",
                "/h/u/.local/bin/node",
                "/h/u/.local/bin/backup.sh",
            ),
            ("/h/u/bin/node", "/h/u/bin/node", "/h/u/bin/backup.sh"),
            (
                "/h/u/Downloads/node",
                "/h/u/Downloads/node",
                "/h/u/Downloads/tax.pdf",
            ),
            (
                "/h/Xcode-beta.app/Python3.framework/Versions/3.9/bin/python3.9",
                "/h/Xcode-beta.app/Python3.framework/Versions/3.9/Python3",
                "/h/notes.txt",
            ),
            ("/usr/bin/node", "/usr/lib/x", "/usr/src/app/.env"),
        ] {
            let mut readable = system();
            add_installation(&mut readable, Path::new(program), Some(Path::new("/h/u")));
            assert!(covers(&readable, Path::new(needed)), "{needed}");
            assert!(!covers(&readable, Path::new(private)), "{private}");
        }
    }
}
