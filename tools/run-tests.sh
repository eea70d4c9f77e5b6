#!/bin/sh
# Usage: run-tests.sh JOBS PROGRAM...
# Runs cmocka programs, shows what failed or was skipped, and prints the totals.
set -eu
jobs=$1
shift
# shellcheck disable=SC2016 # the inner shell expands these
printf '%s\n' "$@" | xargs -P "$jobs" -n 1 sh -c '"$0" >"$0.log" 2>&1; echo $? >"$0.status"'

passed=0 failed=0 skipped=0
for program in "$@"; do
    ok=$(grep -c '^\[       OK \]' "$program.log" || true)
    skips=$(sed -n 's/^\[  SKIPPED \] \([a-z_][a-z0-9_]*\)$/\1/p' "$program.log" | sort -u)
    passed=$((passed + ok))
    if [ "$(cat "$program.status")" -eq 0 ]; then
        echo "ok    ${program#*/tests/} ($ok)"
    else
        grep -v -e '^\[       OK \]' -e '^\[ RUN      \]' "$program.log" || true
        echo "FAIL  ${program#*/tests/}"
        failures=$(sed -n 's/^ *\([0-9]*\) FAILED TEST(S)$/\1/p' "$program.log" | head -n 1)
        failed=$((failed + ${failures:-1}))
    fi
    for name in $skips; do
        echo "      skipped $name"
        skipped=$((skipped + 1))
    done
done
echo "$passed passed, $failed failed, $skipped skipped"
[ "$failed" -eq 0 ] && [ "$passed" -gt 0 ]
