#!/usr/bin/env bash
# Prints the Krew manifest for a release whose archives, wavegate-OS-ARCH.tar.gz, are in FOLDER.
set -euo pipefail
shopt -s failglob

if (($# != 3)); then
  echo "usage: $0 REPOSITORY_URL TAG FOLDER" >&2
  exit 2
fi
home=$1 tag=$2
archives=("$3"/wavegate-*-*.tar.gz)

cat <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: wavegate
spec:
  version: $tag
  homepage: $home
  shortDescription: Inspect and steer waves of Argo CD Applications
  description: |
    Shows why a WaveGate holds an Argo CD Application, waits for a rollout,
    and approves, suspends or forces one. Also checks gates in files.
  platforms:
YAML

for archive in "${archives[@]}"; do
  file=${archive##*/}
  IFS=- read -r _ os arch <<< "${file%.tar.gz}"
  sum=$(sha256sum < "$archive")
  cat <<YAML
    - selector:
        matchLabels: {os: $os, arch: $arch}
      uri: $home/releases/download/$tag/$file
      sha256: "${sum%% *}"
      bin: wavegate
YAML
done
