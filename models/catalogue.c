#include "models/catalogue.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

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

/* Other names, and the entry that has the same sizes. */
static const char *const aliases[][2] = {
    {"H100", "h100-sxm"},
    {"H100 80GB", "h100-sxm"},
    {"H100 80GB HBM3", "h100-sxm"},
    {"H200 SXM", "h200"},
    {"A100 80GB SXM", "a100-80gb"},
    {"A100-SXM4-80GB", "a100-80gb"},
    {"A100 40GB SXM", "a100-40gb"},
    {"A100-SXM4-40GB", "a100-40gb"},
    {"RTX PRO 6000 Blackwell Server", "rtx-pro-6000"},
    {"RTX PRO 6000 Blackwell Server Edition", "rtx-pro-6000"},
    {"B300 SXM6 AC", "b300"},
    {"Llama 4 Scout", "llama-4-scout-17b-16e"},
    {"Llama 4 Maverick", "llama-4-maverick-17b-128e"},
    {"deepseek-ai/DeepSeek-R1", "deepseek-v3"},
    {"deepseek-ai/DeepSeek-V3.1", "deepseek-v3"},
    {"deepseek-ai/DeepSeek-R1-Distill-Llama-70B", "llama-3.3-70b"},
    {"deepseek-ai/DeepSeek-R1-Distill-Llama-8B", "llama-3.1-8b"},
    {"MiniMaxAI/MiniMax-M2", "minimax-m2.5"},
    {"MiniMaxAI/MiniMax-M2.1", "minimax-m2.5"},
    {"mistralai/Mistral-Small-3.2-24B-Instruct-2506", "mistral-small-3.1-24b-2503"},
    {"moonshotai/Kimi-K2.7-Code", "kimi-k2.6"},
    {"nvidia/Nemotron-H-56B-Base-8K", "nemotron-h-56b"},
    {"Qwen/Qwen2.5-Coder-32B-Instruct", "qwen2.5-32b"},
    {"Qwen/Qwen2.5-Coder-7B-Instruct", "qwen2.5-7b"},
    {"Qwen/Qwen3-235B-A22B-Thinking-2507", "qwen3-235b-a22b-2507"},
    {"Qwen/Qwen3-30B-A3B-Thinking-2507", "qwen3-30b-a3b-2507"},
    {"Qwen/Qwen3-4B-Thinking-2507", "qwen3-4b-2507"},
    {"Qwen/Qwen3-Coder-30B-A3B-Instruct", "qwen3-30b-a3b-2507"},
    {"Qwen/Qwen3-Coder-Next", "qwen3-next-80b-a3b"},
    {"Qwen/Qwen3-Next-80B-A3B-Thinking", "qwen3-next-80b-a3b"},
    {"Qwen/Qwen3-VL-235B-A22B-Thinking", "qwen3-vl-235b-a22b"},
    {"Qwen/Qwen3-VL-30B-A3B-Thinking", "qwen3-vl-30b-a3b"},
    {"Qwen/Qwen3-VL-32B-Thinking", "qwen3-vl-32b"},
    {"Qwen/Qwen3-VL-8B-Thinking", "qwen3-vl-8b"},
    {"stepfun-ai/Step-3.5-Flash", "step-3.7-flash"},
    {"zai-org/GLM-4.7", "glm-4.6"},
};

/* How the names of quantized checkpoints end, and the format that each means. */
static const char *const format_suffixes[][2] = {
    {"wmxfp4afp8", "mxfp4"},
    {"mxfp8", "mxfp8"},
    {"fp8dynamic", "fp8"},
    {"fp8block", "fp8"},
    {"fp8kv", "fp8"},
    {"fp8", "fp8"},
    {"nvfp4v2", "nvfp4"},
    {"nvfp4", "nvfp4"},
    {"mxfp4", "mxfp4"},
    {"fp4v2", "nvfp4"},
    {"fp4", "nvfp4"},
    {"awqint4", "awq"},
    {"awq4bit", "awq"},
    {"awq", "awq"},
    {"gptqint4", "gptq"},
    {"gptq", "gptq"},
    {"bnb4bit", "bitsandbytes"},
    {"w4a16ct", "int4"},
    {"w4a16", "int4"},
    {"w8a16", "w8a16"},
    {"w8a8", "int8"},
};

size_t catalogue_count(Catalogue catalogue)
{
    return catalogue == CATALOGUE_LLMS ? COUNT_OF(llms) : COUNT_OF(gpus);
}

CatalogueEntry catalogue_entry(Arena *arena, Catalogue catalogue, size_t index)
{
    const EmbeddedFile *file = catalogue == CATALOGUE_LLMS ? &llms[index] : &gpus[index];
    return (CatalogueEntry){.name =
                                text_copy(arena, file->name, strlen(file->name) - strlen(".json")),
                            .text = file->text};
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

static bool changes_no_size(const char *word, size_t length)
{
    static const char *const words[] = {
        "meta", "nvidia",   "geforce", "tesla", "amd", "instinct", "bf16", "0324",      "0528",
        "0731", "terminus", "exp",     "hf",    "it",  "instruct", "chat", "quantized", "qat"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strlen(words[i]) == length && strncasecmp(word, words[i], length) == 0) {
            return true;
        }
    }
    return false;
}

static bool has_owner(const char *name)
{
    return strchr(name, '/') != NULL && isalnum((unsigned char)name[0]);
}

/* Letters and digits in lower case, without an owner or the words that change no size. */
static char *plain_name(Arena *arena, const char *name)
{
    static const char separators[] = "-_. ";
    name = has_owner(name) ? strchr(name, '/') + 1 : name;
    char *plain = ARENA_ARRAY(arena, char, strlen(name) + 1);
    size_t length = 0;
    while (*name != '\0') {
        const size_t word_length = strcspn(name, separators);
        const size_t kept = changes_no_size(name, word_length) ? 0 : word_length;
        for (size_t i = 0; i < kept; i++) {
            plain[length++] = (char)tolower((unsigned char)name[i]);
        }
        name += word_length;
        name += strspn(name, separators);
    }
    (void)cut_suffix(plain, "v01");
    return plain;
}

static bool find_file(Arena *arena, Catalogue catalogue, const char *plain, CatalogueEntry *entry)
{
    const char *const *alias = NULL;
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        alias = strcmp(plain, plain_name(arena, aliases[i][0])) == 0 ? aliases[i] : alias;
    }
    for (size_t i = 0; i < catalogue_count(catalogue); i++) {
        *entry = catalogue_entry(arena, catalogue, i);
        if (alias != NULL ? strcmp(alias[1], entry->name) == 0
                          : strcmp(plain, plain_name(arena, entry->name)) == 0) {
            entry->hub_name = alias != NULL && has_owner(alias[0]) ? alias[0] : NULL;
            return true;
        }
    }
    return false;
}

/* A model's "variants" give, for each format, the keys that replace its own. The last of a repeated
 * key wins, so they are added at the end. Nearly all of NVIDIA's ask for an FP8 KV cache. */
static void make_variant(Arena *arena, const char *format, bool is_nvidias, CatalogueEntry *entry)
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
    for (const cJSON *item = variant != NULL ? variant->child : NULL; item != NULL;
         item = item->next) {
        (void)json_add_copy(arena, config, item->string, item);
    }
    if (variant == NULL) {
        cJSON *quantization = json_add_object(arena, config, "quantization_config");
        json_add_string(arena, quantization, "quant_method", format);
        json_add_string(arena, quantization, "kv_cache_quant_algo", is_nvidias ? "FP8" : NULL);
    }
    if (variant == NULL || entry->hub_name != NULL) {
        json_add_string(arena, config, "_name_or_path", NULL);
    }
    *entry = (CatalogueEntry){.name = text_format(arena, "%s-%s", entry->name, format),
                              .text = json_print(arena, config, false),
                              .is_assumed = variant == NULL};
}

static bool find_variant(Arena *arena, const char *name, CatalogueEntry *entry)
{
    char *base = plain_name(arena, name);
    for (size_t i = 0; i < COUNT_OF(format_suffixes); i++) {
        if (cut_suffix(base, format_suffixes[i][0])) {
            if (!find_file(arena, CATALOGUE_LLMS, base, entry)) {
                return false;
            }
            make_variant(arena, format_suffixes[i][1],
                         strncasecmp(name, "nvidia/", strlen("nvidia/")) == 0, entry);
            return true;
        }
    }
    return false;
}

bool catalogue_find(Arena *arena, Catalogue catalogue, const char *name, CatalogueEntry *entry)
{
    if (!find_file(arena, catalogue, plain_name(arena, name), entry) &&
        (catalogue != CATALOGUE_LLMS || !find_variant(arena, name, entry))) {
        return false;
    }
    entry->hub_name = has_owner(name) ? name : entry->hub_name;
    return true;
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
