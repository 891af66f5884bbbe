//! Finds out which of the policy's signers signed a commit.

use ssh_key::public::KeyData;
use ssh_key::{PublicKey, SshSig};

use crate::git::Commit;
use crate::model::{Code, Name, Policy, Result};

/// The namespace of git's SSH signatures.
pub const NAMESPACE: &str = "git";

pub fn signer_with_key<'a>(policy: &'a Policy, key: &KeyData) -> Option<&'a Name> {
    // A policy's keys were checked when it was parsed, so their text can be compared.
    let wanted = PublicKey::from(key.clone()).to_openssh().ok()?;
    let is_it = |known: &String| known.split_whitespace().take(2).eq(wanted.split_whitespace());
    policy.signers.iter().find(|(_, signer)| signer.keys.iter().any(is_it)).map(|(name, _)| name)
}

/// `None` if the policy has no signers. With signers, the commit must carry a good signature of one.
pub fn signer_of_commit<'a>(policy: &'a Policy, commit: &Commit) -> Result<Option<&'a Name>> {
    if !policy.is_signed() {
        return Ok(None);
    }
    let by = &commit.committer.email;
    let (signature, signed) = commit.signature.as_ref().ok_or_else(|| {
        Code::Unsigned.error(format!("the transition by {by} is not signed")).next("git progression doctor")
    })?;
    let bad =
        |why: String| Code::BadSignature.error(format!("the transition by {by} {why}")).next("git progression doctor");
    let signature = SshSig::from_pem(signature).map_err(|cause| bad(format!("has no SSH signature: {cause}")))?;
    let key = PublicKey::from(signature.public_key().clone());
    let name = signer_with_key(policy, key.key_data()).ok_or_else(|| {
        bad(format!("is signed by {}, which is not in the policy", key.fingerprint(Default::default())))
    })?;
    key.verify(NAMESPACE, signed, &signature).map_err(|_| bad("does not match its signature".to_owned()))?;
    Ok(Some(name))
}
