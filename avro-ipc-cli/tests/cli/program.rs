//! Runs the built program in a scratch directory that holds a copy of the fixtures.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use avro_ipc::schema::Json;
use tempfile::TempDir;

pub(crate) struct Scratch(TempDir);

#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) status: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let scratch = Self(TempDir::new().unwrap());
        for entry in
            fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")).unwrap()
        {
            let entry = entry.unwrap();
            fs::copy(entry.path(), scratch.path(entry.file_name())).unwrap();
        }
        scratch
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Writes `to` as a copy of `from` with one piece of text replaced.
    pub(crate) fn edit(&self, from: &str, to: &str, old: &str, new: &str) {
        assert!(self.read(from).contains(old), "{from} lacks {old}");
        self.write(to, self.read(from).replace(old, new));
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_avro-ipc"));
        command.args(arguments).current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Output {
        self.run_with(arguments, b"")
    }

    pub(crate) fn run_with(&self, arguments: &[&str], input: &[u8]) -> Output {
        let mut child = self.command(arguments).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        Output::of(child)
    }

    /// Runs the program with its standard output already closed at the other end.
    pub(crate) fn run_unread(&self, arguments: &[&str]) -> Output {
        let (_, closed) = std::io::pipe().unwrap();
        Output::of(self.command(arguments).stdout(closed).spawn().unwrap())
    }

    /// Starts a mock of `users.avdl` on Netty framing.
    pub(crate) fn mock(&self, options: &[&str]) -> Mock {
        self.mock_of("users.avdl", "netty://127.0.0.1:0", options)
    }

    pub(crate) fn mock_of(&self, source: &str, listen: &str, options: &[&str]) -> Mock {
        let mut child = self
            .command(&["mock", source, "--listen", listen])
            .args(options)
            .stderr(Stdio::inherit())
            .spawn()
            .unwrap();
        let log = Some(BufReader::new(child.stdout.take().unwrap()));
        let mut mock = Mock { child, log, url: String::new() };
        mock.url =
            mock.next_line().strip_prefix("listening on ").expect("the mock starts").to_owned();
        mock
    }
}

impl Output {
    fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    /// The standard output of a run that succeeded without a word on standard error.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!((self.status, &*self.err), (0, ""), "{}", self.out);
        self.out
    }

    /// Checks the status and the diagnostic, and returns the standard output.
    #[track_caller]
    pub(crate) fn fails(self, status: i32, diagnostic: &str) -> String {
        assert!(self.status == status && self.err.contains(diagnostic), "{self:#?}");
        self.out
    }
}

pub(crate) struct Mock {
    pub(crate) child: Child,
    pub(crate) log: Option<BufReader<ChildStdout>>,
    pub(crate) url: String,
}

impl Mock {
    pub(crate) fn next_line(&mut self) -> String {
        let mut line = String::new();
        self.log.as_mut().unwrap().read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    /// One entry of the next call in the log, as JSON text.
    pub(crate) fn next_logged(&mut self, key: &str) -> String {
        Json::parse(&self.next_line()).unwrap().get(key).unwrap().to_string()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(crate) const USER_7: &str = r#"{"userId": 7}"#;
/// What `replies.json` makes `getUser` print.
pub(crate) const ZOE: &str =
    "{\"id\":9007199254740993,\"name\":\"Zoë\",\"email\":\"zoe@example.com\",\"role\":\"GUEST\"}\n";
