//! The project file, `fleetlab.yaml`.
