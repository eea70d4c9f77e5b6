#include "scenarios/import/log.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "models/gpu.h"
#include "scenarios/import/launch_line.h"
#include "scenarios/import/python_repr.h"
#include "scenarios/parse/files.h"
#include "scenarios/parse/words.h"

enum {
    MAX_LINE_BYTES = 1 << 16 /* the rest of a longer one is passed over */
};

/* Ranks of one server differ by less than this. */
static const double SAME_POOL_SHARE = 0.02;

/* The messages whose last occurrence counts. */
typedef enum {
    LINE_GIVEN_ARGS,
    LINE_ALL_ARGS,
    LINE_SGLANG_ARGS,
    LINE_ENGINE,
    LINE_SGLANG_LIMITS,
    LINE_BATCHED_TOKENS,
    LINE_MODEL_LEN,
    LINE_ASYNC,
    LINE_BLOCK_SIZE,
    LINE_GPU_MEMORY,
    LINE_KV_MEMORY,
    LINE_KV_TOKENS,
    LINE_GPU_BLOCKS,
    LINE_CUDA_BLOCKS,
    LINE_VLLM_USAGE,
    LINE_HIT_RATE,
    LINE_SGLANG_USAGE,
    LINE_KINDS
} LogLine;

static const char *const MESSAGES[LINE_KINDS] = {
    [LINE_GIVEN_ARGS] = "non-default args: {",
    [LINE_ALL_ARGS] = "args: Namespace(",
    [LINE_SGLANG_ARGS] = "server_args=ServerArgs(",
    [LINE_ENGINE] = " LLM engine (",
    [LINE_SGLANG_LIMITS] = "max_total_num_tokens=",
    [LINE_BATCHED_TOKENS] = "Chunked prefill is enabled with max_num_batched_tokens=",
    [LINE_MODEL_LEN] = "Using max model len ",
    [LINE_ASYNC] = "Asynchronous scheduling is ",
    [LINE_BLOCK_SIZE] = "Setting attention block size to ",
    [LINE_GPU_MEMORY] = ", total_memory=",
    [LINE_KV_MEMORY] = "Available KV cache memory: ",
    [LINE_KV_TOKENS] = "GPU KV cache size: ",
    [LINE_GPU_BLOCKS] = "# GPU blocks: ",
    [LINE_CUDA_BLOCKS] = "# cuda blocks: ",
    [LINE_VLLM_USAGE] = "GPU KV cache usage: ",
    [LINE_HIT_RATE] = ", Prefix cache hit rate: ",
    [LINE_SGLANG_USAGE] = " token usage: ",
};

/* Of dumps that list every default too, only what bears on a replay. */
static const char VLLM_KEYS[] =
    "model served_model_name tensor_parallel_size pipeline_parallel_size data_parallel_size "
    "enable_expert_parallel decode_context_parallel_size kv_cache_dtype gpu_memory_utilization "
    "block_size max_num_seqs max_num_batched_tokens enable_prefix_caching enable_chunked_prefill";
/* The engine's own dump has these too, but as resolved from the checkpoint. */
static const char VLLM_ARGUMENT_KEYS[] =
    "quantization dtype max_model_len scheduling_policy enforce_eager";
static const char SGLANG_KEYS[] =
    "model_path served_model_name tp_size dp_size pp_size ep_size enable_dp_attention page_size "
    "kv_cache_dtype quantization mem_fraction_static schedule_policy radix_eviction_policy "
    "disable_radix_cache enable_mixed_chunk disable_overlap_schedule disaggregation_mode "
    "disable_cuda_graph schedule_conservativeness moe_a2a_backend enable_ep_moe enable_deepep_moe "
    "speculative_algorithm speculative_num_steps enable_hierarchical_cache";

typedef struct {
    Server *server;
    ServerSource source;
    char *after[LINE_KINDS]; /* what follows each message on its line, or NULL */
    int64_t line, pool_line;
    double pool_tokens;
    double usage_sum, usage_lines;
} LogReader;

/* Commas may part its thousands. 0 if there is no number. */
static double number_in(const char *text)
{
    char digits[32] = "";
    for (size_t length = 0; text != NULL && *text != '\0' && length + 1 < sizeof digits; text++) {
        if (strchr("0123456789.", *text) != NULL) {
            digits[length++] = *text;
        } else if (*text != ',' || strspn(text + 1, "0123456789") != 3) {
            break;
        }
    }
    return strtod(digits, NULL);
}

bool log_is_known(const char *text)
{
    bool known = false;
    for (LogLine kind = 0; kind < LINE_KINDS && !known; kind++) {
        known = strstr(text, MESSAGES[kind]) != NULL;
    }
    return known;
}

static void note_pool(LogReader *reader, double tokens)
{
    const double earlier = reader->pool_tokens;
    const bool differs = earlier > 0 && fabs(tokens - earlier) > SAME_POOL_SHARE * earlier;
    if (differs && reader->server->notes.warnings.count < LINE_KINDS) {
        notes_warn(&reader->server->notes,
                   "%s holds more than one start-up: line %lld has a pool of %.0f tokens, and line "
                   "%lld of %.0f. The last is used.",
                   reader->source.name, (long long)reader->pool_line, earlier,
                   (long long)reader->line, tokens);
    }
    reader->pool_tokens = earlier > 0 && !differs ? MIN(earlier, tokens) : tokens;
    reader->pool_line = reader->line;
}

static void scan_line(LogReader *reader, const char *line)
{
    for (LogLine kind = 0; kind < LINE_KINDS; kind++) {
        const char *found = strstr(line, MESSAGES[kind]);
        if (found == NULL) {
            continue;
        }
        const char *after = found + strlen(MESSAGES[kind]);
        arena_free(reader->after[kind]);
        reader->after[kind] = text_copy(reader->server->arena, after, strlen(after));
        if (kind == LINE_KV_TOKENS || kind == LINE_SGLANG_LIMITS) {
            note_pool(reader, number_in(after));
        } else if (kind == LINE_VLLM_USAGE || kind == LINE_SGLANG_USAGE) {
            reader->usage_sum += number_in(after) / (kind == LINE_VLLM_USAGE ? 100 : 1);
            reader->usage_lines++;
        }
    }
}

/* Copies the members that `keys` lists, or all if it is NULL, unless `into` has them. */
static void add_missing(Arena *arena, cJSON *into, const char *repr, const char *keys)
{
    const cJSON *members = python_repr_members(arena, repr != NULL ? repr : "");
    for (const cJSON *item = members->child; item != NULL; item = item->next) {
        const char *key = strcmp(item->string, "model_tag") == 0 ? "model" : item->string;
        if ((keys == NULL || words_include(keys, ' ', key)) && json_at(into, key) == NULL) {
            json_add_copy(arena, into, key, item);
        }
    }
}

static bool set_if_logged(LogReader *reader, const char *option, const char *text,
                          KvsimError *error)
{
    return number_in(text) <= 0 ||
           server_set_number(reader->server, reader->source, option, number_in(text), error);
}

static bool apply_flags(LogReader *reader, const cJSON *flags, bool is_sglang, KvsimError *error)
{
    LaunchLine line = {.source = reader->source, .is_sglang = is_sglang};
    bool applied = false;
    launch_line_add_map(reader->server->arena, &line, flags, !is_sglang);
    const bool good =
        flags->child == NULL || launch_line_apply(reader->server, &line, &applied, error);
    reader->source = line.source;
    return good;
}

static bool apply_vllm(LogReader *reader, KvsimError *error)
{
    Server *server = reader->server;
    char *const *after = reader->after;
    const char *engine = after[LINE_ENGINE] != NULL ? after[LINE_ENGINE] : "";
    const char *config = strstr(engine, "with config: ");
    const ServerSource of_fleet = {reader->source.name, TRUST_RUNNING, false};
    if ((after[LINE_GPU_BLOCKS] != NULL || after[LINE_CUDA_BLOCKS] != NULL) &&
        after[LINE_KV_TOKENS] == NULL &&
        !server_set(server, of_fleet, "engine", "vllm-v0", error)) {
        return false;
    }
    server_set_vllm_version(server, of_fleet, engine);
    if (after[LINE_KV_TOKENS] != NULL &&
        strcmp(server_text(server, "engine", ""), "vllm-v0") == 0) {
        server_setting(server, "engine", false)->source.trust = TRUST_ASSUMED; /* V1, before 0.8 */
        server_set(server, of_fleet, "engine", "vllm-0.19", error);
    }
    cJSON *flags = json_object(server->arena);
    add_missing(server->arena, flags, after[LINE_GIVEN_ARGS], NULL);
    add_missing(server->arena, flags, after[LINE_ALL_ARGS], VLLM_KEYS);
    add_missing(server->arena, flags, after[LINE_ALL_ARGS], VLLM_ARGUMENT_KEYS);
    add_missing(server->arena, flags, config != NULL ? strchr(config, ':') + 1 : NULL, VLLM_KEYS);
    const char *length = strstr(engine, "max_seq_len=");
    const char *const resolved[][2] = {
        {"max_num_batched_tokens", after[LINE_BATCHED_TOKENS]},
        {"max_model_len", after[LINE_MODEL_LEN]},
        {"max_model_len", length != NULL ? strchr(length, '=') + 1 : NULL},
        {"block_size", after[LINE_BLOCK_SIZE]}};
    for (size_t i = 0; i < COUNT_OF(resolved); i++) {
        if (number_in(resolved[i][1]) > 0 && (json_at(flags, resolved[i][0]) == NULL ||
                                              cJSON_IsNull(json_at(flags, resolved[i][0])) ||
                                              resolved[i][1] == after[LINE_BLOCK_SIZE])) {
            cJSON_DeleteItemFromObjectCaseSensitive(flags, resolved[i][0]);
            json_add_number(server->arena, flags, resolved[i][0], number_in(resolved[i][1]));
        }
    }
    if (after[LINE_ASYNC] != NULL && json_at(flags, "async_scheduling") == NULL) {
        json_add_bool(server->arena, flags, "async_scheduling", after[LINE_ASYNC][0] == 'e');
    }
    return apply_flags(reader, flags, false, error);
}

/* Its limits are logged for one rank, as kvsim's options are. */
static bool apply_sglang(LogReader *reader, KvsimError *error)
{
    static const char *const limits[][2] = {{"chunked_prefill_size=", "max-num-batched-tokens"},
                                            {"max_prefill_tokens=", "max-prefill-tokens"},
                                            {"max_running_requests=", "max-num-seqs"},
                                            {"context_len=", "max-model-len"}};
    Server *server = reader->server;
    const char *line = reader->after[LINE_SGLANG_LIMITS];
    cJSON *flags = json_object(server->arena);
    add_missing(server->arena, flags, reader->after[LINE_SGLANG_ARGS], SGLANG_KEYS);
    if (cJSON_IsTrue(json_at(flags, "enable_hierarchical_cache"))) {
        add_missing(server->arena, flags, reader->after[LINE_SGLANG_ARGS],
                    "hicache_ratio hicache_size hicache_write_policy");
    }
    bool good = server_set(server, (ServerSource){reader->source.name, TRUST_RUNNING, false},
                           "engine", "sglang", error) &&
                apply_flags(reader, flags, true, error);
    for (size_t i = 0; good && line != NULL && i < COUNT_OF(limits); i++) {
        const char *found = strstr(line, limits[i][0]);
        good = found == NULL || set_if_logged(reader, limits[i][1], strchr(found, '=') + 1, error);
    }
    return good;
}

static void keep_measurements(const LogReader *reader)
{
    Server *server = reader->server;
    char *const *after = reader->after;
    ServerPool *kept = &server->roles[reader->source.of_prefillers].logged_pool;
    const ServerPool pool = {
        .source = reader->source.name,
        .blocks = MAX(number_in(after[LINE_GPU_BLOCKS]), number_in(after[LINE_CUDA_BLOCKS])),
        .tokens = reader->pool_tokens,
        .bytes_per_gpu = number_in(after[LINE_KV_MEMORY]) * BYTES_PER_GIB,
        .gpu_memory_bytes = number_in(after[LINE_GPU_MEMORY]) * BYTES_PER_GIB};
    if (kept->tokens + kept->blocks == 0) {
        *kept = pool;
    } else if (pool.tokens > 0 &&
               fabs(pool.tokens - kept->tokens) > SAME_POOL_SHARE * kept->tokens) {
        notes_warn(
            &server->notes,
            "%s and %s disagree on the KV pool: %.0f tokens against %.0f. The first is used.",
            kept->source, pool.source, kept->tokens, pool.tokens);
    }
    if (reader->source.of_prefillers || json_at(server->measured, "kv_usage") != NULL) {
        return;
    }
    if (reader->usage_sum > 0) {
        json_add_number(server->arena, server->measured, "kv_usage",
                        reader->usage_sum / reader->usage_lines);
    }
    if (reader->usage_sum > 0 && after[LINE_HIT_RATE] != NULL) {
        json_add_number(server->arena, server->measured, "prefix_hit_rate",
                        number_in(after[LINE_HIT_RATE]) / 100);
    }
}

bool log_read(Server *server, const char *name, const char *text, KvsimError *error)
{
    /* Where both sides are kv_both, only the pod's name tells a prefiller. */
    const bool is_prefiller =
        strstr(path_base(name), "prefill") != NULL && strstr(text, "kv_connector='") != NULL;
    LogReader reader = {.server = server, .source = {name, TRUST_RUNNING, is_prefiller}};
    char *line = ARENA_ARRAY(server->arena, char, MAX_LINE_BYTES + 1);
    while (*text != '\0') {
        const size_t length = strcspn(text, "\r\n");
        memcpy(line, text, MIN(length, (size_t)MAX_LINE_BYTES));
        line[MIN(length, (size_t)MAX_LINE_BYTES)] = '\0';
        reader.line++;
        scan_line(&reader, line);
        text += length + (text[length] == '\r');
        text += *text == '\n';
    }
    arena_free(line);
    const bool is_sglang = reader.after[LINE_SGLANG_ARGS] != NULL ||
                           reader.after[LINE_SGLANG_LIMITS] != NULL ||
                           reader.after[LINE_SGLANG_USAGE] != NULL;
    if (!(is_sglang ? apply_sglang : apply_vllm)(&reader, error)) {
        return false;
    }
    keep_measurements(&reader);
    return true;
}
