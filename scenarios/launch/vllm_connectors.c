/* vLLM's KV connectors, as tiers and as the roles of a disaggregated fleet. */
#include <string.h>
#include <strings.h>

#include "models/gpu.h"
#include "scenarios/launch/vllm_features.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"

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

bool vllm_translate_connectors(Paste *paste, KvsimError *error)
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
