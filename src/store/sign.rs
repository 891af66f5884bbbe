//! Signs with the user's git SSH signing key.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use ssh_key::{Algorithm, HashAlg, LineEnding, PrivateKey, PublicKey};

use super::Store;
use crate::facts::{NAMESPACE, signer_with_key};
use crate::git::{Identity, NewCommit};
use crate::model::{AtPath, Code, Error, Oid, POLICY_FILE, Person, Result};
use crate::process::clock;
use crate::rules::Facts;

pub(super) struct Key {
    public: PublicKey,
    secret: Secret,
}

enum Secret {
    Here(Box<PrivateKey>),
    /// Encrypted, on hardware or of another kind: `ssh-keygen` knows how.
    File(PathBuf),
    /// The setting is the public key itself.
    Agent,
}

impl Store {
    fn key(&self) -> Result<&Key> {
        self.key.get_or_init(|| self.load_key()).as_ref().map_err(Error::clone)
    }

    fn load_key(&self) -> Result<Key> {
        let setting =
            self.repo().config("user.signingkey").ok_or_else(|| unusable("git config user.signingkey is not set"))?;
        if let Ok(public) = PublicKey::from_openssh(setting.trim_start_matches("key::")) {
            return Ok(Key { public, secret: Secret::Agent });
        }
        let path = self.repo().config_path("user.signingkey").unwrap_or_else(|| setting.into());
        let text = std::fs::read_to_string(&path).map_err(|cause| unusable(format!("{}: {cause}", path.display())))?;
        let named_public = PublicKey::from_openssh(text.trim()).ok();
        let private = match named_public {
            Some(_) => PrivateKey::read_openssh_file(&path.with_extension("")).ok(),
            None => PrivateKey::from_openssh(text.trim()).ok(),
        };
        let public = named_public.or_else(|| Some(private.as_ref()?.public_key().clone()));
        let public = public.ok_or_else(|| unusable(format!("{} is not an SSH key", path.display())))?;
        let usable = |key: &PrivateKey| {
            !key.is_encrypted()
                && key.algorithm() == Algorithm::Ed25519
                && key.public_key().key_data() == public.key_data()
        };
        let secret = private.filter(usable).map_or(Secret::File(path), |key| Secret::Here(Box::new(key)));
        Ok(Key { public, secret })
    }

    /// The user's signing key, as a policy lists it.
    pub fn public_key(&self) -> Result<String> {
        PublicKey::from(self.key()?.public.key_data().clone()).to_openssh().map_err(unusable)
    }

    /// The person at hand, under the policy at the default branch's tip.
    pub fn actor(&self, authority: Oid) -> Result<Person> {
        let person = Person::with_email(&self.repo().identity()?.email);
        let policy = self.facts.policy(authority)?;
        if !policy.is_signed() {
            return Ok(person);
        }
        let key = &self.key()?.public;
        let name = signer_with_key(&policy, key.key_data()).ok_or_else(|| {
            Code::BadSignature
                .error(format!("your key {} is not among the policy's signers", key.fingerprint(HashAlg::Sha256)))
                .next(format!("ask an operator to add it to {POLICY_FILE}"))
        })?;
        Ok(Person { signer: Some(name.clone()), ..person })
    }

    /// Writes a commit in the user's name, signed if `signed`.
    pub fn write_commit(
        &self,
        tree: Oid,
        parents: &[Oid],
        author: Option<&Identity>,
        message: &str,
        signed: bool,
    ) -> Result<Oid> {
        let committer = &self.repo().identity()?;
        let at = clock::now();
        let commit = NewCommit { tree, parents, author: author.unwrap_or(committer), committer, at, message };
        self.repo().write_commit(&commit, |bytes| signed.then(|| self.sign(bytes)).transpose())
    }

    fn sign(&self, bytes: &[u8]) -> Result<String> {
        let mut public = None;
        let path = match &self.key()?.secret {
            Secret::Here(key) => {
                return key
                    .sign(NAMESPACE, HashAlg::Sha512, bytes)
                    .and_then(|made| made.to_pem(LineEnding::LF))
                    .map_err(unusable);
            }
            Secret::File(path) => path.as_path(),
            Secret::Agent => {
                let file = public.insert(tempfile::NamedTempFile::new().at(std::env::temp_dir())?);
                writeln!(file, "{}", self.public_key()?).at(std::env::temp_dir())?;
                file.path()
            }
        };
        // Programs that stand in for ssh-keygen expect git's way of calling it: by file.
        let folder = tempfile::tempdir().at(std::env::temp_dir())?;
        let message = folder.path().join("commit");
        std::fs::write(&message, bytes).at(&message)?;
        let program = self.repo().config("gpg.ssh.program").unwrap_or_else(|| "ssh-keygen".to_owned());
        tracing::debug!("spawn {program}");
        let mut command = Command::new(&program);
        let output = command
            .args(["-Y", "sign", "-n", NAMESPACE, "-f"])
            .args([path, &message])
            .stdin(Stdio::null())
            .output()
            .at(&program)?;
        std::fs::read_to_string(message.with_extension("sig"))
            .map_err(|_| unusable(String::from_utf8_lossy(&output.stderr).trim()))
    }
}

fn unusable(why: impl ToString) -> Error {
    Code::NoSigningKey
        .error("the policy has signers, and your SSH signing key cannot be used")
        .fact(why)
        .next("git config user.signingkey ~/.ssh/id_ed25519")
}
