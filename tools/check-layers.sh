#!/bin/sh
# Includes point one way: sim <- models, traces <- scenarios <- analysis.
# They do so between any two sub-folders of a layer too.
# Only analysis/cli prints or exits.
set -eu
status=0

forbid() { # folder, pattern, why, then more options for grep
    folder=$1 pattern=$2 why=$3
    shift 3
    if [ -d "$folder" ] && grep -rnE --include='*.[ch]' "$@" "$pattern" "$folder"; then
        echo "$folder: $why" >&2
        status=1
    fi
}

forbid sim '#include "(\.\./|(models|traces|scenarios|analysis|tests)/)' 'includes an outer layer'
forbid models '#include "(\.\./|(traces|scenarios|analysis|tests)/)' 'includes an outer layer'
forbid traces '#include "(\.\./|(models|scenarios|analysis|tests)/)' 'includes an outer layer'
forbid scenarios '#include "(\.\./|(analysis|tests)/)' 'includes an outer layer'
for layer in sim models traces scenarios analysis; do
    forbid "$layer" '\b(printf|puts|perror|exit)\(|\bstd(out|err)\b' 'prints or exits' \
        --exclude-dir=cli
done
for layer in sim models; do
    forbid "$layer" '\b(fopen|open|gzopen|dlopen)\(' 'opens a file'
done

# A layer's loose files count as one more sub-folder. Those of sim/ are the public headers, which
# all of it includes.
sub_folder_includes() {
    grep -rE --include='*.[ch]' "^#include \"$1/" "$1" |
        sed -E 's|^([^/]*/([^/:]*/)?)[^:]*:#include "([^/]*/([^/"]*/)?).*|\1 \3|' | sort -u
}
for layer in sim models traces scenarios analysis; do
    if ! sub_folder_includes "$layer" | tsort >/dev/null; then
        echo "$layer: those sub-folders include each other" >&2
        status=1
    fi
done
exit $status
