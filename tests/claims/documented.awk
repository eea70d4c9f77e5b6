# Checks that the page has a table row with the label of `row`, whose figures are within a tenth of
# the measured ones. Counts and small percentages may also be off by 2.
function figure(cell) { gsub(/[^-0-9.]/, "", cell); return cell + 0 }
function size(value) { return value < 0 ? -value : value }

BEGIN { FS = "|"; cells = split(row, measured, "|") }
$2 == measured[2] {
    found = 1
    for (i = 3; i < cells; i++) {
        slack = measured[i] ~ /%|^ [0-9]+ $/ ? 2 : 0
        off = size(figure($i) - figure(measured[i]))
        if (off > slack && off > size(figure($i)) / 10) stale = 1
    }
}
END { exit !found || stale }
