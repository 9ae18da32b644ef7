//! A scratch Cargo project that depends on this workspace's crates.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) struct Project {
    root: PathBuf,
}

impl Project {
    /// `dependency` is the name under which the project knows `avro-ipc`.
    pub(crate) fn new(name: &str, dependency: &str) -> Self {
        Self::depending_on(name, &[(dependency, "avro-ipc")])
    }

    /// `dependencies` are packages of this workspace, each after the name that the project uses for it.
    pub(crate) fn depending_on(name: &str, dependencies: &[(&str, &str)]) -> Self {
        let project = Self { root: Path::new(env!("CARGO_TARGET_TMPDIR")).join(name) };
        if project.root.exists() {
            fs::remove_dir_all(&project.root).unwrap();
        }
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let generator = workspace.join("avro-ipc-build");
        let dependencies = dependencies.iter().map(|(name, package)| {
            format!("{name} = {{ package = {package:?}, path = {:?} }}", workspace.join(package))
        });
        let dependencies = dependencies.collect::<Vec<_>>().join("\n");
        let manifest = format!(
            "[workspace]
            [package]
            name = {name:?}
            edition = '2024'
            [dependencies]
            {dependencies}
            [build-dependencies]
            avro-ipc-build = {{ path = {generator:?} }}
            [profile.dev]
            debug = false"
        );
        project.write("Cargo.toml", &manifest);
        project.write("Cargo.lock", &fs::read_to_string(workspace.join("Cargo.lock")).unwrap());
        project
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Runs a Cargo command that must succeed, and returns what it printed.
    #[track_caller]
    pub(crate) fn cargo(&self, arguments: &str) -> String {
        self.run(arguments, true)
    }

    /// Runs a Cargo command that must fail, and returns what it printed.
    #[track_caller]
    pub(crate) fn cargo_errors(&self, arguments: &str) -> String {
        self.run(arguments, false)
    }

    #[track_caller]
    fn run(&self, arguments: &str, succeeds: bool) -> String {
        let output = Command::new(env!("CARGO"))
            .args(["--offline", "--quiet", "--color=never"])
            .args(arguments.split(' '))
            .current_dir(&self.root)
            // The workspace's own target directory has most dependencies built already.
            .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap())
            .output()
            .unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.success(), succeeds, "cargo {arguments}:\n{printed}");
        printed
    }
}
