/* vLLM's flags that need more than a change of name. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "scenarios/launch/launch.h"
#include "scenarios/launch/paste.h"
#include "scenarios/launch/vllm_features.h"
#include "scenarios/launch/vllm_flags.h"
#include "sim/base/text.h"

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
        !vllm_translate_connectors(paste, error)) {
        return false;
    }
    translate_worker_role(paste);
    return paste_rename(paste, "max-num-scheduled-tokens", "max-num-batched-tokens", error) &&
           vllm_translate_speculation(paste, error) && translate_overrides(paste, error) &&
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
