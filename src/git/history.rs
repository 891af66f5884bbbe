//! Questions about commits: ancestry, ranges, merges and diffs.

use gix::revision::plumbing::{Graph, merge_base};
use gix::traverse::commit::Simple;

use super::command::fields;
use super::{Repo, failed};
use crate::model::{Code, Oid, Result};
use crate::rules::Merged;

impl Repo {
    /// The commit that a person means by `spec`.
    pub fn resolve(&self, spec: &str) -> Result<Oid> {
        let here = self.git(["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{spec}^{{commit}}")]);
        let unknown = |_| Code::UnknownCommit.error(format!("the commit {spec} is not in this repository"));
        here.env("GIT_DIR", self.here.git_dir()).line().map_err(unknown)?.parse()
    }

    /// Whether `commit` is `tip` or one of its ancestors. A commit that we do not have is neither.
    pub fn contains(&self, tip: Oid, commit: Oid) -> Result<bool> {
        if tip == commit || !self.has_object(commit) {
            return Ok(tip == commit);
        } else if self.is_shallow() {
            // Only this walk knows where the history ends.
            return self.gix.is_ancestor(commit.0, tip.0).map_err(failed);
        }
        let cache = self.commit_graph();
        merge_base::is_ancestor(commit.0, tip.0, &mut Graph::new(self.database(), cache.as_ref())).map_err(failed)
    }

    /// Only for speed, and git may be writing it anew.
    fn commit_graph(&self) -> Option<gix::commitgraph::Graph> {
        self.gix.commit_graph_if_enabled().ok()?
    }

    /// The commits in `head` that none of `base` has, newest first.
    pub fn commits_between(&self, base: &[Oid], head: Oid) -> Result<Vec<Oid>> {
        // Most work is one commit, and needs no walk.
        if matches!(base, &[base] if self.commit(head)?.parents == [base]) {
            return Ok(vec![head]);
        }
        let shallow = self.is_shallow();
        let is_fetched = |id: &gix::hash::oid| !shallow || self.gix.has_object(id);
        let walk = Simple::filtered([head.0], self.database(), is_fetched).commit_graph(self.commit_graph());
        let walk = walk.hide(base.iter().map(|id| id.0)).map_err(failed)?;
        walk.map(|info| info.map(|info| Oid(info.id)).map_err(failed)).collect()
    }

    /// Where `head` left the history of `tip`, or `tip` if they have nothing in common.
    pub fn fork_point(&self, tip: Oid, head: Oid) -> Result<Oid> {
        let cache = self.commit_graph();
        let bases = merge_base(tip.0, &[head.0], &mut Graph::new(self.database(), cache.as_ref())).map_err(failed)?;
        Ok(bases.map_or(tip, |bases| Oid(*bases.first())))
    }

    pub fn merge(&self, tip: Oid, candidate: Oid) -> Result<Merged> {
        // Every clone and the server must come to the same tree, so nothing here may depend on
        // their settings, or on attributes in a worktree.
        let mut git = self
            .git(["-c", "merge.renames=true", "-c", "merge.directoryRenames=conflict", "-c", "merge.renormalize=false"])
            .args(["-c", "merge.renameLimit=7000", "-c", "merge.default=text", "-c", "core.attributesFile=/dev/null"])
            .args(["-c", "attr.tree=", "--bare", "-C"])
            .arg(&self.common_dir)
            .args(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"])
            .args([tip.to_string(), candidate.to_string()])
            .env("GIT_INDEX_FILE", self.state_dir().join("no-index"))
            .may_fetch(self);
        let output = git.output()?;
        let mut names = fields(&output.stdout).map(|field| String::from_utf8_lossy(field).into_owned());
        match (output.status.code(), names.next()) {
            (Some(0), Some(tree)) => Ok(Merged::Clean { tree: tree.parse()? }),
            (Some(1), Some(_)) => Ok(Merged::Conflict { paths: names.take(200).collect() }),
            _ if output.stderr.ends_with(b"unrelated histories\n") => {
                Ok(Merged::Conflict { paths: vec!["the histories have no commit in common".to_owned()] })
            }
            _ => Err(git.failure(&output.stderr)),
        }
    }

    /// What `git diff` prints for the change that `head` makes since it left `base`.
    pub fn diff(&self, base: Oid, head: Oid, options: &[&str]) -> Result<Vec<u8>> {
        let plain = ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=none"];
        self.git(plain).args(options).arg(format!("{base}...{head}")).arg("--").run()
    }
}
