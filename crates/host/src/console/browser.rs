//! Opening the link in a browser. Any user can read a process's arguments, so the browser gets an owner-only file
//! that leads to the link.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use maud::{DOCTYPE, html};
use skillhost_engine::core::Core;
use skillhost_shared::{IoContext, Result};
use tokio_util::sync::CancellationToken;

const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};
const TIME_TO_START: Duration = Duration::from_secs(60);

/// The file goes as soon as the link has been followed.
pub fn open(core: &Core, link: &str, entered: CancellationToken) -> Result<()> {
    let page = html! {
        (DOCTYPE)
        meta charset="utf-8";
        meta http-equiv="refresh" content={ "0;url=" (link) };
        title { "skillhost" }
        a href=(link) { "Open the skillhost console" }
    };
    let folder = core.places().scratch()?;
    let mut file = tempfile::Builder::new()
        .prefix("console-")
        .suffix(".html")
        .tempfile_in(&folder)
        .at("write in", &folder)?;
    file.write_all(page.0.as_bytes()).at("write", file.path())?;

    let mut opener = Command::new(OPENER);
    opener
        .arg(file.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // In a group of its own, the browser outlives the Ctrl-C that stops the console.
    let mut opener = std::os::unix::process::CommandExt::process_group(&mut opener, 0)
        .spawn()
        .at("start", OPENER)?;
    core.runtime().spawn_blocking(move || {
        if !opener.wait().is_ok_and(|status| status.success()) {
            tracing::warn!("{OPENER} found no browser; open the link yourself");
        }
    });
    let launch = core.launch().clone();
    core.runtime().spawn(async move {
        launch
            .run_until_cancelled(tokio::time::timeout(TIME_TO_START, entered.cancelled()))
            .await;
        drop(file);
    });
    Ok(())
}
