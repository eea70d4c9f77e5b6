# shellcheck shell=sh disable=SC2086,SC2154 # part of bench.sh, which sets `build`, `work` and `size`
# Measuring a command against a baseline, and the row that reports it.

ROW_FORMAT='%-66s %9s %9s %8s %7s %-6s %6s %7s\n'

heading() {
    # shellcheck disable=SC2059
    printf "$ROW_FORMAT" 'work / baseline' work baseline ratio target '' MiB M-instr
}

# The target is an upper limit, or >=N, or - for none. The ratio is divided by `scale`.
print_row() { # name, cpu | elapsed | memory, scale, target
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

# Of the command that was just measured.
memory_row() { # name, max MiB
    awk -v name="$1" -v max="$2" -v format="$ROW_FORMAT" 'NR == 1 {
        printf format, name, sprintf("%.0f MiB", $3), "", "", "<" max, $3 < max ? "met" : "MISSED",
            "", ""
    }' "$work/measured"
}

# Likewise, where valgrind is installed and would not take long.
count_instructions() { # command
    if command -v valgrind >/dev/null && awk '{ exit $1 > 0.5 }' "$work/measured"; then
        valgrind --tool=cachegrind --cache-sim=no --cachegrind-out-file=/dev/null $1 2>&1 >/dev/null |
            awk '/I +refs/ { gsub(",", ""); printf "%.0f", $NF / 1e6 }'
    fi
}

is_wanted() { # a row's name
    echo "$1" | grep -qiE -e "${ONLY:-.}"
}

row() { # rounds, name, cpu | elapsed | memory, scale, target, command, baseline
    is_wanted "$2" || return 0
    "$build/tests/bench/measure" "$1" $6 + $7 >"$work/measured"
    instructions=$(count_instructions "$6")
    print_row "$2$([ "$size" -eq 1 ] || echo ", x $size")" "$3" "$4" "$5"
}

# For work that takes milliseconds at the usual size, and for work that takes seconds.
short() { # name, target, command, baseline
    row $((size == 1 ? 25 : 5)) "$1" cpu 1 "$2" "$3" "$4"
}

long() {
    row $((size == 1 ? 3 : 1)) "$1" cpu 1 "$2" "$3" "$4"
}
