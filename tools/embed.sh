#!/bin/sh
# Prints a C initializer row {"file name", NUL-terminated bytes} for each file.
set -eu
for file in "$@"; do
    printf '{"%s", (const char *)(const unsigned char[]){\n' "$(basename "$file")"
    od -An -v -tu1 "$file" | sed 's/\([0-9][0-9]*\)/\1,/g; s/  *//g'
    printf '0}},\n'
done
