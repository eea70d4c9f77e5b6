#include "models/catalogue.h"

#include <ctype.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    SHORTEST_PART = 3 /* of a name, for it to suggest the names that hold it */
};

/* Each `name` is a file's, ending in ".json". */
static const CatalogueEntry llms[] = {
#include "embedded/llms.inc"
};
static const CatalogueEntry gpus[] = {
#include "embedded/gpus.inc"
};

/* Names as plain_name() gives them, and the entry that each means. */
static const char *const aliases[][2] = {
    {"h100", "h100sxm"},          {"h10080gb", "h100sxm"},
    {"h10080gbhbm3", "h100sxm"},  {"h200sxm", "h200"},
    {"a10080gbsxm", "a10080gb"},  {"a100sxm480gb", "a10080gb"},
    {"a10040gbsxm", "a10040gb"},  {"a100sxm440gb", "a10040gb"},
    {"deepseekr1", "deepseekv3"}, {"rtxpro6000blackwellserver", "rtxpro6000"},
};

size_t catalogue_count(Catalogue catalogue)
{
    return catalogue == CATALOGUE_LLMS ? COUNT_OF(llms) : COUNT_OF(gpus);
}

CatalogueEntry catalogue_entry(Arena *arena, Catalogue catalogue, size_t index)
{
    const CatalogueEntry *file = catalogue == CATALOGUE_LLMS ? &llms[index] : &gpus[index];
    return (CatalogueEntry){text_copy(arena, file->name, strlen(file->name) - strlen(".json")),
                            file->text};
}

/* Letters and digits in lower case, without an owner or the words that change no size. */
static const char *plain_name(Arena *arena, const char *name)
{
    static const char *const prefixes[] = {"meta", "nvidia", "geforce", "tesla", "amd", "instinct"};
    static const char *const suffixes[] = {"v01", "hf", "instruct", "chat", "it"};
    const char *slash = strchr(name, '/');
    name = slash != NULL && isalnum((unsigned char)name[0]) ? slash + 1 : name;
    char *plain = ARENA_ARRAY(arena, char, strlen(name) + 1);
    size_t length = 0;
    for (; *name != '\0'; name++) {
        if (strchr("-_. ", *name) == NULL) {
            plain[length++] = (char)tolower((unsigned char)*name);
        }
    }
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const size_t cut = strlen(suffixes[i]);
        if (length > cut && strcmp(plain + length - cut, suffixes[i]) == 0) {
            length -= cut;
            plain[length] = '\0';
        }
    }
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        plain += strncmp(plain, prefixes[i], strlen(prefixes[i])) == 0 ? strlen(prefixes[i]) : 0;
    }
    return plain;
}

bool catalogue_find(Arena *arena, Catalogue catalogue, const char *name, CatalogueEntry *entry)
{
    const char *wanted = plain_name(arena, name);
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        wanted = strcmp(wanted, aliases[i][0]) == 0 ? aliases[i][1] : wanted;
    }
    for (size_t i = 0; i < catalogue_count(catalogue); i++) {
        *entry = catalogue_entry(arena, catalogue, i);
        if (strcmp(wanted, plain_name(arena, entry->name)) == 0) {
            return true;
        }
    }
    return false;
}

const char *catalogue_nearest(Arena *arena, Catalogue catalogue, const char *name)
{
    const char *typed = plain_name(arena, name);
    Nearest nearest = {.typed = name};
    Text longer = {.arena = arena};
    for (size_t i = 0; i < catalogue_count(catalogue); i++) {
        const char *known = catalogue_entry(arena, catalogue, i).name;
        nearest_offer(&nearest, known);
        if (strlen(typed) >= SHORTEST_PART && strstr(plain_name(arena, known), typed) != NULL) {
            text_add(&longer, "%s%s", longer.length > 0 ? " or " : "", known);
        }
    }
    return longer.length > 0 ? text_string(&longer) : nearest.name;
}
