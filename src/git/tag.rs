//! Annotated tags, and the remote's tags.

use super::Repo;
use crate::model::{Oid, Result};

impl Repo {
    /// Writes the tag's object, and no ref.
    pub fn write_tag(&self, name: &str, commit: Oid, message: &str) -> Result<Oid> {
        let tagger = self.git(["var", "GIT_COMMITTER_IDENT"]).line()?;
        let object = format!("object {commit}\ntype commit\ntag {name}\ntagger {tagger}\n\n{message}");
        self.git(["mktag"]).input(object.into_bytes()).line()?.parse()
    }

    /// What the remote's tag peels to, if it has one of this name.
    pub fn remote_tag(&self, remote: &str, name: &str) -> Result<Option<Oid>> {
        let (peeled, plain) = (format!("refs/tags/{name}^{{}}"), format!("refs/tags/{name}"));
        let listing = self.list_remote(remote, &[&peeled, &plain])?;
        let value = |wanted: &str| listing.iter().find(|(_, name)| name == wanted);
        value(&peeled).or(value(&plain)).map(|(id, _)| id.parse()).transpose()
    }
}
