#include "scenarios/fleet/disaggregation.h"

#include <math.h>

#include "scenarios/fleet/local_prefill.h"

Scenario *disaggregation_prepare(Arena *arena, Scenario *scenario, Notes *notes)
{
    if (scenario_is(scenario, "engine", "vllm-0.19") && scenario_has(scenario, "model")) {
        scenario_default(scenario, "disable-hybrid-kv-cache-manager", "true");
    }
    const bool has_rate = scenario_has(scenario, "kv-transfer-bandwidth") ||
                          scenario_has(scenario, "prefill.kv-transfer-bandwidth");
    if (has_rate && !scenario_has(scenario, "model") &&
        !scenario_has(scenario, "kv-bytes-per-token")) {
        scenario_default(scenario, "kv-bytes-per-token", "128KiB");
        notes_warn(notes, "In a copy, a token is taken to be 128 KiB, as in llama-3.1-8b; give "
                          "--model or --kv-bytes-per-token.");
    }
    /* Replica events name one replica, and admission control stands before the whole fleet. */
    Scenario *shared = scenario_copy(arena, scenario);
    KvsimError unused;
    (void)scenario_set(shared, "replica-event", NULL, &unused);
    const OptionRows admission = options_select(arena, "admission");
    for (size_t i = 0; i < admission.count; i++) {
        (void)scenario_set(shared, admission.items[i].option->name, NULL, &unused);
    }
    if (scenario_is(scenario, "router", "recorded")) { /* a trace names only the decoder */
        (void)scenario_set(shared, "router", NULL, &unused);
    }
    Scenario *prefillers = scenario_overridden(arena, shared, "prefill");
    (void)scenario_set_number(prefillers, "replicas", scenario_number(scenario, "prefill-replicas"),
                              &unused);
    if (scenario_is(scenario, "engine", "sglang")) {
        scenario_default(scenario, "enable-prefix-caching", "false"); /* on the decoders alone */
    }
    return prefillers;
}

static bool has_state_layers(const KvsimConfig *config)
{
    bool has_state = false;
    for (int32_t i = 0; i < config->kv_group_count; i++) {
        has_state |= config->kv_groups[i].type == KVSIM_KV_STATE;
    }
    return has_state;
}

/* Either side may store its weights as it likes, but the KV must be the same. */
static bool check_same_kv(const Deployment *decoders, const Deployment *prefillers,
                          KvsimError *error)
{
    if (decoders->llm == NULL) {
        return true;
    }
    const Shard decode = deployment_whole(decoders);
    const Shard prefill = deployment_whole(prefillers);
    return (decode.kv_bytes_per_token == prefill.kv_bytes_per_token &&
            decode.state_bytes == prefill.state_bytes) ||
           FAIL(error,
                "the engine copies KV only between equal layers and types, and a token takes %lld "
                "bytes in %s on the prefillers and %lld in %s on the decoders; give both sides the "
                "same --kv-cache-dtype, --mamba-ssm-cache-dtype, --dtype and --hf-overrides",
                (long long)prefill.kv_bytes_per_token, prefillers->kv_cache_dtype,
                (long long)decode.kv_bytes_per_token, decoders->kv_cache_dtype);
}

static bool check_pair(const ReplicaGroup *decoders, const ReplicaGroup *prefillers,
                       KvsimError *error)
{
    const int32_t decode_tp = decoders->hardware->deployment.tensor_parallel_size;
    const int32_t prefill_tp = prefillers->hardware->deployment.tensor_parallel_size;
    const KvsimConfig *config = decoders->config;
    if (scenario_is(decoders->scenario, "engine", "vllm-v0")) {
        return FAIL(error, "--prefill-replicas is not modelled for vllm-v0; take another --engine");
    }
    if (config->scheduler != KVSIM_SCHEDULER_TRTLLM &&
        MAX(decode_tp, prefill_tp) % MIN(decode_tp, prefill_tp) != 0) {
        return FAIL(error,
                    "the prefillers have TP %d and the decoders TP %d, and the engine copies "
                    "KV only where the larger is a multiple of the smaller",
                    prefill_tp, decode_tp);
    }
    if (config->vllm_0_19 && has_state_layers(config) && decode_tp != prefill_tp) {
        return FAIL(error,
                    "vLLM 0.19 copies state layers only between equal TP sizes, and the "
                    "prefillers have %d and the decoders %d",
                    prefill_tp, decode_tp);
    }
    if (config->vllm_0_19 && has_state_layers(config) &&
        config->mamba_cache_mode == KVSIM_STATE_CACHE_ALIGN) {
        return FAIL(error, "a decoder of vLLM 0.19 fails on its first copy if it caches states in "
                           "the align mode; give --no-enable-prefix-caching, or --engine vllm");
    }
    if (!check_same_kv(&decoders->hardware->deployment, &prefillers->hardware->deployment, error)) {
        return false;
    }
    if (config->kv_group_count != prefillers->config->kv_group_count) {
        return FAIL(error,
                    "the KV groups number %d on the prefillers and %d on the decoders, and the "
                    "engine copies only between equal ones; give both sides the same layout",
                    MAX(prefillers->config->kv_group_count, 1), MAX(config->kv_group_count, 1));
    }
    return config->engine.block_size == prefillers->config->engine.block_size ||
           FAIL(
               error,
               "a block has %d tokens on the prefillers and %d on the decoders, and copies between "
               "such blocks are not modelled; give both sides the same %s",
               prefillers->config->engine.block_size, config->engine.block_size,
               has_state_layers(config) ? "--block-size, a multiple of both"
                                        : "--block-size and context parallelism");
}

static void warn_of_pipelines(const KvsimConfig *config, Notes *notes)
{
    if (config->scheduler == KVSIM_SCHEDULER_VLLM &&
        MAX(config->pipeline_parallel_size, config->prefill->pipeline_parallel_size) > 1) {
        notes_warn(notes,
                   "vLLM's NixlConnector, whose rules are replayed, does not copy to or from "
                   "a pipeline. Check that your connector does.");
    }
}

/* Of one rank, over all its GPUs; 0 is no limit. */
static double link_bytes_per_s(const ReplicaGroup *group)
{
    const Gpu *gpu = group->hardware->deployment.gpu;
    const bool is_constant = scenario_has(group->scenario, "kv-transfer-time");
    return group_gpus_per_rank(group) *
           scenario_number_or(group->scenario, "kv-transfer-bandwidth",
                              gpu != NULL && !is_constant ? gpu->network_bytes_per_s : 0);
}

static bool read_link(const ReplicaGroup *decoders, const ReplicaGroup *prefillers,
                      KvsimKvTransfer *transfer, Notes *notes, KvsimError *error)
{
    const Scenario *scenario = decoders->scenario;
    *transfer = (KvsimKvTransfer){.time_ns = scenario_time_ns(scenario, "kv-transfer-time"),
                                  .send_bytes_per_s = link_bytes_per_s(prefillers),
                                  .receive_bytes_per_s = link_bytes_per_s(decoders),
                                  .block_bytes = group_block_bytes(decoders)};
    if (scenario_has(scenario, "kv-transfer-time") ||
        scenario_has(scenario, "kv-transfer-bandwidth")) {
        return true;
    }
    if (transfer->block_bytes == 0 || transfer->receive_bytes_per_s == 0) {
        return FAIL(error, "the time of a KV copy needs --model and --gpu, or "
                           "--kv-transfer-bandwidth, or a constant --kv-transfer-time");
    }
    notes_add(notes,
              "KV is copied at the network's nominal rate, %g GB/s for each decoder GPU. Real "
              "copies of scattered blocks are often slower; --kv-transfer-bandwidth sets it.",
              transfer->receive_bytes_per_s / group_gpus_per_rank(decoders) / 1e9);
    return true;
}

bool disaggregation_configure(Arena *arena, const ReplicaGroup *decoders,
                              const ReplicaGroup *prefillers, KvsimConfig *config, Notes *notes,
                              KvsimError *error)
{
    const char *rule = scenario_text(decoders->scenario, "local-prefill");
    if (!local_prefill_parse(arena, rule, &config->local_prefill, error)) {
        error_prefix(error, "--local-prefill %.80s", rule);
        return false;
    }
    if (config->scheduler == KVSIM_SCHEDULER_SGLANG &&
        !scenario_is(decoders->scenario, "local-prefill", "never")) {
        return FAIL(error, "SGLang's decoders cannot prefill; leave out --local-prefill");
    }
    config->prefill = prefillers->config;
    warn_of_pipelines(config, notes);
    return check_pair(decoders, prefillers, error) &&
           read_link(decoders, prefillers, &config->kv_transfer, notes, error);
}

static double rate_or_none(double bytes_per_s)
{
    return bytes_per_s > 0 ? bytes_per_s : NAN;
}

void disaggregation_describe(Arena *arena, const KvsimConfig *config, cJSON *setup)
{
    const KvsimKvTransfer *transfer = &config->kv_transfer;
    cJSON *object = json_add_object(arena, setup, "kv_transfer");
    json_add_number(arena, object, "time_s", ns_to_s(transfer->time_ns));
    json_add_number(arena, object, "send_bytes_per_s", rate_or_none(transfer->send_bytes_per_s));
    json_add_number(arena, object, "receive_bytes_per_s",
                    rate_or_none(transfer->receive_bytes_per_s));
}
