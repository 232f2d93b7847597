//! Sets up the interpreters: imports from the skill and its dependency environment, and what a tier lacks.

use std::path::{Path, PathBuf};

use nix::unistd::symlinkat;
use skillhost_shared::protocol::exec::{Tier, layout};
use skillhost_shared::{IoContext, Result, SkillFile};

use super::engine::PreparedSandbox;
use super::interpreter::{Runtime, python_minor};
use super::launch::Startup;
use super::script::is_typescript;
use super::stage::RunContents;

/// The folder of Python packages in a dependency environment.
pub const PYTHON_PACKAGES: &str = "python";
/// The folder of Node packages in a dependency environment.
pub const NODE_PACKAGES: &str = "node_modules";
/// The minor version of Python 3 from which multiprocessing wants a Unix socket.
const USES_FORK_SERVER: u32 = 14;

/// `work` is the working directory as the script sees it. The environment must be given by its real path.
pub fn set_up(
    prepared: &PreparedSandbox,
    startup: &mut Startup,
    contents: RunContents<'_>,
    work: &Path,
) -> Result<()> {
    let RunContents {
        skill,
        script,
        environment,
        ..
    } = contents;
    if let Some(folder) = environment {
        // Node looks in each folder above a module, for `import` as well as for `require`.
        let link = Path::new(layout::SKILLS).join(NODE_PACKAGES);
        symlinkat(&folder.join(NODE_PACKAGES), &prepared.sandbox.root, &link)
            .at("create", &link)?;
    }
    let is_for_node = |file: &SkillFile| Runtime::of_script(&file.path, "") == Some(Runtime::Node);
    let is_on_the_machine = matches!(prepared.tier(), Tier::Landlock | Tier::Seatbelt);
    if is_on_the_machine
        && (script.interpreter.name == Runtime::Node || skill.files.iter().any(is_for_node))
    {
        startup.preload_in_node("interfaces.cjs", include_bytes!("startup/interfaces.cjs"))?;
    }
    if is_typescript(&script.path) {
        startup.preload_in_node("extensions.cjs", include_bytes!("startup/extensions.cjs"))?;
    }
    // Compiling the start-up file takes Python a millisecond, so it is left out where it would change nothing.
    if environment.is_none() && !(is_on_the_machine && may_use_fork_server(prepared)) {
        if script.interpreter.name == Runtime::Python && script.path.parent().path().is_none() {
            return Ok(());
        }
        if !skill.files.iter().any(can_hide_a_standard_module)
            && !work.to_string_lossy().contains(':')
        {
            startup.set("PYTHONPATH", work);
            return Ok(());
        }
    }
    let packages = Vec::from_iter(environment.map(|folder| folder.join(PYTHON_PACKAGES)));
    put_on_pythons_path(startup, &[work.to_owned()], &packages)
}

/// Puts the folders of `skills`, and then those of `packages`, behind the standard library.
pub fn put_on_pythons_path(
    startup: &mut Startup,
    skills: &[PathBuf],
    packages: &[PathBuf],
) -> Result<()> {
    let list = |folders: &[PathBuf]| {
        let paths = folders
            .iter()
            .map(|folder| folder.as_os_str().as_encoded_bytes());
        paths.collect::<Vec<_>>().join(&0)
    };
    startup.write("folders", &[list(skills), list(packages)].join(&[0, 0][..]))?;
    startup.write(
        "sitecustomize.py",
        include_bytes!("startup/sitecustomize.py"),
    )?;
    startup.set("PYTHONPATH", startup.folder());
    Ok(())
}

/// PYTHONPATH comes before the standard library. A folder with no `__init__` never wins against a module.
fn can_hide_a_standard_module(file: &SkillFile) -> bool {
    match file.path.names().collect::<Vec<_>>()[..] {
        [_] => matches!(&*file.path.extension(), "py" | "pyc" | "so"),
        [folder, name] => folder != "scripts" && name.starts_with("__init__."),
        _ => false,
    }
}

fn may_use_fork_server(prepared: &PreparedSandbox) -> bool {
    let python = prepared.engine.locate(Runtime::Python);
    python.is_ok_and(|python| python_minor(&python).is_none_or(|minor| minor >= USES_FORK_SERVER))
}
