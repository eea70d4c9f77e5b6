# Reads `gcov --stdout`, prints the share of each layer's lines that ran, and writes those that did
# not to the file `missed`. A header's line counts once, however many files include it.
BEGIN { FS = ":" }

$2 + 0 == 0 && $3 == "Source" { file = $4; sub(/^\.\//, "", file) }

$2 + 0 > 0 && $1 ~ /[0-9#=]/ {
    line = file ":" ($2 + 0)
    if (!(line in source)) {
        order[++count] = line
        source[line] = substr($0, length($1 $2) + 3)
    }
    ran[line] += $1 ~ /[1-9]/
}

function report(name, least,    share) {
    share = lines[name] > 0 ? 100 * covered[name] / lines[name] : 0
    printf "%-10s %6.2f%% of %6d lines%s\n", name, share, lines[name],
        share < least ? ", under the floor of " least "%" : ""
    failed += share < least
}

END {
    printf "" >missed
    layer_count = split(layers, names, " ")
    for (i = 1; i <= count; i++) {
        line = order[i]
        layer = substr(line, 1, index(line, "/") - 1)
        if (layer == "" || index(" " layers " ", " " layer " ") == 0) continue
        lines[layer]++; lines["all"]++
        if (ran[line]) { covered[layer]++; covered["all"]++ } else print line ":" source[line] >missed
    }
    for (i = 1; i <= layer_count; i++) report(names[i], names[i] == "sim" ? 95 : 0)
    report("all", 90)
    print "The lines that never ran are in " missed
    exit failed > 0
}
