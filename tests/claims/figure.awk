# Prints the number at `path` in the first run of kvsim's JSON, such as latency_s.mean. Within an
# array it takes the first item. Fails if there is none.
{
    match($0, /^\t*/)
    depth = RLENGTH
    if (split($0, quoted, "\"") < 3) next
    name[depth] = quoted[2]
    for (deeper = depth + 1; deeper in name || deeper == depth + 1; deeper++) delete name[deeper]
    here = ""
    for (level = 1; level <= depth; level++) if (level in name) here = here "." name[level]
    if (here == ".runs." path) {
        print $NF + 0
        found = 1
        exit
    }
}
END { exit !found }
