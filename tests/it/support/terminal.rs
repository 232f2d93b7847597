//! A command on a terminal, as a person runs it.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use nix::pty::{Winsize, openpty};

use super::world::eventually;

pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
    /// Where the last prompt that was answered ends.
    answered: usize,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let pty = openpty(
            &Winsize {
                ws_row: 40,
                ws_col: 100,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
            None,
        )
        .unwrap();
        // Unlike the originals, copies are closed in the children that other tests start.
        let pty = [pty.master, pty.slave].map(|end| end.try_clone().unwrap());
        let [master, slave] = pty;
        let end = || slave.try_clone().unwrap();
        let child = command
            .stdin(end())
            .stdout(end())
            .stderr(end())
            .spawn()
            .unwrap();
        let mut display = File::from(master);
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let keyboard = display.try_clone().unwrap();
        let shown = screen.clone();
        let reader = std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = display.read(&mut chunk) {
                shown.lock().unwrap().extend_from_slice(&chunk[..length]);
            }
        });
        Self {
            child,
            keyboard,
            screen,
            reader,
            answered: 0,
        }
    }

    /// Waits until `text` has been shown, and gives all that has been.
    #[track_caller]
    pub fn see(&self, text: &str) -> String {
        eventually(text, || {
            Some(self.shown()).filter(|shown| shown.contains(text))
        })
    }

    /// All that a command which has ended showed.
    pub fn all(&self) -> String {
        eventually("the terminal to close", || {
            self.reader.is_finished().then(|| self.shown())
        })
    }

    fn shown(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned()
    }

    /// Types `keys` once `prompt` has been shown, after the last one that was answered.
    #[track_caller]
    pub fn answer(&mut self, prompt: &str, keys: &str) -> &mut Self {
        self.answered +=
            eventually(prompt, || self.shown().get(self.answered..)?.find(prompt)) + prompt.len();
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for the command to end.
    #[track_caller]
    pub fn status(&mut self) -> Option<i32> {
        eventually("the command to end", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the terminal showed:\n{}", self.shown());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
