/* SGLang's flags, as the options that mean the same. */
#include <math.h>
#include <string.h>

#include "scenarios/launch/launch.h"
#include "scenarios/launch/paste.h"
#include "scenarios/launch/sglang_flags.h"
#include "scenarios/parse/words.h"

#define QUEUE_ORDERS "fcfs lpm"
#define EVICTION_ORDERS "lru lfu slru fifo"
#define GATEWAY_LAUNCHER "sglang_router.launch_server"

/* Under DP attention, --tp-size counts all the GPUs and --dp-size divides them, as it does the
 * batch limits. Without it, the ranks are whole replicas. */
static bool translate_parallelism(Paste *paste, double *ranks, KvsimError *error)
{
    double gpus = 1;
    double data = 1;
    double experts = 1;
    const bool has_gpus = paste_peek(paste, "tp-size") != NULL;
    if (!paste_take_number(paste, "tp-size", &gpus, error) ||
        !paste_take_number(paste, "dp-size", &data, error) ||
        !paste_take_number(paste, "ep-size", &experts, error)) {
        return false;
    }
    const bool dp_attention = paste_take_switch(paste, "enable-dp-attention") && data != 1;
    const char *all_to_all = paste_take(paste, "moe-a2a-backend");
    const bool old_flag = paste_take_switch(paste, "enable-ep-moe");
    const bool splits_experts = paste_take_switch(paste, "enable-deepep-moe") || old_flag ||
                                experts > 1 ||
                                (all_to_all != NULL && strcmp(all_to_all, "none") != 0);
    *ranks = dp_attention ? data : 1;
    if (data < 1 || fmod(gpus, *ranks) != 0) {
        return FAIL(error,
                    "--tp-size (%g) counts all the GPUs under --enable-dp-attention, so "
                    "--dp-size (%g) must divide it",
                    gpus, data);
    }
    if (experts > 1 && experts != gpus) {
        notes_warn(paste->notes,
                   "--ep-size %g is simulated as expert parallelism over all %g GPUs.", experts,
                   gpus);
    }
    return (!has_gpus ||
            paste_set_number(paste, "tp-size", "tensor-parallel-size", gpus / *ranks, error)) &&
           (data == 1 ||
            paste_set_number(paste, "dp-size", dp_attention ? "data-parallel-size" : "replicas",
                             data, error)) &&
           (!dp_attention ||
            paste_set(paste, "enable-dp-attention", "data-parallel-lockstep", "true", error)) &&
           (!splits_experts ||
            paste_set(paste, "ep-size", "enable-expert-parallel", "true", error));
}

static bool translate_limits(Paste *paste, double ranks, KvsimError *error)
{
    double chunk_tokens = 0;
    double running = 0;
    if (!paste_take_number(paste, "chunked-prefill-size", &chunk_tokens, error) ||
        !paste_take_number(paste, "max-running-requests", &running, error)) {
        return false;
    }
    return (chunk_tokens >= 0 ||
            paste_set(paste, "chunked-prefill-size", "enable-chunked-prefill", "false", error)) &&
           (chunk_tokens <= 0 ||
            paste_set_number(paste, "chunked-prefill-size", "max-num-batched-tokens",
                             floor(chunk_tokens / ranks), error)) &&
           (running == 0 || paste_set_number(paste, "max-running-requests", "max-num-seqs",
                                             floor(running / ranks), error));
}

/* Some attention kernels take only certain page sizes, and SGLang changes any other. */
static void translate_page_size(Paste *paste)
{
    static const struct {
        const char *backends, *sizes, *otherwise;
    } kernels[] = {{"flashmla", "64", "64"},
                   {"cutlass_mla", "128", "128"},
                   {"trtllm_mla tokenspeed_mla cutedsl_mla", "32 64", "64"},
                   {"trtllm_mha", "16 32 64 128", "64"}};
    const char *backend = paste_peek(paste, "decode-attention-backend");
    const char *size = paste_peek(paste, "page-size");
    backend = backend != NULL ? backend : paste_peek(paste, "attention-backend");
    for (size_t i = 0; backend != NULL && i < COUNT_OF(kernels); i++) {
        if (words_include(kernels[i].backends, ' ', backend) &&
            (size == NULL || !words_include(kernels[i].sizes, ' ', size))) {
            VECTOR_PUSH(paste->arena, &paste->flags,
                        (LaunchFlag){.name = "page-size", .value = kernels[i].otherwise});
            notes_add(paste->notes, "SGLang sets the page size to %s for %s.", kernels[i].otherwise,
                      backend);
        }
    }
}

static bool translate_names(Paste *paste, KvsimError *error)
{
    translate_page_size(paste);
    for (size_t i = 0; i < COUNT_OF(SGLANG_RENAMED); i++) {
        if (!paste_rename(paste, SGLANG_RENAMED[i].flag, SGLANG_RENAMED[i].option, error)) {
            return false;
        }
    }
    const char *kv_type = paste_peek(paste, "kv-cache-dtype");
    if (kv_type != NULL && strcmp(kv_type, "bf16") == 0) {
        VECTOR_PUSH(paste->arena, &paste->flags,
                    (LaunchFlag){.name = "kv-cache-dtype", .value = "bfloat16"});
    }
    const bool has_adapters = paste_take(paste, "lora-paths") != NULL;
    return (!paste_take_switch(paste, "disable-overlap-schedule") ||
            paste_set(paste, "disable-overlap-schedule", "async-scheduling", "false", error)) &&
           (!(paste_take_switch(paste, "enable-lora") || has_adapters) ||
            scenario_has(paste->scenario, "max-loras") ||
            paste_set(paste, "enable-lora", "max-loras", "8", error));
}

/* A decoder has no radix cache unless it asks for one, which is kvsim's default too. */
static bool translate_role(Paste *paste, KvsimError *error)
{
    const char *mode = paste_take(paste, "disaggregation-mode");
    paste->role = mode == NULL                   ? KVSIM_ROLE_BOTH
                  : strcmp(mode, "prefill") == 0 ? KVSIM_ROLE_PREFILL
                  : strcmp(mode, "decode") == 0  ? KVSIM_ROLE_DECODE
                                                 : KVSIM_ROLE_BOTH;
    const bool asks = paste_take_switch(paste, "disaggregation-decode-enable-radix-cache");
    const bool disables = paste_take_switch(paste, "disable-radix-cache");
    return !(asks || disables) || paste_set(paste, "disable-radix-cache", "enable-prefix-caching",
                                            disables ? "false" : "true", error);
}

static bool refuse_other_rules(Paste *paste, KvsimError *error)
{
    static const struct {
        const char *flag, *modelled, *what;
    } rules[] = {
        {"schedule-policy", QUEUE_ORDERS, "another order of the queue than fcfs or lpm"},
        {"radix-eviction-policy", EVICTION_ORDERS, "another eviction than lru, lfu, slru or fifo"},
        {"retraction-policy", "length", "another choice of the requests to retract"},
        {"enable-priority-scheduling", "", "SGLang's priority scheduling"},
        {"enable-prefill-delayer", "", "prefills that wait for the other ranks"},
        {"enable-pdmux", "", "prefill and decode side by side on one GPU"},
        {"enable-prefill-cp", "", "prompts that are spread over the GPUs"},
        {"attn-cp-size", "1", "prompts that are spread over the GPUs"},
        {"enable-hisparse", "", "attention over KV in host memory"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (!paste_take_modelled(paste, rules[i].flag, rules[i].modelled, rules[i].what, error)) {
            return false;
        }
    }
    return true;
}

static bool starts_gateway(const Paste *paste)
{
    for (size_t i = 0; i < paste->script->commands.count; i++) {
        const ShellWords *words = &paste->script->commands.items[i].words;
        if (name_index(words->items, words->count, GATEWAY_LAUNCHER) < words->count) {
            return true;
        }
    }
    return false;
}

/* The gateway's launcher puts its router before the workers. The server has a simpler one. */
static bool translate_router(Paste *paste, KvsimError *error)
{
    static const char *const routers[][2] = {{"cache_aware", "prefix-aware"},
                                             {"power_of_two", "power-of-two"},
                                             {"random", "random"},
                                             {"round_robin", "round-robin"},
                                             {"total_requests", "least-loaded"},
                                             {"shortest_queue", "least-loaded"}};
    const bool has_gateway = starts_gateway(paste);
    const char *flag = has_gateway ? "router-policy" : "load-balance-method";
    const char *name = paste_peek(paste, flag);
    if (name == NULL || strcmp(name, "auto") == 0) {
        paste_take(paste, flag);
        return paste_set(paste, flag, "router", has_gateway ? "prefix-aware" : NULL, error);
    }
    for (size_t i = 0; i < COUNT_OF(routers); i++) {
        if (strcmp(name, routers[i][0]) == 0) {
            paste_take(paste, flag);
            return paste_set(paste, flag, "router", routers[i][1], error);
        }
    }
    return true;
}

/* The order of the queue and of eviction are a policy's here. */
static bool translate_policies(Paste *paste, KvsimError *error)
{
    const char *order = paste_peek(paste, "schedule-policy");
    const char *eviction = paste_peek(paste, "radix-eviction-policy");
    order = order != NULL && words_include(QUEUE_ORDERS, ' ', order) ? order : "fcfs";
    eviction = eviction != NULL && words_include(EVICTION_ORDERS, ' ', eviction) ? eviction : "lru";
    if (strcmp(order, "fcfs") == 0 && strcmp(eviction, "lru") == 0) {
        return true;
    }
    const char *policy = text_format(paste->arena, "%s%s", eviction,
                                     strcmp(order, "lpm") == 0 ? ":order=longest-prefix" : "");
    notes_add(paste->notes,
              "The line's scheduling and eviction are --policy %s; another --policy "
              "replaces both.",
              policy);
    return paste_set(paste, "schedule-policy", "policy", policy, error);
}

static bool translate_host_cache(Paste *paste, double ranks, KvsimError *error)
{
    double ratio = 2;
    double gigabytes = 0; /* for each GPU */
    double gpus = ranks;
    const char *writes = paste_take(paste, "hicache-write-policy");
    if (!paste_take_number(paste, "hicache-ratio", &ratio, error) ||
        !paste_take_number(paste, "hicache-size", &gigabytes, error) ||
        !paste_peek_number(paste, "tp-size", &gpus, error)) {
        return false;
    }
    const char *size = gigabytes > 0
                           ? text_format(paste->arena, "%.0fB", gigabytes * 1e9 * gpus / ranks)
                           : text_format(paste->arena, "%gx", ratio);
    const char *policy = writes == NULL                        ? ""
                         : strstr(writes, "selective") != NULL ? ":write=selective"
                         : strstr(writes, "back") != NULL      ? ":write=back"
                                                               : "";
    return !paste_take_switch(paste, "enable-hierarchical-cache") ||
           paste_set(paste, "enable-hierarchical-cache", "tier",
                     text_format(paste->arena, "dram:%s%s", size, policy), error);
}

/* A chain of drafts is modelled, and a tree is not. SGLang's usual chain has three. */
static bool translate_speculation(Paste *paste, KvsimError *error)
{
    const char *algorithm = paste_take(paste, "speculative-algorithm");
    const char *branches = paste_peek(paste, "speculative-eagle-topk");
    const char *drafter = paste_take(paste, "speculative-draft-model-path");
    double verified = 4;
    if (!paste_take_number(paste, "speculative-num-draft-tokens", &verified, error)) {
        return false;
    }
    double drafts = verified - 1;
    if (branches != NULL && strcmp(branches, "1") == 0) {
        paste_take(paste, "speculative-eagle-topk");
    }
    if (!paste_take_number(paste, "speculative-num-steps", &drafts, error)) {
        return false;
    }
    return algorithm == NULL ||
           (paste_set_number(paste, "speculative-algorithm", "num-speculative-tokens", drafts,
                             error) &&
            paste_set(paste, "speculative-algorithm", "draft-model",
                      strcmp(algorithm, "STANDALONE") == 0 ? drafter : NULL, error) &&
            paste_set(paste, "speculative-algorithm", "num-lookahead-slots",
                      strcmp(algorithm, "NGRAM") == 0 ? "0" : NULL, error));
}

static bool translate(Paste *paste, KvsimError *error)
{
    double ranks = 1;
    return paste_set(paste, "engine", "engine", "sglang", error) &&
           translate_parallelism(paste, &ranks, error) && translate_limits(paste, ranks, error) &&
           translate_names(paste, error) && translate_role(paste, error) &&
           refuse_other_rules(paste, error) && translate_router(paste, error) &&
           translate_policies(paste, error) && translate_host_cache(paste, ranks, error) &&
           translate_speculation(paste, error);
}

static const Dialect SGLANG = {
    .name = "SGLang",
    .option = "--sglang-args",
    .programs = "serve sglang.launch_server dynamo.sglang " GATEWAY_LAUNCHER,
    .images = "",
    .others = "vllm vllm.entrypoints* dynamo.vllm trtllm-serve",
    .flags = {.modelled = SGLANG_SAME_NAME " " SGLANG_TRANSLATED,
              .kernels = SGLANG_KERNELS,
              .not_modelled = SGLANG_NOT_MODELLED,
              .no_bearing = SGLANG_NO_BEARING,
              .retired = "",
              .aliases = SGLANG_ALIASES,
              .switches = SGLANG_SWITCHES,
              .lists = "lora-paths lora-target-modules cuda-graph-bs* bucket-*",
              .objects = ""},
    .translate = translate,
};

bool sglang_args_apply(Arena *arena, Scenario *scenario, const char *text, LineUse use,
                       Notes *notes, KvsimError *error)
{
    return paste_script(arena, &SGLANG, scenario, text, use, notes, error);
}
