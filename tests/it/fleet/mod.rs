//! Queues, trains, environments and agents.
