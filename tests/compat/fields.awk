# Reads preprocessed public headers, and writes a C program that prints where each of their fields
# lies, the value of each enumerator, and the size of each struct named in `fixed`.
function print_fields(type, body,    declarations, names, i, k, name) {
    for (i = split(body, declarations, ";") - 1; i > 0; i--) {
        if (match(declarations[i], /\(\*[a-z_]+\)/))
            declarations[i] = substr(declarations[i], RSTART + 2, RLENGTH - 3)
        gsub(/\[[^]]*\]/, "", declarations[i])
        for (k = split(declarations[i], names, ","); k > 0; k--) {
            name = names[k]
            sub(/.*[ *]/, "", name)
            printf "FIELD(%s, %s);\n", type, name
        }
    }
    if (index(" " fixed " ", " " type " "))
        printf "NUMBER(sizeof(%s));\n", type
}

function print_enumerators(body,    names, k) {
    for (k = split(body, names, ","); k > 0; k--)
        printf "NUMBER(%s);\n", names[k]
}

{ text = text " " $0 }

END {
    print "#include <stdio.h>\n#include \"policy.h\""
    print "#define NUMBER(value) printf(\"%s %ld\\n\", #value, (long)(value))"
    print "#define FIELD(T, f) printf(#T \".\" #f \" %zu %zu\\n\", offsetof(T, f), sizeof((T *)0)->f)"
    print "int main(void) {\nNUMBER(KVSIM_POLICY_ABI);"
    while (match(text, /(struct|enum)[ A-Za-z]*[{][^}]*[}][ A-Za-z]*;/)) {
        split(substr(text, RSTART, RLENGTH - 1), parts, /[{}]/)
        text = substr(text, RSTART + RLENGTH)
        if (!match(parts[1] " " parts[3], /Kvsim[A-Za-z]+/))
            continue
        if (parts[1] ~ /^enum/)
            print_enumerators(parts[2])
        else
            print_fields(substr(parts[1] " " parts[3], RSTART, RLENGTH), parts[2])
    }
    print "return 0;\n}"
}
