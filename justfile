tools := justfile_directory() / "target/tools"
fleetlab := "cargo run --release --quiet --"

export PATH := tools / "bin:" + env("PATH")

# List the recipes
default:
    @just --list --unsorted

# Run every test, and every feature on the simulator
test *filter:
    cargo test {{ filter }}

# Check formatting and lints
lint: tools
    cargo fmt --check
    cargo clippy --all-targets -- --deny warnings
    shellcheck .ci/run scripts/*
    ruff check --line-length 100 manifest/tools
    mypy --strict manifest/tools

# Check the dependencies' advisories, licences and sources
deny: tools
    cargo deny check

# Build the archive for this machine into target/dist
dist profile="release":
    scripts/dist {{ profile }}

# Install etcd, the Kubernetes servers, kubectl, helm and kustomize into target/tools
tools:
    scripts/install-tools "{{ tools }}"

# Run the scenarios tagged @e2e on kind. Needs Docker and kind
e2e *flags="--tags @e2e":
    {{ fleetlab }} test --on kind {{ flags }}

# Run features on real API servers, with no containers
local *flags: tools
    {{ fleetlab }} test --on local {{ flags }}

# Run features on stock Fleet, from the folder FLEET_BIN, and on its imitation, and compare
cross-check *flags: tools
    {{ fleetlab }} test --on local --fleet-bin "$FLEET_BIN" --cross-check {{ flags }}

# Measure speed, beside real helm, kustomize, API servers and, with FLEET_BIN, Fleet
bench *filter: tools
    cargo bench --bench '*' {{ filter }}

# Compare seeded request sequences with a real API server. The cluster gets littered
differential kubeconfig seeds="0..10000":
    THROWAWAY_KUBECONFIG="{{ absolute_path(kubeconfig) }}" SEEDS={{ seeds }} cargo test -p fleetlab-sim --test sim generated_sequences -- --ignored --nocapture

# Fuzz the parsers, for this long each
fuzz seconds="600":
    for target in yaml version template output schema kustomize; do cargo run -p fleetlab-render --example fuzz -- "$target" {{ seconds }} || exit; done

# Hunt for races: a fault at each write, chaos, and generated scenarios
soak seeds="1000" generated="100000":
    {{ fleetlab }} test --sweep
    {{ fleetlab }} test --chaos --seeds {{ seeds }}
    {{ fleetlab }} test --generate {{ generated }}
