//! `agent`, with a script in place of the Claude CLI. The command needs git, and so do its tests.

mod choosing;
mod isolation;
mod patches;

use crate::harness::{Ended, Folder, Invocation, project};

const PASS: &str = r"finish 'Done.\nRESULT_verifier=PASS'";
const FAIL: &str = r"finish 'Broken.\nRESULT_verifier=FAIL'";

/// The project is in `work`. Each script is that of one rollout.
struct Bench {
    folder: Folder,
    n: usize,
}

impl Bench {
    fn new(scripts: &[&str]) -> Self {
        let folder = Folder::new();
        for (idx, script) in scripts.iter().enumerate() {
            folder.write(&format!("scripts/{idx}.sh"), script);
        }
        folder.write("work/file.txt", "one\n");
        folder.write("tmp/.keep", "");
        Self { folder, n: scripts.len() }
    }

    fn judge(self, script: &str) -> Self {
        self.folder.write("scripts/judge.sh", script);
        self
    }

    fn within(&self, mut command: Invocation, place: &str) -> Invocation {
        command.0.current_dir(self.folder.path(place));
        command
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("SCRIPTS", self.folder.path("scripts"))
            .env("TMPDIR", self.folder.path("tmp"))
    }

    /// With no prompt and no output folder.
    fn bare(&self, place: &str) -> Invocation {
        let command = self.folder.bestofn(&format!("agent verifier --n {} --claude-bin", self.n));
        self.within(command.arg(project("tests/support/fake_claude.sh")), place)
    }

    fn agent(&self, flags: &str) -> Invocation {
        self.bare("work").words("task -o ../out").words(flags)
    }

    /// For a bench that is not looked at afterwards.
    fn agent_ended(self, flags: &str) -> Ended {
        self.agent(flags).succeeds()
    }

    fn shell(&self, line: &str) -> String {
        self.within(self.folder.program("/bin/sh").arg("-ec").arg(line), "work").succeeds().stdout
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.folder.read(name)).unwrap()
    }
}
