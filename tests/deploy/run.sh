#!/usr/bin/env bash
# Builds the images with Podman, then runs the tests of this folder in a network namespace of their
# own, where the manual's ports are free. `./dev deploy-test` runs this as root.
#
# Arguments go to unittest, as in `-k compose`. Images and the compiler's cache are kept in $state,
# apart from any other use of Podman. No registry is asked for an image.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=${here%/tests/deploy}
state=/var/cache/malkus-deploy-test
export CONTAINERS_CONF=$state/containers.conf CONTAINERS_STORAGE_CONF=$state/storage.conf
export PATH=$state/bin:$root/build/cluster-tools/bin:$PATH
export TMPDIR=$state/tmp # Podman keeps a Dockerfile's cache mounts there.

configure_podman() {
  mkdir -p "$state"/{bin,tmp}
  # These settings work without systemd, with either version of cgroups and under low limits.
  cat >"$CONTAINERS_CONF" <<END
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
log_driver = "k8s-file"
[network]
network_backend = "netavark"
network_config_dir = "$state/networks"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
exit_command_delay = 5 # By default a monitor outlives each exec by five minutes.
tmp_dir = "/run/malkus-deploy-test/libpod"
END
  cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "overlay"
graphroot = "$state/storage"
runroot = "/run/malkus-deploy-test/storage"
END
  # The manual's commands say `docker`.
  install /dev/stdin "$state/bin/docker" <<'END'
#!/bin/sh
if [ "$1" = compose ]; then shift; exec docker-compose "$@"; fi
exec podman "$@"
END
}

remove_containers() {
  podman rm --all --force --time 0 >/dev/null
  podman volume rm --all --force >/dev/null
  podman network prune --force >/dev/null
}

# What debian:bookworm-slim is: the essential packages, with no documents but their copyrights.
make_base_image() {
  local sources=(/etc/apt/sources.list.d/debian.sources)
  [[ -f ${sources[0]} ]] || sources=()
  # shellcheck disable=SC2016 # mmdebstrap gives the hook its argument.
  mmdebstrap --quiet --variant=minbase --mode=root --aptopt="$state/apt.conf" \
    --dpkgopt='path-exclude=/usr/share/'{doc,info,locale,man}'/*' \
    --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --customize-hook='rm "$1/etc/apt/apt.conf.d/99mmdebstrap"' \
    bookworm - "${sources[@]}" | podman import -q - "$1"
}

build_images() {
  # A build reaches the package registries as this machine does.
  (umask 077 && apt-config dump Acquire::{http,https,Check-Date,Check-Valid-Until} >"$state/apt.conf")
  local options=(
    --format docker --pull-never --network host --force-rm --build-arg BASE=localhost/debian-base
    --secret "id=apt-conf,src=$state/apt.conf"
    --secret "id=ca-bundle,src=/etc/ssl/certs/ca-certificates.crt"
  ) npmrc stage
  npmrc=$(getent passwd "${SUDO_UID:-0}" | cut -d: -f6)/.npmrc
  [[ ! -f $npmrc ]] || options+=(--secret "id=npmrc,src=$npmrc")

  podman image exists localhost/debian-base || make_base_image localhost/debian-base
  podman build "${options[@]}" --target package --tag malkus-package "$root"
  podman build "${options[@]}" --tag malkus "$root"
  for stage in prometheus emulated fetching installed; do
    podman build "${options[@]}" --quiet --target $stage --tag "test-$stage" "$here"
  done
  podman image prune --force --filter until=168h >/dev/null
}

run_tests() {
  work=$(mktemp -d -p /tmp malkus-deploy-test.XXXXXX)
  finish() {
    set +e
    jobs -p | xargs -r kill 2>/dev/null
    wait
    remove_containers
    rm -rf "$work"
  }
  trap finish EXIT
  ip link set lo up

  # The client outside the containers is the package's own.
  local package
  package=$(podman image mount malkus-package)
  dpkg-deb --extract "$package"/*.deb "$work/package"
  podman image unmount malkus-package >/dev/null

  export DOCKER_HOST=unix://$work/podman.sock
  podman system service --time 0 "$DOCKER_HOST" 2>"$work/service.log" &
  # In the background, so that a signal reaches the trap at once.
  TMPDIR=$work TESTED_PROGRAM=$work/package/usr/bin/malkus PYTHONPATH=$root/tests/cli no_proxy='*' \
    /usr/bin/python3 -B -m unittest discover --verbose --start-directory "$here" "$@" &
  wait $!
}

if [[ ${1:-} == --in-namespace ]]; then
  run_tests "${@:2}"
else
  mkdir -p "$state"
  exec 9>"$state/lock"
  flock --nonblock 9 || { echo "another deploy-test is running" >&2 && exit 1; }
  configure_podman
  remove_containers # Of a run that was killed.
  build_images
  exec unshare --net "$0" --in-namespace "$@"
fi
