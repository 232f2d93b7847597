//! Where skillhost keeps what it has to move out of the way, but may not delete.

use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use skillhost_model::durable::flush;
use skillhost_model::ids::random_hex;
use skillhost_model::settings::Places;
use skillhost_shared::{IoContext, Result};

/// A new folder in the state, whose name begins with `label`.
pub fn new_folder(places: &Places, label: &str) -> Result<PathBuf> {
    let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    places.folder(&format!("set-aside/{label}.{time}.{}", random_hex(2)))
}

/// Moves the file or link at `path` in `from` to `to`, which may be on another disk.
pub fn move_out(from: &Dir, path: &Path, to: &Path) -> Result<()> {
    let folder = to.parent().unwrap_or(to);
    let name = Path::new(to.file_name().unwrap_or_default());
    skillhost_model::settings::create_private_folder(folder)?;
    let target = Dir::open_ambient_dir(folder, cap_std::ambient_authority()).at("open", folder)?;
    match from.rename(path, &target, name) {
        Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {}
        moved => return moved.at("set aside", path),
    }
    let kind = from.symlink_metadata(path).at("read", path)?;
    if kind.is_symlink() {
        let link = from.read_link_contents(path).at("read", path)?;
        std::os::unix::fs::symlink(link, to).at("create", to)?;
    } else if kind.is_file() {
        from.copy(path, &target, name).at("create", to)?;
        flush(to)?;
    }
    flush(folder)?;
    from.remove_file(path).at("remove", path)
}
