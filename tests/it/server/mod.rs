//! The hook, signatures and `audit`.
