# The images of `--on kind`. Each folder of the build context holds programs of the host with the
# libraries that they load, so nothing is compiled or downloaded here.
ARG BASE_IMAGE=gcr.io/distroless/static-debian12

FROM ${BASE_IMAGE} AS controller
COPY controller/ /
ENTRYPOINT ["/fleetlab", "controller"]

FROM controller AS git
COPY git/ /
ENTRYPOINT ["/fleetlab", "git-server"]

FROM ${BASE_IMAGE} AS registry
COPY registry/ /
ENTRYPOINT ["/docker-registry"]

# What a scenario's pods run in place of images that do not exist.
FROM ${BASE_IMAGE} AS workload
COPY workload/ /
USER 65534
STOPSIGNAL SIGKILL

FROM workload AS runs
ENTRYPOINT ["/bin/sh", "-c", "exec /bin/sleep infinity"]

FROM workload AS completes
ENTRYPOINT ["/bin/sh", "-c", "exit 0"]

FROM workload AS crashes
ENTRYPOINT ["/no-such-program"]
