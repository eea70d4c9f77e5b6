#include "models/catalogue.h"

#include <ctype.h>
#include <string.h>

#include "sim/base/json.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    SHORTEST_PART = 3 /* of a name, for it to suggest the names that hold it */
};

typedef struct {
    const char *name, *text;
} EmbeddedFile;
static const EmbeddedFile llms[] = {
#include "embedded/llms.inc"
};
static const EmbeddedFile gpus[] = {
#include "embedded/gpus.inc"
};

/* Names as plain_name() gives them, and the entry that each means. */
static const char *const aliases[][2] = {
    {"h100", "h100sxm"},
    {"h10080gb", "h100sxm"},
    {"h10080gbhbm3", "h100sxm"},
    {"h200sxm", "h200"},
    {"a10080gbsxm", "a10080gb"},
    {"a100sxm480gb", "a10080gb"},
    {"a10040gbsxm", "a10040gb"},
    {"a100sxm440gb", "a10040gb"},
    {"deepseekr1", "deepseekv3"},
    {"rtxpro6000blackwellserver", "rtxpro6000"},
    {"deepseekv31", "deepseekv3"},
    {"kimik27code", "kimik26"},
    {"minimaxm2", "minimaxm25"},
    {"minimaxm21", "minimaxm25"},
    {"qwen330ba3binstruct2507", "qwen330ba3b2507"},
    {"qwen330ba3bthinking2507", "qwen330ba3b2507"},
    {"qwen3coder30ba3b", "qwen330ba3b2507"},
    {"qwen3235ba22binstruct2507", "qwen3235ba22b2507"},
    {"qwen3235ba22bthinking2507", "qwen3235ba22b2507"},
    {"qwen3next80ba3bthinking", "qwen3next80ba3b"},
    {"qwen3vl235ba22bthinking", "qwen3vl235ba22b"},
    {"nemotronh56bbase8k", "nemotronh56b"},
    {"deepseekr1distillllama70b", "llama3370b"},
    {"deepseekr1distillllama8b", "llama318b"},
    {"llama4scout", "llama4scout17b16e"},
    {"llama4maverick", "llama4maverick17b128e"},
    {"step35flash", "step37flash"},
};

/* How the names of quantized checkpoints end, and the format that each means. */
static const char *const format_suffixes[][2] = {
    {"mxfp8", "mxfp8"},         {"fp8dynamic", "fp8"},
    {"fp8block", "fp8"},        {"fp8", "fp8"},
    {"nvfp4v2", "nvfp4"},       {"nvfp4", "nvfp4"},
    {"mxfp4", "mxfp4"},         {"fp4v2", "nvfp4"},
    {"fp4", "nvfp4"},           {"awqint4", "awq"},
    {"awq4bit", "awq"},         {"awq", "awq"},
    {"gptqint4", "gptq"},       {"gptq", "gptq"},
    {"quantizedw4a16", "int4"}, {"quantizedw8a8", "int8"},
};

size_t catalogue_count(Catalogue catalogue)
{
    return catalogue == CATALOGUE_LLMS ? COUNT_OF(llms) : COUNT_OF(gpus);
}

CatalogueEntry catalogue_entry(Arena *arena, Catalogue catalogue, size_t index)
{
    const EmbeddedFile *file = catalogue == CATALOGUE_LLMS ? &llms[index] : &gpus[index];
    return (CatalogueEntry){text_copy(arena, file->name, strlen(file->name) - strlen(".json")),
                            file->text, false};
}

static bool cut_suffix(char *name, const char *suffix)
{
    const size_t length = strlen(name);
    if (length <= strlen(suffix) || strcmp(name + length - strlen(suffix), suffix) != 0) {
        return false;
    }
    name[length - strlen(suffix)] = '\0';
    return true;
}

/* Letters and digits in lower case, without an owner or the words that change no size. */
static char *plain_name(Arena *arena, const char *name)
{
    static const char *const prefixes[] = {"meta", "nvidia", "geforce", "tesla", "amd", "instinct"};
    static const char *const suffixes[] = {"bf16", "0324", "0528",     "0731", "terminus", "exp",
                                           "v01",  "hf",   "instruct", "chat", "it"};
    const char *slash = strchr(name, '/');
    name = slash != NULL && isalnum((unsigned char)name[0]) ? slash + 1 : name;
    char *plain = ARENA_ARRAY(arena, char, strlen(name) + 1);
    size_t length = 0;
    for (; *name != '\0'; name++) {
        if (strchr("-_. ", *name) == NULL) {
            plain[length++] = (char)tolower((unsigned char)*name);
        }
    }
    for (size_t i = 0; i < COUNT_OF(suffixes) && strstr(plain, "4bit") == NULL; i++) {
        (void)cut_suffix(plain, suffixes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        plain += strncmp(plain, prefixes[i], strlen(prefixes[i])) == 0 ? strlen(prefixes[i]) : 0;
    }
    return plain;
}

static bool find_file(Arena *arena, Catalogue catalogue, const char *name, CatalogueEntry *entry)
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

/* A model's "variants" give, for each format, the keys that replace its own. The last of a repeated
 * key wins, so they are added at the end. */
static void make_variant(Arena *arena, const char *format, CatalogueEntry *entry)
{
    cJSON *config = NULL;
    if (!json_parse(arena, entry->name, entry->text, strlen(entry->text), &config,
                    &(KvsimError){0})) {
        return;
    }
    const cJSON *variant = json_at(json_at(config, "variants"), format);
    if (variant == NULL &&
        strcmp(json_string_at(config, "quantization_config.quant_method", ""), format) == 0) {
        return;
    }
    if (variant != NULL) {
        for (const cJSON *item = variant->child; item != NULL; item = item->next) {
            (void)json_add_copy(arena, config, item->string, item);
        }
    } else {
        json_add_string(arena, config, "_name_or_path", NULL);
        json_add_string(arena, json_add_object(arena, config, "quantization_config"),
                        "quant_method", format);
    }
    *entry = (CatalogueEntry){text_format(arena, "%s-%s", entry->name, format),
                              json_print(arena, config, false), variant == NULL};
}

bool catalogue_find(Arena *arena, Catalogue catalogue, const char *name, CatalogueEntry *entry)
{
    if (find_file(arena, catalogue, name, entry)) {
        return true;
    }
    char *base = plain_name(arena, name);
    for (size_t i = 0; catalogue == CATALOGUE_LLMS && i < COUNT_OF(format_suffixes); i++) {
        if (cut_suffix(base, format_suffixes[i][0])) {
            if (!find_file(arena, catalogue, base, entry)) {
                return false;
            }
            make_variant(arena, format_suffixes[i][1], entry);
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
