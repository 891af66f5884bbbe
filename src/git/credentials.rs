//! What the user's credential helper knows.

use super::Repo;

impl Repo {
    /// The user name and password that are stored for a URL. It never prompts: a poll would ask each time.
    pub fn credentials(&self, url: &str) -> Option<(String, String)> {
        let git = self.git(["credential", "fill"]).env("GIT_ASKPASS", "");
        let answer = git.env("GCM_INTERACTIVE", "never").input(format!("url={url}\n\n").into_bytes()).line().ok()?;
        let field = |key| answer.lines().find_map(|line| line.strip_prefix(key)).map(str::to_owned);
        field("username=").zip(field("password="))
    }
}
