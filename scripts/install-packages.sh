#!/usr/bin/env bash
# Installs those of the named Debian or Ubuntu packages that are missing.
set -euo pipefail

if ! command -v apt-get >/dev/null; then
  echo "There is no apt-get here, so these are taken to be installed: $*" >&2
  exit 0
fi

missing=()
for package in "$@"; do
  status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null || true)
  [[ $status == installed* ]] || missing+=("$package")
done
[[ ${#missing[@]} -gt 0 ]] || exit 0

echo "Installing ${missing[*]}" >&2
as_root=(env DEBIAN_FRONTEND=noninteractive)
[[ $(id -u) == 0 ]] || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get update -qq

# An older release may lack a package; the build then downloads it, or names it.
available=()
for package in "${missing[@]}"; do
  if apt-cache show "$package" &>/dev/null; then
    available+=("$package")
  else
    echo "This release has no package $package" >&2
  fi
done
"${as_root[@]}" apt-get install -qq --no-install-recommends "${available[@]}" >/dev/null
