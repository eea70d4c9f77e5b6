#!/bin/sh
# Installs the compiler and libraries that are missing, or says how to.
set -eu
cc=${CC:-cc}
apt='' dnf='' brew=''

need() { # name, header, then its package for apt, dnf and brew
    # shellcheck disable=SC2086 # CC and CPPFLAGS may hold several words
    if ! printf '#include <%s>\n' "$2" | $cc ${CPPFLAGS:-} -E -x c - >/dev/null 2>&1; then
        echo "$1 is missing." >&2
        apt="$apt $3" dnf="$dnf $4" brew="$brew $5"
    fi
}

need 'A C compiler' stdio.h 'gcc libc6-dev' 'gcc libasan libubsan' gcc
need GSL gsl/gsl_rng.h libgsl-dev gsl-devel gsl
need cJSON cjson/cJSON.h libcjson-dev cjson-devel cjson
need zlib zlib.h zlib1g-dev zlib-devel zlib
need libyaml yaml.h libyaml-dev libyaml-devel libyaml
need cmocka cmocka.h libcmocka-dev libcmocka-devel cmocka
[ -n "$apt" ] || exit 0

if ! command -v apt-get >/dev/null; then
    printf 'Install with one of these, then try again:\n' >&2
    printf '  sudo dnf install%s\n  brew install%s\n' "$dnf" "$brew" >&2
    exit 1
fi
sudo=''
if [ "$(id -u)" -ne 0 ]; then
    if ! command -v sudo >/dev/null; then
        echo "As root, run: apt-get install$apt" >&2
        exit 1
    fi
    sudo=sudo
fi
echo "Installing:$apt" >&2
$sudo apt-get update -qq
# shellcheck disable=SC2086 # a list of packages
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $apt
