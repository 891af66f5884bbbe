//! The one error type: a stable code, what happened, the facts, and the command to run next.

use std::fmt;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message} [{code}]")]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub facts: Vec<String>,
    pub next: Option<String>,
}

impl Error {
    pub fn fact(mut self, fact: impl ToString) -> Self {
        self.facts.push(fact.to_string());
        self
    }

    pub fn facts(mut self, facts: impl IntoIterator<Item = impl ToString>) -> Self {
        self.facts.extend(facts.into_iter().map(|fact| fact.to_string()));
        self
    }

    pub fn next(mut self, next: impl Into<String>) -> Self {
        self.next = Some(next.into());
        self
    }
}

/// Names the file in an I/O error.
pub trait AtPath<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> AtPath<T> for std::io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Code::Io.error(format!("{}: {cause}", path.as_ref().display())))
    }
}

macro_rules! codes {
    ($($variant:ident $name:literal $meaning:literal,)*) => {
        /// Why something was refused. Scripts match on these names.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Code {
            $(#[doc = $meaning] $variant,)*
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Code::$variant => $name,)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Code::$variant => $meaning,)* }
            }
        }
    };
}

codes! {
    Usage "usage" "The command line is wrong.",
    Io "io" "A file could not be read or written.",
    Git "git" "Git failed, or an object is missing or damaged.",
    NotARepository "not-a-repository" "The folder is not in a git repository.",
    EmptyRepository "empty-repository" "The repository has no commit yet.",
    NoIdentity "no-identity" "Git has no user name and email.",
    RefLocked "ref-locked" "Someone else's lock file sits on a ref.",
    Contention "contention" "A ref kept moving while we tried to write it.",
    Interrupted "interrupted" "A signal stopped the command.",
    TooLarge "too-large" "An input is past a stated limit.",
    BadId "bad-id" "The text is not a valid task id or name.",
    BadPolicy "bad-policy" "`.progression.toml` cannot be used.",
    BadContract "bad-contract" "The contract cannot be admitted.",
    BadReport "bad-report" "A report cannot be used.",
    BadRecord "bad-record" "A stored task is unreadable, or is not what its event produces.",
    NewerSchema "newer-schema" "The task was written by a newer release.",
    UnknownTask "unknown-task" "No task has this id.",
    UnknownBranch "unknown-branch" "The branch is not in this repository.",
    UnknownCommit "unknown-commit" "The commit is not in this repository.",
    UnknownName "unknown-name" "The task has no check, role or confirmation of this name.",
    TaskExists "task-exists" "The id is taken.",
    InTheWay "in-the-way" "A file, folder or branch that we did not make has the name that we need.",
    WrongPhase "wrong-phase" "The task's phase does not allow this.",
    Claimed "already-claimed" "Someone else has the task.",
    NotReady "not-ready" "A task that this one depends on has not landed, or no task is ready.",
    NotOwner "not-owner" "Another clone or generation owns the task.",
    Pending "intent-pending" "An effect of this task has not ended.",
    Held "held" "An operator holds the task, or all tasks.",
    Excepted "exception" "An exception stops the task.",
    NoException "no-exception" "There is no exception to answer, or it does not permit this action.",
    StaleDigest "stale-digest" "The digest is not that of the current exception or feedback.",
    StaleHead "stale-head" "The commit that was reviewed is not the candidate.",
    StalePolicy "stale-policy" "The transition was judged by a policy that is not the current one.",
    DirtyWorktree "dirty-worktree" "The worktree has uncommitted changes.",
    NoWorktree "no-worktree" "The task has no worktree in this clone.",
    NoChange "no-change" "There is nothing new to record.",
    CheckFailed "check-failed" "A check is red.",
    OutOfScope "out-of-scope" "The candidate changes a path that the contract does not allow.",
    Conflict "conflict" "The candidate does not merge with the base.",
    NotIndependent "not-independent" "A contributor cannot verify their own task.",
    NotPermitted "not-permitted" "The person lacks the role for this.",
    NeedsTerminal "needs-terminal" "A contributor must confirm this at a terminal.",
    InsideWorker "inside-worker" "Workers and checks can only read and `check`.",
    NoEvidence "no-evidence" "The evidence does not authorise this landing or acceptance.",
    AlreadyLanded "already-landed" "The landing has happened.",
    UntrustedCommands "untrusted-commands" "Another clone wrote commands that this user has not accepted.",
    Unsigned "unsigned" "The policy has signers, and the transition has no signature.",
    BadSignature "bad-signature" "The signature is invalid, or its key is not in the policy.",
    NoSigningKey "no-signing-key" "The user's SSH signing key cannot be used.",
    NoSigners "no-signers" "The policy has no signers.",
    ForeignRecord "foreign-record" "The record was copied from another task or repository.",
    Rewound "rewound" "A task's history was rewound or rewritten.",
    Vanished "vanished" "A task was deleted.",
    ProtectedBranch "protected-branch" "No task's evidence authorises this move of the branch.",
    NotShared "not-shared" "This needs `share = true` on the remote's default branch.",
    Remote "remote" "The remote could not be reached.",
    RemoteRefused "remote-refused" "The remote refused the push.",
    Forge "forge" "The forge could not be reached, or refused a request.",
    RateLimited "rate-limited" "The forge asks us to wait.",
    NotYet "not-yet" "The forge has taken a request, and has yet to act on it.",
    AuditFailed "audit-failed" "A chain is broken or a commit is unexplained.",
    Unhealthy "unhealthy" "`doctor` found a problem.",
}

impl Code {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), facts: Vec::new(), next: None }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
