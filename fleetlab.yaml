as: fleetlab
