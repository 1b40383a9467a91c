//! Places pods again under a proposed config, on a model of the scheduler.
