#include "scenarios/launch/vllm_args.h"

#include <string.h>

#include "scenarios/parse/files.h"
#include "scenarios/parse/words.h"

/* Flags that are kvsim options of the same name. */
static const char SAME_NAME[] =
    "model tensor-parallel-size pipeline-parallel-size dtype quantization kv-cache-dtype "
    "gpu-memory-utilization kv-cache-memory-bytes num-gpu-blocks-override block-size max-num-seqs "
    "max-num-batched-tokens max-model-len long-prefill-token-threshold enable-prefix-caching "
    "enable-chunked-prefill async-scheduling scheduling-policy scheduler-reserve-full-isl "
    "watermark preemption-mode swap-space max-loras max-lora-rank num-speculative-tokens "
    "num-lookahead-slots";

static const char NO_BEARING[] =
    "host port uds api-key served-model-name root-path middleware response-role chat-template "
    "chat-template-content-format default-chat-template-kwargs tokenizer tokenizer-mode "
    "tokenizer-revision revision code-revision trust-remote-code download-dir load-format hf-token "
    "config-format model-loader-extra-config safetensors-load-strategy ignore-patterns seed "
    "generation-config override-generation-config enable-auto-tool-choice tool-call-parser "
    "tool-parser-plugin reasoning-parser enable-reasoning uvicorn-log-level max-log-len "
    "disable-log-requests enable-log-requests enable-log-outputs disable-log-stats "
    "disable-uvicorn-access-log disable-fastapi-docs enable-request-id-headers "
    "enable-prompt-tokens-details enable-force-include-usage enable-server-load-tracking "
    "return-tokens-as-token-ids otlp-traces-endpoint collect-detailed-traces allow-credentials "
    "allowed-origins allowed-methods allowed-headers allowed-local-media-path ssl-keyfile "
    "ssl-certfile ssl-ca-certs ssl-cert-reqs enable-ssl-refresh prefix-caching-hash-algo "
    "kv-events-config lora-modules enable-sleep-mode use-tqdm-on-load max-logprobs "
    "data-parallel-address data-parallel-rpc-port master-addr master-port";

/* Anything that is in no list is reported as unknown, which may matter too. */
static const char NOT_MODELLED[] =
    "enforce-eager compilation-config optimization-level cudagraph-capture-sizes "
    "max-cudagraph-capture-size max-seq-len-to-capture cpu-offload-gb kv-transfer-config "
    "kv-offloading-size kv-offloading-backend enable-expert-parallel enable-eplb enable-dbo "
    "all2all-backend decode-context-parallel-size prefill-context-parallel-size nnodes "
    "distributed-executor-backend disable-custom-all-reduce attention-backend "
    "disable-sliding-window disable-hybrid-kv-cache-manager disable-cascade-attn "
    "max-num-partial-prefills max-long-partial-prefills num-scheduler-steps scheduler-cls "
    "scheduler-delay-factor stream-interval api-server-count max-cpu-loras lora-dtype "
    "fully-sharded-loras limit-mm-per-prompt mm-processor-kwargs language-model-only "
    "hf-overrides rope-scaling rope-theta calculate-kv-scales mamba-cache-mode mamba-cache-dtype "
    "mamba-ssm-cache-dtype structured-outputs-config guided-decoding-backend speculative-model "
    "performance-mode";

/* Flags that take no value, but for those that start with "enable-", "disable-" or "no-". */
static const char SWITCHES[] = "trust-remote-code enforce-eager async-scheduling allow-credentials "
                               "scheduler-reserve-full-isl calculate-kv-scales language-model-only "
                               "fully-sharded-loras use-tqdm-on-load return-tokens-as-token-ids";

/* Flags that take several values: --served-model-name a b */
static const char LISTS[] =
    "served-model-name api-key lora-modules ignore-patterns cudagraph-capture-sizes";

/* vLLM's log suggests --kv-cache-memory, which its parser takes as an abbreviation. */
static const struct {
    const char *letters, *name;
} short_flags[] = {{"kv-cache-memory", "kv-cache-memory-bytes"},
                   {"tp", "tensor-parallel-size"},
                   {"pp", "pipeline-parallel-size"},
                   {"dp", "data-parallel-size"},
                   {"q", "quantization"},
                   {"cc", "compilation-config"},
                   {"sc", "speculative-config"}};

typedef struct {
    Arena *arena;
    const Scenario *before;
    Scenario *scenario;
    bool replace;
    bool enables_lora;
    Text no_bearing, not_modelled, unknown;
} Paste;

typedef struct {
    const char *name;  /* long, with dashes, and without "no-" */
    const char *key;   /* after a dot, as in --speculative-config.method; or NULL */
    const char *value; /* "true" or "false" for a switch */
} VllmFlag;

static void list_flag(Text *list, const char *name)
{
    text_add(list, "%s--%.60s", list->length > 0 ? ", " : "", name);
}

/* `flag` is how vLLM names it. */
static bool set_option(Paste *paste, const char *flag, const char *option, const char *value,
                       KvsimError *error)
{
    KvsimError not_taken;
    if (scenario_option(paste->scenario, option, &not_taken) == NULL) {
        list_flag(&paste->no_bearing, flag);
        return true;
    }
    return (!paste->replace && scenario_set_by_user(paste->before, option)) ||
           scenario_set(paste->scenario, option, value, error);
}

static bool apply_speculation_key(Paste *paste, const char *key, const char *value,
                                  KvsimError *error)
{
    const char *flag = text_format(paste->arena, "speculative-config.%s", key);
    if (words_include("num_speculative_tokens num-speculative-tokens", ' ', key)) {
        return set_option(paste, flag, "num-speculative-tokens", value, error);
    }
    if (strcmp(key, "method") == 0) {
        return strncmp(value, "ngram", 5) != 0 ||
               set_option(paste, flag, "num-lookahead-slots", "0", error);
    }
    list_flag(&paste->not_modelled, flag);
    return true;
}

static bool apply_speculation(Paste *paste, const VllmFlag *flag, KvsimError *error)
{
    if (flag->key != NULL) {
        return apply_speculation_key(paste, flag->key, flag->value, error);
    }
    cJSON *config = NULL;
    if (!json_parse(paste->arena, "--speculative-config", flag->value, strlen(flag->value), &config,
                    error)) {
        return false;
    }
    if (!cJSON_IsObject(config)) {
        return FAIL(error, "--speculative-config must be a JSON object");
    }
    for (const cJSON *item = config->child; item != NULL; item = item->next) {
        const char *value =
            cJSON_IsString(item) ? item->valuestring : json_print(paste->arena, item, false);
        if (!apply_speculation_key(paste, item->string, value, error)) {
            return false;
        }
    }
    return true;
}

static bool apply_flag(Paste *paste, const VllmFlag *flag, KvsimError *error)
{
    const char *name = flag->name;
    if (words_include(SAME_NAME, ' ', name)) {
        return set_option(paste, name, name, flag->value, error);
    }
    if (strcmp(name, "data-parallel-size") == 0) {
        return set_option(paste, name, "replicas", flag->value, error);
    }
    if (strcmp(name, "speculative-config") == 0) {
        return apply_speculation(paste, flag, error);
    }
    if (strcmp(name, "enable-lora") == 0) {
        paste->enables_lora = strcmp(flag->value, "true") == 0;
        return true;
    }
    list_flag(words_include(NO_BEARING, ' ', name)     ? &paste->no_bearing
              : words_include(NOT_MODELLED, ' ', name) ? &paste->not_modelled
                                                       : &paste->unknown,
              name);
    return true;
}

static const char *long_name(Arena *arena, const char *word)
{
    const char *start = word + strspn(word, "-");
    char *name = text_copy(arena, start, strcspn(start, ".="));
    for (char *at = strchr(name, '_'); at != NULL; at = strchr(at, '_')) {
        *at = '-';
    }
    for (size_t i = 0; i < COUNT_OF(short_flags); i++) {
        if (strcmp(short_flags[i].letters, name) == 0) {
            return short_flags[i].name;
        }
    }
    return name[0] == 'O' ? "optimization-level" : name;
}

static bool is_switch(const char *name)
{
    return strncmp(name, "enable-", 7) == 0 || strncmp(name, "disable-", 8) == 0 ||
           words_include(SWITCHES, ' ', name);
}

/* Reads the flag at `*index`, and moves past its value. */
static VllmFlag read_flag(Arena *arena, const char *const *words, size_t count, size_t *index)
{
    const char *word = words[*index];
    const char *after = word + strcspn(word, ".=");
    const char *equals = strchr(word, '=');
    const char *next = *index + 1 < count ? words[*index + 1] : "--";
    VllmFlag flag = {.name = long_name(arena, word), .value = "true"};
    if (*after == '.') {
        flag.key = text_copy(arena, after + 1, strcspn(after + 1, "="));
    }
    if (strncmp(flag.name, "no-", 3) == 0) {
        return (VllmFlag){.name = flag.name + 3, .value = "false"};
    }
    if (equals != NULL) {
        flag.value = equals + 1;
    } else if (!word_is_flag(next) && (!is_switch(flag.name) || word_is_boolean(next))) {
        flag.value = words[++*index];
    }
    while (words_include(LISTS, ' ', flag.name) && *index + 1 < count &&
           !word_is_flag(words[*index + 1])) {
        ++*index;
    }
    return flag;
}

/* Passes over what starts the server: variables, a container's options, the program's name. */
static size_t first_argument(const ShellWords *words)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (strcmp(word, "serve") == 0 || strncmp(word, "vllm.entrypoints", 16) == 0) {
            return i + 1;
        }
    }
    for (size_t i = 0; i < words->count; i++) {
        if (strncmp(path_base(words->items[i]), "vllm-openai", 11) == 0) {
            return i + 1;
        }
    }
    return 0;
}

static bool apply_words(Paste *paste, const ShellWords *words, size_t first, KvsimError *error)
{
    bool has_model = false;
    for (size_t i = first; i < words->count; i++) {
        VllmFlag flag = {.name = "model", .value = words->items[i]};
        if (word_is_flag(words->items[i])) {
            flag = read_flag(paste->arena, words->items, words->count, &i);
        } else if (has_model || strchr(flag.value, '=') != NULL) {
            continue;
        }
        has_model |= strcmp(flag.name, "model") == 0;
        if (!apply_flag(paste, &flag, error)) {
            return false;
        }
    }
    return !paste->enables_lora || scenario_has(paste->scenario, "max-loras") ||
           set_option(paste, "enable-lora", "max-loras", "1", error);
}

static Paste start_paste(Arena *arena, Scenario *scenario, bool replace)
{
    return (Paste){.arena = arena,
                   .before = scenario_copy(arena, scenario),
                   .scenario = scenario,
                   .replace = replace,
                   .no_bearing = {.arena = arena},
                   .not_modelled = {.arena = arena},
                   .unknown = {.arena = arena}};
}

static void note_flags_left_out(const Paste *paste, Notes *notes)
{
    if (paste->no_bearing.length > 0) {
        notes_add(notes, "These vLLM flags have no bearing on the simulation: %s.",
                  paste->no_bearing.bytes);
    }
    if (paste->not_modelled.length > 0) {
        notes_warn(notes, "These vLLM flags matter but are not modelled: %s.",
                   paste->not_modelled.bytes);
    }
    if (paste->unknown.length > 0) {
        notes_warn(notes, "These vLLM flags are unknown to kvsim, and may matter: %s.",
                   paste->unknown.bytes);
    }
}

bool vllm_args_apply(Arena *arena, Scenario *scenario, const char *line, bool replace, Notes *notes,
                     KvsimError *error)
{
    Paste paste = start_paste(arena, scenario, replace);
    ShellWords words;
    if (!shell_words_split(arena, line, &words, error) ||
        !apply_words(&paste, &words, first_argument(&words), error)) {
        error_prefix(error, "--vllm-args");
        return false;
    }
    note_flags_left_out(&paste, notes);
    return true;
}

size_t vllm_flag_length(Arena *arena, const char *const *words, size_t count)
{
    size_t last = 0;
    const char *name = read_flag(arena, words, count, &last).name;
    const bool known =
        words_include(SAME_NAME, ' ', name) || words_include(NO_BEARING, ' ', name) ||
        words_include(NOT_MODELLED, ' ', name) ||
        words_include("data-parallel-size speculative-config enable-lora", ' ', name);
    return known ? last + 1 : 0;
}

bool vllm_flags_apply(Arena *arena, Scenario *scenario, const ShellWords *flags, Notes *notes,
                      KvsimError *error)
{
    Paste paste = start_paste(arena, scenario, true);
    if (!apply_words(&paste, flags, 0, error)) {
        return false;
    }
    note_flags_left_out(&paste, notes);
    return true;
}
