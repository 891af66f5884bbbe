//! Pull requests, channels and confirmations.
