# shellcheck shell=sh disable=SC2086,SC2154 # part of bench.sh, which sets `build`, `work` and `size`
# Measuring a command against a baseline, and the row that reports it.

ROW_FORMAT='%-60s %9s %9s %8s %7s %-6s %6s %7s\n'

heading() {
    # shellcheck disable=SC2059
    printf "$ROW_FORMAT" 'work / baseline' work baseline ratio target '' MiB M-instr
}

measure() { # rounds, command, baseline
    "$build/tests/bench/measure" "$1" $2 + $3 >"$work/measured"
    instructions=''
}

# The target is an upper limit, or >=N, or - for none. The ratio is divided by `scale`.
row() { # name, cpu | elapsed | memory, scale, target
    awk -v name="$1" -v kind="$2" -v scale="$3" -v target="$4" -v instructions="$instructions" \
        -v format="$ROW_FORMAT" '
        function shown(value) {
            if (kind == "memory") return sprintf("%.0f MiB", value)
            return value < 1 ? sprintf("%.1f ms", 1000 * value) : sprintf("%.2f s", value)
        }
        { value[NR] = kind == "cpu" ? $1 : kind == "elapsed" ? $2 : $3; mib[NR] = $3 }
        END {
            ratio = value[1] / value[2] / scale
            met = target ~ /^>=/ ? ratio >= substr(target, 3) + 0 : ratio <= target + 0
            printf format, name, shown(value[1]), shown(value[2]), sprintf("%.2f", ratio),
                target ~ /^[0-9]/ ? "<=" target : target,
                target == "-" ? "" : met ? "met" : "MISSED", sprintf("%.0f", mib[1]), instructions
        }' "$work/measured"
}

memory_row() { # name, most MiB
    awk -v name="$1" -v most="$2" -v format="$ROW_FORMAT" 'NR == 1 {
        printf format, name, sprintf("%.0f MiB", $3), "", "", "<" most, $3 < most ? "met" : "MISSED",
            "", ""
    }' "$work/measured"
}

# Of the command that was just measured, where valgrind is installed and would not take minutes.
count_instructions() { # command
    if command -v valgrind >/dev/null && awk '{ exit $1 > 3 }' "$work/measured"; then
        instructions=$(valgrind --tool=cachegrind --cache-sim=no --cachegrind-out-file=/dev/null \
            $1 2>&1 >/dev/null | awk '/I +refs/ { gsub(",", ""); printf "%.0f", $NF / 1e6 }')
    fi
}

ratio() { # rounds, name, target, command, baseline
    measure "$1" "$4" "$5"
    count_instructions "$4"
    row "$2$([ "$size" -eq 1 ] || echo ", x $size")" cpu 1 "$3"
}

# For work that takes milliseconds at the usual size, and for work that takes seconds.
short() { ratio $((size == 1 ? 25 : 5)) "$@"; }
long() { ratio $((size == 1 ? 3 : 1)) "$@"; }
