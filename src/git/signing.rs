//! Has git sign a commit, with whichever kind of key the user has set up.

use super::{Identity, Repo};
use crate::model::{Oid, Result};

impl Repo {
    pub fn write_signed_commit(
        &self,
        tree: Oid,
        parents: &[Oid],
        author: Option<&Identity>,
        message: &str,
    ) -> Result<Oid> {
        let committer = &self.identity()?;
        let author = author.unwrap_or(committer);
        self.git(["-c", "i18n.commitEncoding=UTF-8", "commit-tree", "-S", &tree.to_string()])
            .args(parents.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]))
            .env("GIT_AUTHOR_NAME", &author.name)
            .env("GIT_AUTHOR_EMAIL", &author.email)
            .env("GIT_COMMITTER_NAME", &committer.name)
            .env("GIT_COMMITTER_EMAIL", &committer.email)
            .input(message.into())
            .may_prompt()
            .line()
            .map_err(|error| error.next("mend your signing key, or: git config commit.gpgsign false"))?
            .parse()
    }
}
