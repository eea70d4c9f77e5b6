#include "analysis/studies/import/pool.h"

#include <math.h>
#include <string.h>

#include "models/catalogue.h"
#include "scenarios/plan.h"

static const double SAME_POOL_SHARE = 0.02;
static const double TIED_MISFIT = 0.3;
/* How near a GPU's memory must be to the logged one, or its estimated pool to the true one. */
static const double SAME_MEMORY_SHARE = 0.01, NEAR_POOL_SHARE = 0.05;

typedef struct {
    double kv_blocks, block_size; /* NaN if the engine would not start */
    double context_tokens;        /* 0 if unlimited or unknown */
    bool is_hybrid;
} PoolShape;

static void replace(Arena *arena, cJSON *object, const char *key, const char *text)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    json_add_string(arena, object, key, text);
}

/* One role's pool under the settings so far, with `key` replaced unless it is NULL. With
 * `any_pool`, only the shape is wanted, so no GPU is needed. */
static PoolShape shape_of(const Server *server, bool of_prefillers, bool any_pool, const char *key,
                          const char *text)
{
    Arena *arena = arena_child(server->arena);
    cJSON *keys = server_scenario(arena, server);
    const cJSON *prefill =
        json_add_copy(arena, json_object(arena), "prefill", json_at(keys, "prefill"));
    for (const cJSON *item = of_prefillers ? prefill->child : NULL; item != NULL;
         item = item->next) {
        cJSON_DeleteItemFromObjectCaseSensitive(keys, item->string);
        json_add_copy(arena, keys, item->string, item);
    }
    /* Only the engine matters, and it should not be refused for a context that is only a default.
     */
    static const char *const others[] = {"prefill",
                                         "prefill_replicas",
                                         "local_prefill",
                                         "tier",
                                         "kv_transfer_bandwidth",
                                         "kv_transfer_time",
                                         "router",
                                         "kv_blocks",
                                         "num_gpu_blocks_override"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        cJSON_DeleteItemFromObjectCaseSensitive(keys, others[i]);
    }
    if (key != NULL) {
        replace(arena, keys, key, text);
    }
    if (any_pool) {
        replace(arena, keys, "kv_blocks", STAND_IN_BLOCKS);
        replace(arena, keys, "step_time", "1");
    }
    Scenario *scenario = scenario_create(arena, "replay");
    Plan plan;
    KvsimError ignored;
    PoolShape shape = {NAN, NAN, 0, false};
    if (scenario_load_json(scenario, keys, NULL, &ignored) &&
        plan_configure(arena, scenario, &plan, &ignored)) {
        shape = (PoolShape){(double)plan.config.engine.kv_blocks, plan.config.engine.block_size,
                            plan.config.engine.max_model_len, plan.config.kv_group_count > 1};
    }
    arena_destroy(arena);
    return shape;
}

/* A hybrid's log counts tokens in a way that has changed between versions, so its bytes are used.
 * So are those of an unknown model, which may be one. */
static bool set_pool(Server *server, bool of_prefillers, const char **from, KvsimError *error)
{
    const ServerPool *logged = &server->roles[of_prefillers].logged_pool;
    const ServerPool *scraped = &server->roles[of_prefillers].scraped_pool;
    const PoolShape shape = shape_of(server, of_prefillers, true, NULL, NULL);
    const bool is_sglang = strcmp(server_text(server, "engine", ""), "sglang") == 0;
    const double block_size = !isnan(shape.block_size)
                                  ? shape.block_size
                                  : server_number(server, "block_size", is_sglang ? 1 : 16);
    const bool may_be_hybrid =
        server_setting(server, "model", false) == NULL && logged->bytes_per_gpu > 0;
    const bool by_bytes = (shape.is_hybrid || may_be_hybrid) && !is_sglang;
    const double logged_blocks =
        logged->blocks > 0 ? logged->blocks : (by_bytes ? 0 : floor(logged->tokens / block_size));
    const double scraped_blocks = scraped->blocks + floor(scraped->tokens / block_size);
    if (logged_blocks > 0 && scraped_blocks > 0 &&
        fabs(logged_blocks / scraped_blocks - 1) > SAME_POOL_SHARE) {
        notes_warn(
            &server->notes,
            "%s and %s disagree on the KV pool: %.0f blocks against %.0f. The first is used.",
            scraped->source, logged->source, scraped_blocks, logged_blocks);
    }
    const double blocks = scraped_blocks > 0 ? scraped_blocks : logged_blocks;
    *from = scraped_blocks > 0 ? scraped->source
                               : (blocks + logged->bytes_per_gpu > 0 ? logged->source : NULL);
    const ServerSource source = {*from, TRUST_RUNNING, of_prefillers};
    if (blocks > 0) {
        return server_set_number(
            server, source, is_sglang ? "kv-blocks" : "num-gpu-blocks-override", blocks, error);
    }
    return *from == NULL || server_set_number(server, source, "kv-cache-memory-bytes",
                                              round(logged->bytes_per_gpu), error);
}

/* The usable blocks that the scenario now sets. */
static double true_blocks(const Server *server, bool of_prefillers)
{
    const ServerSetting *usable = server_setting(server, "kv_blocks", of_prefillers);
    const ServerSetting *with_null =
        server_setting(server, "num_gpu_blocks_override", of_prefillers);
    if (usable != NULL || with_null != NULL) {
        return usable != NULL ? usable->value->valuedouble : with_null->value->valuedouble - 1;
    }
    return shape_of(server, of_prefillers, false,
                    server_setting(server, "gpu", false) == NULL ? "step_time" : NULL, "1")
        .kv_blocks;
}

/* As kvsim would size it, were it not told. */
static double estimated_blocks(Server *server, bool of_prefillers, const char *key,
                               const char *text)
{
    Server untold = *server;
    untold.settings.items = ARENA_ARRAY(server->arena, ServerSetting, server->settings.count);
    untold.settings.count = 0;
    for (size_t i = 0; i < server->settings.count; i++) {
        const ServerSetting *setting = &server->settings.items[i];
        if (strcmp(setting->key, "kv_cache_memory_bytes") != 0 || setting->from_launch_line) {
            untold.settings.items[untold.settings.count++] = *setting;
        }
    }
    return shape_of(&untold, of_prefillers, false, key, text).kv_blocks;
}

static Gpu gpu_at(Arena *arena, size_t index)
{
    const CatalogueEntry entry = catalogue_entry(arena, CATALOGUE_GPUS, index);
    Gpu gpu = {.name = entry.name};
    gpu_parse(arena, entry.name, entry.text, strlen(entry.text), &gpu, &(KvsimError){0});
    return gpu;
}

/* How far a GPU is from what the server showed, over what is allowed. Under 1, it could be the one.
 */
static double misfit(Server *server, Gpu gpu, double blocks)
{
    const double memory_bytes = server->roles[0].logged_pool.gpu_memory_bytes;
    return memory_bytes > 0 ? fabs((double)gpu.memory_bytes / memory_bytes - 1) / SAME_MEMORY_SHARE
                            : fabs(estimated_blocks(server, false, "gpu", gpu.name) / blocks - 1) /
                                  NEAR_POOL_SHARE;
}

/* Neither engine logs its GPU's name. */
static bool guess_gpu(Server *server, double blocks, KvsimError *error)
{
    Arena *arena = server->arena;
    const size_t count = catalogue_count(CATALOGUE_GPUS);
    double *misfits = ARENA_ARRAY(arena, double, count);
    size_t best = count;
    double nearest = 1;
    for (size_t i = 0; i < count; i++) {
        misfits[i] = misfit(server, gpu_at(arena, i), blocks);
        nearest = fmin(nearest, misfits[i]);
    }
    /* Cards of one family have the same memory, and the fastest is the usual one in a server. */
    for (size_t i = 0; i < count; i++) {
        if (misfits[i] < fmin(nearest + TIED_MISFIT, 1) &&
            (best == count ||
             gpu_at(arena, i).bandwidth_bytes_per_s > gpu_at(arena, best).bandwidth_bytes_per_s)) {
            best = i;
        }
    }
    if (best == count) {
        return true;
    }
    Text others = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        if (misfits[i] < 1 && i != best) {
            text_add(&others, "%s%s", others.length > 0 ? ", " : "",
                     catalogue_entry(arena, CATALOGUE_GPUS, i).name);
        }
    }
    const char *name = catalogue_entry(arena, CATALOGUE_GPUS, best).name;
    notes_warn(&server->notes,
               "No file names the GPU. It is taken to be %s, whose memory matches%s%s; give --gpu "
               "if it is another.",
               name, others.length > 0 ? ", as does that of " : "", text_string(&others));
    return server_set(server, (ServerSource){"assumed from its memory", TRUST_ASSUMED, false},
                      "gpu", name, error);
}

/* Metrics do not show how many GPUs a replica has, but its pool does once the GPU is known. */
static bool guess_tensor_parallelism(Server *server, double blocks, KvsimError *error)
{
    static const char *const sizes[] = {"1", "2", "4", "8"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const double estimate = estimated_blocks(server, false, "tensor_parallel_size", sizes[i]);
        if (fabs(estimate / blocks - 1) < NEAR_POOL_SHARE) {
            return i == 0 ||
                   server_set(server, (ServerSource){"assumed from the pool", TRUST_ASSUMED, false},
                              "tensor-parallel-size", sizes[i], error);
        }
    }
    return true;
}

double import_context_tokens(const Server *server)
{
    const double tokens = shape_of(server, false, true, NULL, NULL).context_tokens;
    return tokens > 0 ? tokens : server_number(server, "max_model_len", KVSIM_MAX_TOKENS);
}

bool import_pools(Server *server, cJSON *result, KvsimError *error)
{
    Arena *arena = server->arena;
    cJSON *pools = json_add_array(arena, result, "pools");
    for (int role = 0; role < 2; role++) {
        const char *from = NULL;
        if (!set_pool(server, role, &from, error)) {
            return false;
        }
        if (from == NULL) {
            continue;
        }
        const double blocks = true_blocks(server, role);
        const bool lacks_gpu = server_setting(server, "gpu", false) == NULL;
        const bool lacks_shape = !server->roles[0].has_launch_line &&
                                 server_setting(server, "tensor_parallel_size", false) == NULL;
        if (role == 0 &&
            !(lacks_gpu ? guess_gpu(server, blocks, error)
                        : !lacks_shape || guess_tensor_parallelism(server, blocks, error))) {
            return false;
        }
        cJSON *pool = json_add_object(arena, pools, NULL);
        json_add_string(arena, pool, "role", role == 0 ? "replica" : "prefiller");
        json_add_string(arena, pool, "from", from);
        json_add_number(arena, pool, "kv_blocks", blocks);
        const ServerPool *logged = &server->roles[role].logged_pool;
        json_add_number(arena, pool, "logged_tokens", logged->tokens > 0 ? logged->tokens : NAN);
        json_add_number(arena, pool, "block_size",
                        shape_of(server, role, true, NULL, NULL).block_size);
        json_add_number(arena, pool, "estimated_kv_blocks",
                        estimated_blocks(server, role, NULL, NULL));
    }
    return true;
}
