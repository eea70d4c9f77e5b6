/* vLLM's flags that need more than a change of name. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "models/gpu.h"
#include "scenarios/launch/launch.h"
#include "scenarios/launch/paste.h"
#include "scenarios/launch/vllm_flags.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"

/* ---- Speculation ---- */

enum {
    MAX_DRAFTS = 64,
    RATE_BITS = 30
};

static const char *take_either(Paste *paste, const char *flag, const char *other)
{
    const char *value = paste_take(paste, flag);
    const char *other_value = paste_take(paste, other);
    return value != NULL ? value : other_value;
}

/* vLLM tells the method from the drafter's name where none is given. */
static const char *method_of_drafter(Arena *arena, const char *model)
{
    char *name = text_copy(arena, model, strlen(model));
    for (char *at = name; *at != '\0'; at++) {
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    }
    if (words_include("ngram [ngram]", ' ', name)) {
        return "ngram";
    }
    const bool is_head = strstr(name, "eagle") != NULL || strstr(name, "speculator") != NULL ||
                         strstr(name, "dflash") != NULL || strstr(name, "-assistant") != NULL;
    return is_head ? "eagle" : "draft_model";
}

/* Any other drafter is a head on the target model, which is what kvsim assumes. */
static bool set_drafter(Paste *paste, const char *method, const char *model, KvsimError *error)
{
    if (text_starts_with(method, "ngram") || strcmp(method, "suffix") == 0) {
        return paste_set(paste, "speculative-config", "num-lookahead-slots", "0", error);
    }
    if (strcmp(method, "draft_model") == 0) {
        return paste_set(paste, "speculative-config", "draft-model", model, error);
    }
    if (model != NULL && strstr(method, "mtp") == NULL) {
        notes_add(paste->notes, "The drafter is taken to be one layer and the output head, as in "
                                "EAGLE; --draft-model or --draft-token-time can say otherwise.");
    }
    return true;
}

/* Benchmarks fix the mean tokens of a step, which is 1 + rate + ... + rate^drafts. */
static bool translate_acceptance(Paste *paste, const char *drafts_text, KvsimError *error)
{
    static const char flag[] = "speculative-config.synthetic-acceptance-length";
    const long drafts = drafts_text != NULL ? strtol(drafts_text, NULL, 10) : 0;
    double length = 0;
    if (drafts < 1 || drafts > MAX_DRAFTS || paste_peek(paste, flag) == NULL) {
        return true;
    }
    if (!paste_take_number(paste, flag, &length, error)) {
        return false;
    }
    if (length < 1 || length > (double)drafts + 1) {
        return FAIL(error, "synthetic_acceptance_length must be from 1 to the drafts plus 1");
    }
    double rate = 0;
    for (int bit = 1; bit <= RATE_BITS; bit++) {
        const double tried = rate + ldexp(1, -bit);
        double mean_length = 1;
        for (long i = 0; i < drafts; i++) {
            mean_length = 1 + tried * mean_length;
        }
        rate = mean_length <= length ? tried : rate;
    }
    return paste_set(paste, "speculative-config", "acceptance-rate",
                     text_format(paste->arena, "%.6f", rate), error);
}

static bool translate_speculation(Paste *paste, KvsimError *error)
{
    static const char *const not_of_scheduling[] = {"prompt-lookup-max",
                                                    "prompt-lookup-min",
                                                    "draft-sample-method",
                                                    "moe-backend",
                                                    "attention-backend",
                                                    "enforce-eager",
                                                    "revision",
                                                    "max-model-len",
                                                    "draft-tensor-parallel-size",
                                                    "rejection-sample-method"};
    if (paste_peek(paste, "speculative-config") != NULL) {
        return FAIL(error, "--speculative-config must be a JSON object");
    }
    for (size_t i = 0; i < COUNT_OF(not_of_scheduling); i++) {
        paste_take(paste, text_format(paste->arena, "speculative-config.%s", not_of_scheduling[i]));
    }
    const char *method = take_either(paste, "speculative-config.method", "spec-method");
    const char *model = take_either(paste, "speculative-config.model", "spec-model");
    const char *drafts =
        take_either(paste, "speculative-config.num-speculative-tokens", "spec-tokens");
    model = model != NULL ? model : paste_take(paste, "speculative-model");
    drafts = drafts != NULL ? drafts : paste_take(paste, "num-speculative-tokens");
    if (method == NULL && model != NULL) {
        method = method_of_drafter(paste->arena, model);
    }
    if (method != NULL && drafts == NULL && strstr(method, "mtp") != NULL) {
        drafts = "auto";
    } else if (method != NULL && drafts == NULL &&
               !scenario_given(paste->scenario, "num-speculative-tokens")) {
        notes_warn(paste->notes, "--speculative-config names no num_speculative_tokens, so it has "
                                 "no effect unless --num-speculative-tokens is given.");
    }
    return paste_set(paste, "speculative-config", "num-speculative-tokens", drafts, error) &&
           translate_acceptance(paste, drafts, error) &&
           (method == NULL || set_drafter(paste, method, model, error));
}

/* ---- KV connectors ---- */

static bool set_host_tier(Paste *paste, const char *flag, double bytes, KvsimError *error)
{
    return paste_set(paste, flag, "tier", text_format(paste->arena, "dram:%.0fB", bytes), error);
}

/* Some connectors size their memory for each of an engine's GPUs. */
static bool count_engine_gpus(const Paste *paste, double *gpus, KvsimError *error)
{
    double tensor = scenario_number(paste->scenario, "tensor-parallel-size");
    double pipeline = scenario_number(paste->scenario, "pipeline-parallel-size");
    const bool counted = paste_peek_number(paste, "tensor-parallel-size", &tensor, error) &&
                         paste_peek_number(paste, "pipeline-parallel-size", &pipeline, error);
    *gpus = tensor * pipeline;
    return counted;
}

/* `extra` is the start of the names of the connector's own settings. The defaults are those of
 * SimpleCPUOffloadConnector and of LMCache. */
static bool translate_offload(Paste *paste, const char *connector, const char *extra,
                              KvsimError *error)
{
    Arena *arena = paste->arena;
    const bool is_lmcache = text_starts_with(connector, "LMCache");
    const char *variable = shell_variable(paste->script, "LMCACHE_MAX_LOCAL_CPU_SIZE");
    const char *size_flag =
        text_format(arena, "%s.%s", extra,
                    is_lmcache ? "lmcache.max-local-cpu-size" : "cpu-bytes-to-use-per-rank");
    if (is_lmcache && variable != NULL && paste_peek(paste, size_flag) == NULL) {
        VECTOR_PUSH(arena, &paste->flags, (LaunchFlag){.name = size_flag, .value = variable});
    }
    double gpus = 1;
    double each = 0;
    double bytes = strcmp(connector, "SimpleCPUOffloadConnector") == 0 ? 8 * BYTES_PER_GIB : 0;
    if (!count_engine_gpus(paste, &gpus, error) ||
        !paste_take_number(paste, size_flag, &each, error) ||
        !paste_take_number(paste, text_format(arena, "%s.cpu-bytes-to-use", extra), &bytes,
                           error)) {
        return false;
    }
    paste_take(paste, text_format(arena, "%s.lmcache.local-cpu", extra));
    const char *lazy = text_format(arena, "%s.lazy-offload", extra);
    if (paste_peek(paste, lazy) != NULL && strcasecmp(paste_peek(paste, lazy), "false") == 0) {
        paste_take(paste, lazy);
    }
    bytes = each > 0 ? each * gpus * (is_lmcache ? BYTES_PER_GIB : 1) : bytes;
    if (bytes == 0) {
        notes_warn(paste->notes,
                   "The line does not say how much memory %.60s has, so it is left "
                   "out unless --tier gives it.",
                   connector);
        return true;
    }
    return set_host_tier(paste, "kv-transfer-config", bytes, error);
}

/* A connector that copies KV from a prefiller. Its other keys say only how the bytes travel. */
static bool translate_transfer(Paste *paste, const char *connector, const char *config,
                               KvsimError *error)
{
    Arena *arena = paste->arena;
    const char *buffer = paste_peek(paste, text_format(arena, "%s.kv-buffer-device", config));
    if (!paste_take_modelled(paste, text_format(arena, "%s.kv-connector", config),
                             "NixlConnector P2pNcclConnector MooncakeConnector MoRIIOConnector",
                             "prefillers that write to the decoders", error) ||
        !paste_take_modelled(
            paste, text_format(arena, "%s.kv-connector-extra-config.bidirectional-kv-xfer", config),
            "0", "prefillers that read earlier turns back from the decoders", error)) {
        return false;
    }
    if (!text_starts_with(connector, "Nixl")) {
        notes_warn(paste->notes,
                   "%s is replayed by NixlConnector's rules: the prefill ends, the decoder "
                   "allocates, and then the blocks are copied.",
                   connector);
    }
    if (buffer != NULL && strcmp(buffer, "cpu") == 0) {
        notes_warn(paste->notes, "The line copies KV through host memory, which is slower than the "
                                 "network; give that rate with --kv-transfer-bandwidth.");
    }
    paste_take_all(paste, config);
    return true;
}

/* `config` is the start of the names of the connector's keys. */
static bool translate_connector(Paste *paste, const char *config, KvsimError *error)
{
    Arena *arena = paste->arena;
    const char *name_flag = text_format(arena, "%s.kv-connector", config);
    const char *connector = paste_peek(paste, name_flag);
    const char *role = paste_take(paste, text_format(arena, "%s.kv-role", config));
    if (connector == NULL) {
        return true;
    }
    if (words_include("NixlConnector NixlPushConnector P2pNcclConnector MooncakeConnector "
                      "MoRIIOConnector",
                      ' ', connector)) {
        const bool produces = role != NULL && strcmp(role, "kv_producer") == 0;
        paste->role = produces ? KVSIM_ROLE_PREFILL : KVSIM_ROLE_DECODE;
        return translate_transfer(paste, connector, config, error);
    }
    if (strstr(connector, "Offload") == NULL && !text_starts_with(connector, "LMCache")) {
        return true;
    }
    paste_take(paste, name_flag);
    return translate_offload(paste, connector,
                             text_format(arena, "%s.kv-connector-extra-config", config), error);
}

static bool translate_connectors(Paste *paste, KvsimError *error)
{
    const char *connector = paste_peek(paste, "kv-transfer-config.kv-connector");
    if (connector != NULL && strcmp(connector, "MultiConnector") == 0) {
        paste_take(paste, "kv-transfer-config.kv-connector");
    }
    const char *config = "kv-transfer-config";
    for (int i = 0;
         i == 0 || paste_peek(paste, text_format(paste->arena, "%s.kv-connector", config)) != NULL;
         i++) {
        if (!translate_connector(paste, config, error)) {
            return false;
        }
        config = text_format(paste->arena,
                             "kv-transfer-config.kv-connector-extra-config.connectors.%d", i);
    }
    double offload_gib = 0;
    paste_take(paste, "kv-offloading-backend");
    if (!paste_take_number(paste, "kv-offloading-size", &offload_gib, error) ||
        (offload_gib != 0 &&
         !set_host_tier(paste, "kv-offloading-size", offload_gib * BYTES_PER_GIB, error))) {
        return false;
    }
    /* vLLM 0.19 turns its hybrid KV cache manager off for any connector, and for KV events. */
    const char *manager = "disable-hybrid-kv-cache-manager";
    bool turns_off = (connector != NULL || offload_gib != 0) && paste_peek(paste, manager) == NULL;
    for (size_t i = 0; i < paste->flags.count; i++) {
        turns_off |= flag_is_among("kv-events-config", paste->flags.items[i].name);
    }
    if (!turns_off || !scenario_is(paste->scenario, "engine", "vllm-0.19")) {
        return true;
    }
    paste_take(paste, manager);
    return paste_set(paste, "kv-transfer-config", manager, "true", error);
}

/* ---- The model's config ---- */

static void put_override(Arena *arena, cJSON *overrides, const char *keys, const char *text)
{
    size_t count = 0;
    char **path = text_split(arena, keys, '.', &count);
    for (size_t i = 0; i + 1 < count && i < 16; i++) {
        cJSON *inner = cJSON_GetObjectItemCaseSensitive(overrides, path[i]);
        overrides = cJSON_IsObject(inner) ? inner : json_add_object(arena, overrides, path[i]);
    }
    cJSON *value = NULL;
    cJSON_DeleteItemFromObjectCaseSensitive(overrides, path[count - 1]);
    if (json_parse(arena, "", text, strlen(text), &value, &(KvsimError){0})) {
        json_add_copy(arena, overrides, path[count - 1], value);
    } else {
        json_add_string(arena, overrides, path[count - 1], text);
    }
}

/* Gathers --hf-overrides.KEY and --rope-scaling into one --hf-overrides. */
static bool translate_overrides(Paste *paste, KvsimError *error)
{
    Arena *arena = paste->arena;
    const char *whole = paste_take(paste, "hf-overrides");
    cJSON *overrides = json_object(arena);
    if (whole != NULL &&
        !json_parse(arena, "--hf-overrides", whole, strlen(whole), &overrides, error)) {
        return false;
    }
    if (!cJSON_IsObject(overrides)) {
        return FAIL(error, "--hf-overrides must be a JSON object");
    }
    for (size_t i = 0; i < paste->flags.count; i++) {
        LaunchFlag *flag = &paste->flags.items[i];
        const bool is_rope = flag_is_among("rope-scaling", flag->name) && flag->keys == NULL;
        if (is_rope || (flag_is_among("hf-overrides", flag->name) && flag->keys != NULL)) {
            put_override(arena, overrides, is_rope ? "rope_scaling" : flag->keys, flag->value);
            flag->taken = true;
        }
    }
    return overrides->child == NULL || paste_set(paste, "hf-overrides", "hf-overrides",
                                                 json_print(arena, overrides, false), error);
}

/* ---- The rest ---- */

#define DIGITS "0123456789"

static bool translate_lora(Paste *paste, KvsimError *error)
{
    return !paste_take_switch(paste, "enable-lora") || paste_peek(paste, "max-loras") != NULL ||
           scenario_has(paste->scenario, "max-loras") ||
           paste_set(paste, "enable-lora", "max-loras", "1", error);
}

/* Of all the whole numbers in a flag's values. */
static long largest_size(const char *sizes)
{
    long largest = 0;
    for (const char *at = strpbrk(sizes, DIGITS); at != NULL;
         at = strpbrk(at + strspn(at, DIGITS), DIGITS)) {
        largest = MAX(largest, strtol(at, NULL, 10));
    }
    return largest;
}

/* Whether there are CUDA graphs, and up to how many tokens, can each be said in several ways. */
static bool translate_graphs(Paste *paste, KvsimError *error)
{
    const char *mode = paste_peek(paste, "compilation-config.cudagraph-mode");
    const char *level = paste_peek(paste, "optimization-level");
    const bool is_eager = mode != NULL ? strcasecmp(mode, "none") == 0 || strcmp(mode, "0") == 0
                                       : level != NULL && strcmp(level, "0") == 0;
    long tokens = 0;
    for (size_t i = 0; i < paste->flags.count; i++) {
        LaunchFlag *flag = &paste->flags.items[i];
        if (flag_is_among("cudagraph-capture-sizes cuda-graph-sizes", flag->name) ||
            (flag_is_among("compilation-config", flag->name) &&
             strstr(flag->name, "cudagraph-capture-size") != NULL)) {
            tokens = MAX(tokens, largest_size(flag->value));
            flag->taken = true;
        }
    }
    return paste_set(paste, "compilation-config", "enforce-eager", is_eager ? "true" : NULL,
                     error) &&
           (tokens == 0 || paste_set_number(paste, "cudagraph-capture-sizes",
                                            "max-cudagraph-capture-size", (double)tokens, error));
}

/* vLLM loads no encoder that no prompt may use. A server's own limit on outputs cuts them. */
static bool translate_request_limits(Paste *paste, KvsimError *error)
{
    const char *images = paste_peek_member(paste, "limit-mm-per-prompt", "image");
    const char *videos = paste_peek_member(paste, "limit-mm-per-prompt", "video");
    const char *audios = paste_peek_member(paste, "limit-mm-per-prompt", "audio");
    const char *output = paste_peek_member(paste, "override-generation-config", "max_new_tokens");
    const bool is_text_only = images != NULL && strcmp(images, "0") == 0 && videos != NULL &&
                              strcmp(videos, "0") == 0 &&
                              (audios == NULL || strcmp(audios, "0") == 0);
    if (is_text_only) {
        paste_take_all(paste, "limit-mm-per-prompt");
    }
    if (output != NULL) {
        paste_take_all(paste, "override-generation-config");
    }
    return paste_set(paste, "limit-mm-per-prompt", "language-model-only",
                     is_text_only ? "true" : NULL, error) &&
           paste_set(paste, "override-generation-config", "max-tokens", output, error);
}

/* Who chooses among the data-parallel ranks: vLLM's own front ends, or a router outside. */
static bool translate_balancer(Paste *paste, KvsimError *error)
{
    static const char *const outside[] = {"data-parallel-external-lb", "data-parallel-hybrid-lb",
                                          "data-parallel-multi-port-external-lb"};
    bool is_outside = paste_peek(paste, "data-parallel-rank") != NULL;
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        is_outside |= paste_take_switch(paste, outside[i]);
    }
    double ranks = scenario_number(paste->scenario, "data-parallel-size");
    if (!paste_peek_number(paste, "data-parallel-size", &ranks, error)) {
        return false;
    }
    if (ranks <= 1 || scenario_option(paste->scenario, "router", &(KvsimError){0}) == NULL ||
        scenario_set_by_user(paste->scenario, "router")) {
        return true;
    }
    if (is_outside) {
        notes_add(paste->notes, "The line leaves the choice of a rank to a router outside vLLM. "
                                "vLLM's own balancer stands in for it unless --router names one.");
        return true;
    }
    double front_ends = 0;
    const char *version = scenario_is(paste->scenario, "engine", "vllm") ? "" : ":version=0.19";
    return paste_take_number(paste, "api-server-count", &front_ends, error) &&
           (front_ends == 0 || paste_set(paste, "api-server-count", "router",
                                         text_format(paste->arena, "data-parallel%s:front_ends=%g",
                                                     version, front_ends),
                                         error));
}

/* Dynamo's workers name their role themselves, and then both sides' connectors are kv_both. */
static void translate_worker_role(Paste *paste)
{
    const char *mode = paste_take(paste, "disaggregation-mode");
    mode = mode != NULL ? mode : "";
    if (paste_take_switch(paste, "is-prefill-worker") || strcmp(mode, "prefill") == 0) {
        paste->role = KVSIM_ROLE_PREFILL;
    } else if (paste_take_switch(paste, "is-decode-worker") || strcmp(mode, "decode") == 0) {
        paste->role = KVSIM_ROLE_DECODE;
    }
}

static bool translate(Paste *paste, KvsimError *error)
{
    const char *uses_v1 = shell_variable(paste->script, "VLLM_USE_V1");
    if (uses_v1 != NULL && strcmp(uses_v1, "0") == 0 &&
        !paste_set(paste, "VLLM_USE_V1", "engine", "vllm-v0", error)) {
        return false;
    }
    if (paste_peek(paste, "max-num-scheduled-tokens") != NULL) {
        paste_take(paste, "max-num-batched-tokens");
    }
    if (!paste_take_modelled(paste, "prefill-context-parallel-size", "1",
                             "prompts that are spread over more GPUs", error) ||
        !translate_connectors(paste, error)) {
        return false;
    }
    translate_worker_role(paste);
    return paste_rename(paste, "max-num-scheduled-tokens", "max-num-batched-tokens", error) &&
           translate_speculation(paste, error) && translate_overrides(paste, error) &&
           translate_lora(paste, error) && translate_graphs(paste, error) &&
           translate_request_limits(paste, error) && translate_balancer(paste, error);
}

static const Dialect VLLM = {
    .name = "vLLM",
    .option = "--vllm-args",
    .programs = "serve vllm.entrypoints* dynamo.vllm",
    .images = "vllm-openai*",
    .others = "sglang sglang.launch_server dynamo.sglang trtllm-serve",
    .flags = {.modelled = VLLM_SAME_NAME " " VLLM_TRANSLATED,
              .kernels = VLLM_KERNELS,
              .not_modelled = VLLM_NOT_MODELLED,
              .no_bearing = VLLM_NO_BEARING,
              .retired = VLLM_RETIRED,
              .aliases = VLLM_ALIASES,
              .switches = VLLM_SWITCHES,
              .lists = VLLM_LISTS,
              .objects = "speculative-config kv-transfer-config compilation-config"},
    .translate = translate,
};

bool vllm_args_apply(Arena *arena, Scenario *scenario, const char *text, LineUse use, Notes *notes,
                     KvsimError *error)
{
    const bool runs_vllm = text_starts_with(scenario_text(scenario, "engine"), "vllm");
    return (runs_vllm || use == LINE_YIELDS || scenario_set(scenario, "engine", NULL, error)) &&
           paste_script(arena, &VLLM, scenario, text, use, notes, error);
}

size_t vllm_flag_length(Arena *arena, const char *const *words, size_t count)
{
    return flag_length(arena, &VLLM.flags, words, count);
}

bool vllm_flags_apply(Arena *arena, Scenario *scenario, const ShellWords *flags, Notes *notes,
                      KvsimError *error)
{
    Paste paste = {.arena = arena,
                   .dialect = &VLLM,
                   .script = ARENA_NEW(arena, ShellScript),
                   .scenario = scenario,
                   .notes = notes};
    return paste_read(&paste, flags, error) && paste_apply(&paste, error);
}
