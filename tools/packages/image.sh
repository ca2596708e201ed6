# shellcheck shell=bash
# Any one builder will do, but Docker's client needs an engine behind it.
have buildah || have podman || docker info >/dev/null 2>&1 || need_apt <<<buildah
