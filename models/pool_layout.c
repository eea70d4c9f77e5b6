#include "models/pool_layout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "sim/base/numbers.h"

enum {
    MAX_LAYER_TYPES = 8,
    KERNEL_BLOCK_TOKENS = 16,
    MLA_KERNEL_BLOCK_TOKENS = 128
};

/* SGLang's pool for sliding layers has this many tokens for each of the full layers' pool. */
static const double SGLANG_WINDOW_TOKENS_RATIO = 0.8;

static const char *const TYPE_NAMES[] = {[KVSIM_KV_FULL] = "full",
                                         [KVSIM_KV_WINDOW] = "window",
                                         [KVSIM_KV_CHUNKED] = "chunked",
                                         [KVSIM_KV_STATE] = "state"};

const char *kv_type_name(KvsimKvType type)
{
    return TYPE_NAMES[type];
}

bool pool_layout_has(const PoolLayout *layout, KvsimKvType type)
{
    bool has = false;
    for (int32_t i = 0; i < layout->group_count; i++) {
        has |= layout->groups[i].type == type;
    }
    return has;
}

bool pool_layout_is_plain(const PoolLayout *layout)
{
    return layout->group_count == 1 && layout->groups[0].type == KVSIM_KV_FULL;
}

static bool add_group(PoolLayout *layout, KvsimKvGroup group, int64_t layers, KvsimError *error)
{
    if (layout->group_count == KVSIM_MAX_KV_GROUPS) {
        return FAIL(error, "the model's layers make over %d KV groups; give --kv-groups",
                    KVSIM_MAX_KV_GROUPS);
    }
    layout->group_layers[layout->group_count] = (int32_t)layers;
    layout->groups[layout->group_count++] = group;
    return true;
}

/* ---- One group for all layers ---- */

static bool plan_one_group(const Deployment *deployment, KvsimKvGroup group, PoolLayout *layout,
                           KvsimError *error)
{
    const Llm *llm = deployment->llm;
    const bool has_window_pool =
        deployment->engine == ENGINE_SGLANG && llm_count_layers(llm, MIXER_FULL) > 0;
    /* Layers that compress keep their window in a fixed buffer for each request. */
    const double window_share = llm_compresses_kv(llm) ? 0
                                : has_window_pool      ? SGLANG_WINDOW_TOKENS_RATIO
                                                       : 1;
    for (int32_t stage = 0; stage < deployment->pipeline_parallel_size; stage++) {
        const Shard shard = deployment_shard(deployment, stage);
        const double unkept_bytes = (1 - window_share) * (double)shard.sliding_bytes_per_token;
        layout->block_bytes[stage] =
            (shard.kv_bytes_per_token - llround(unkept_bytes)) * layout->block_size;
    }
    const int64_t layers =
        llm->layer_count - llm_count_layers(llm, MIXER_NONE) - llm_count_layers(llm, MIXER_STATE);
    group.block_size = layout->block_size;
    return add_group(layout, group, layers, error);
}

/* ---- Groups of equal pages ---- */

typedef struct {
    KvsimKvGroup group;
    int64_t bytes; /* of one token, or of a state */
    int64_t layers;
    int32_t first_group, group_count;
} LayerType;

typedef struct {
    LayerType types[MAX_LAYER_TYPES]; /* in the order in which they first appear */
    int32_t count;
    int8_t of_layer[MAX_LAYERS]; /* negative for a layer that keeps nothing */
} LayerTypes;

static LayerType type_of_layer(const Deployment *deployment, const EngineSettings *settings,
                               int64_t index)
{
    const Llm *llm = deployment->llm;
    const LlmLayer *layer = &llm->layers[index];
    const LayerShard shard = deployment_layer(deployment, index);
    if (layer->mixer == MIXER_STATE) {
        /* The convolution also keeps the inputs of tokens that may yet be rejected. */
        const double draft_bytes =
            (double)(settings->num_speculative_tokens * layer->conv_channels) *
            deployment->dtype_bytes / deployment->tensor_parallel_size;
        return (LayerType){.group = {.type = KVSIM_KV_STATE},
                           .bytes = shard.state_bytes + llround(draft_bytes)};
    }
    LayerType type = {.bytes = llround(shard.kv_bytes_per_token + shard.index_bytes_per_token)};
    if (layer->mixer != MIXER_FULL) {
        type.group.type = layer->mixer == MIXER_SLIDING ? KVSIM_KV_WINDOW : KVSIM_KV_CHUNKED;
        type.group.span_tokens = (int32_t)llm->sliding_window;
    }
    return type;
}

/* Returns whether they are of more than one kind, and not just of several sizes. */
static bool sort_layers(const Deployment *deployment, const EngineSettings *settings,
                        LayerTypes *types)
{
    const Llm *llm = deployment->llm;
    bool mixed = false;
    types->count = 0;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        types->of_layer[i] = -1;
        if (llm->layers[i].mixer == MIXER_NONE || llm->layers[i].shares_kv) {
            continue;
        }
        const LayerType type = type_of_layer(deployment, settings, i);
        int32_t at = 0;
        while (at < types->count && at < MAX_LAYER_TYPES - 1 &&
               (types->types[at].group.type != type.group.type ||
                types->types[at].bytes != type.bytes)) {
            at++;
        }
        if (at == types->count) {
            types->types[types->count++] = type;
        }
        types->types[at].layers++;
        types->of_layer[i] = (int8_t)at;
        mixed |= type.group.type != types->types[0].group.type;
    }
    return mixed;
}

static int64_t least_common_multiple(int64_t first, int64_t second)
{
    int64_t multiple = first;
    while (multiple % second != 0) {
        multiple += first;
    }
    return multiple;
}

/* Enlarges the block until an attention layer's page holds one state. */
static int64_t block_for_state(const Deployment *deployment, const EngineSettings *settings,
                               int64_t state_bytes, int64_t token_bytes)
{
    const Llm *llm = deployment->llm;
    const bool has_mla_kernel = llm->latent_attention && deployment->engine == ENGINE_VLLM;
    int64_t unit =
        MAX(settings->block_size, has_mla_kernel ? MLA_KERNEL_BLOCK_TOKENS : KERNEL_BLOCK_TOKENS);
    if (settings->mamba_cache_mode == KVSIM_STATE_CACHE_ALL && llm->state_chunk_tokens > 0) {
        unit = least_common_multiple(unit, llm->state_chunk_tokens);
    }
    return unit * ceil_div(state_bytes, unit * token_bytes);
}

/* Gives a type with fewer bytes a token longer blocks; where they would not be whole, its page is
 * padded. Returns the bytes of a page. */
static int64_t equalize_pages(const Deployment *deployment, const EngineSettings *settings,
                              LayerTypes *types, int64_t *block_size)
{
    int64_t token_bytes = 1;
    int64_t state_bytes = 0;
    for (int32_t i = 0; i < types->count; i++) {
        const LayerType *type = &types->types[i];
        int64_t *largest = type->group.type == KVSIM_KV_STATE ? &state_bytes : &token_bytes;
        *largest = MAX(*largest, type->bytes);
    }
    if (state_bytes > 0) {
        *block_size = block_for_state(deployment, settings, state_bytes, token_bytes);
    }
    for (int32_t i = 0; i < types->count; i++) {
        LayerType *type = &types->types[i];
        const bool scales = type->group.type != KVSIM_KV_STATE && token_bytes % type->bytes == 0;
        const int64_t tokens = *block_size * (scales ? token_bytes / type->bytes : 1);
        type->group.block_size = (int32_t)MIN(tokens, KVSIM_MAX_BLOCK_SIZE + 1);
    }
    return *block_size * token_bytes;
}

/* As many as the rarest type has, unless padding that type to the commonest wastes little. */
static int64_t layers_per_group(const LayerTypes *types)
{
    int64_t fewest = INT64_MAX;
    int64_t commonest = 0;
    for (int32_t i = 0; i < types->count; i++) {
        fewest = MIN(fewest, types->types[i].layers);
        commonest = MAX(commonest, types->types[i].layers);
    }
    return MAX(1, 2 * commonest < 3 * fewest ? commonest : fewest);
}

/* A type's layers are assigned to its groups in turn. A stage's block has a page for each layer of
 * the group that has the most there. */
static void size_stage_blocks(const Deployment *deployment, const LayerTypes *types,
                              int64_t page_bytes, PoolLayout *layout)
{
    int32_t assigned[MAX_LAYER_TYPES] = {0};
    for (int32_t stage = 0; stage < deployment->pipeline_parallel_size; stage++) {
        int32_t in_stage[KVSIM_MAX_KV_GROUPS] = {0};
        const int64_t end = deployment_first_layer(deployment, stage + 1);
        for (int64_t i = deployment_first_layer(deployment, stage); i < end; i++) {
            if (types->of_layer[i] >= 0) {
                const LayerType *type = &types->types[types->of_layer[i]];
                const int32_t group =
                    type->first_group + assigned[types->of_layer[i]]++ % type->group_count;
                layout->group_layers[group]++;
                in_stage[group]++;
                layout->block_bytes[stage] =
                    MAX(layout->block_bytes[stage], in_stage[group] * page_bytes);
            }
        }
    }
}

static bool plan_equal_pages(const Deployment *deployment, const EngineSettings *settings,
                             LayerTypes *types, PoolLayout *layout, KvsimError *error)
{
    int64_t block_size = layout->block_size;
    const int64_t page_bytes = equalize_pages(deployment, settings, types, &block_size);
    if (block_size > KVSIM_MAX_BLOCK_SIZE) {
        return FAIL(error, "one state of %s needs a block of %lld tokens, and the limit is %d",
                    deployment->llm->name, (long long)block_size, KVSIM_MAX_BLOCK_SIZE);
    }
    layout->block_size = (int32_t)block_size;
    const int64_t group_layers = layers_per_group(types);
    for (int32_t i = 0; i < types->count; i++) {
        LayerType *type = &types->types[i];
        type->first_group = layout->group_count;
        type->group_count = (int32_t)ceil_div(type->layers, group_layers);
        for (int32_t k = 0; k < type->group_count; k++) {
            if (!add_group(layout, type->group, 0, error)) {
                return false;
            }
        }
    }
    size_stage_blocks(deployment, types, page_bytes, layout);
    return true;
}

/* ---- DeepSeek V4's compressed layers ---- */

enum {
    COMPRESSED_PAGE_ALIGNMENT = 576,
    COMPRESSED_WINDOW_BLOCK_TOKENS = 64
};

/* The compressed entries and their indexers make one group, which sets the block. The windows of
 * all layers make groups of about as many bytes. So do the float32 inputs that the compressors
 * hold until they have an entry's worth: 8 tokens at a ratio of 4, and 128 at a ratio of 128. */
static bool plan_compressed(const Deployment *deployment, PoolLayout *layout, KvsimError *error)
{
    const Llm *llm = deployment->llm;
    int64_t indexed = 0;
    int64_t unindexed = 0;
    for (int32_t stage = 0; stage < deployment->pipeline_parallel_size; stage++) {
        const int64_t end = deployment_first_layer(deployment, stage + 1);
        for (int64_t i = deployment_first_layer(deployment, stage); i < end; i++) {
            const int64_t ratio = llm->layers[i].compress_ratio;
            const LayerShard shard = deployment_layer(deployment, i);
            const int64_t entries = ratio > 0 ? layout->block_size / ratio : 0;
            const int64_t pages[] = {entries * llround(shard.kv_bytes_per_token),
                                     entries * llround(shard.index_bytes_per_token)};
            for (size_t k = 0; k < COUNT_OF(pages); k++) {
                layout->block_bytes[stage] +=
                    ceil_div(pages[k], COMPRESSED_PAGE_ALIGNMENT) * COMPRESSED_PAGE_ALIGNMENT;
            }
            indexed += pages[1] > 0;
            unindexed += ratio > 0 && pages[1] == 0;
        }
    }
    const int64_t window_groups = ceil_div(llm->layer_count, MAX(indexed, unindexed) + 1);
    const KvsimKvGroup window = {KVSIM_KV_WINDOW, (int32_t)llm->sliding_window,
                                 COMPRESSED_WINDOW_BLOCK_TOKENS};
    bool added = add_group(layout, (KvsimKvGroup){KVSIM_KV_FULL, 0, layout->block_size},
                           indexed + unindexed, error);
    for (int64_t i = 0; added && i < window_groups; i++) {
        added = add_group(layout, window, ceil_div(llm->layer_count - i, window_groups), error);
    }
    return added &&
           (indexed == 0 ||
            add_group(layout, (KvsimKvGroup){KVSIM_KV_WINDOW, 8, 4}, indexed, error)) &&
           (unindexed == 0 ||
            add_group(layout, (KvsimKvGroup){KVSIM_KV_WINDOW, 128, 8}, unindexed, error));
}

/* ---- Groups that options give ---- */

/* A token's bytes are shared equally by the groups that keep tokens. */
static void plan_given_groups(const Deployment *deployment, const EngineSettings *settings,
                              PoolLayout *layout)
{
    int32_t paged = 0;
    layout->group_count = MAX(1, settings->kv_group_count);
    for (int32_t i = 0; i < layout->group_count; i++) {
        if (i < settings->kv_group_count && !(settings->disable_hybrid_kv_cache_manager &&
                                              settings->kv_groups[i].type != KVSIM_KV_STATE)) {
            layout->groups[i] = settings->kv_groups[i];
        }
        layout->groups[i].block_size = layout->block_size;
        paged += layout->groups[i].type != KVSIM_KV_STATE;
    }
    const int32_t stages = deployment->pipeline_parallel_size;
    const int64_t gpus = (int64_t)deployment->tensor_parallel_size * stages;
    for (int32_t stage = 0; stage < stages; stage++) {
        const int64_t token_bytes = deployment->llm != NULL
                                        ? deployment_shard(deployment, stage).kv_bytes_per_token
                                        : ceil_div(settings->kv_bytes_per_token, gpus);
        layout->block_bytes[stage] = ceil_div(token_bytes * layout->block_size, MAX(1, paged));
    }
}

bool kv_group_parse(const char *text, KvsimKvGroup *group)
{
    const size_t length = strcspn(text, ":");
    for (size_t type = 0; type < COUNT_OF(TYPE_NAMES); type++) {
        if (strlen(TYPE_NAMES[type]) != length || strncmp(text, TYPE_NAMES[type], length) != 0) {
            continue;
        }
        *group = (KvsimKvGroup){.type = (KvsimKvType)type};
        if (type == KVSIM_KV_FULL || type == KVSIM_KV_STATE) {
            return text[length] == '\0';
        }
        char *end = NULL;
        const long long span = text[length] == ':' ? strtoll(text + length + 1, &end, 10) : 0;
        group->span_tokens = (int32_t)MIN(MAX(span, 0), KVSIM_MAX_TOKENS);
        return span >= 1 && span <= KVSIM_MAX_TOKENS && *end == '\0';
    }
    return false;
}

/* ---- The whole ---- */

static bool plan_model_groups(const Deployment *deployment, const EngineSettings *settings,
                              PoolLayout *layout, KvsimError *error)
{
    const KvsimKvGroup full = {.type = KVSIM_KV_FULL};
    if (!deployment_is_vllm_v1(deployment)) {
        return plan_one_group(deployment, full, layout, error);
    }
    if (llm_compresses_kv(deployment->llm)) {
        return !settings->disable_hybrid_kv_cache_manager
                   ? plan_compressed(deployment, layout, error)
                   : FAIL(error,
                          "the compressed layers of %s are modelled only under the hybrid KV "
                          "cache manager; give --no-disable-hybrid-kv-cache-manager",
                          deployment->llm->name);
    }
    LayerTypes types = {0};
    if (!sort_layers(deployment, settings, &types)) {
        return plan_one_group(deployment, types.types[0].group, layout, error);
    }
    if (settings->disable_hybrid_kv_cache_manager &&
        llm_count_layers(deployment->llm, MIXER_STATE) == 0) {
        return plan_one_group(deployment, full, layout, error);
    }
    return plan_equal_pages(deployment, settings, &types, layout, error);
}

static bool check_groups(const Deployment *deployment, const EngineSettings *settings,
                         const PoolLayout *layout, KvsimError *error)
{
    const bool has_state = pool_layout_has(layout, KVSIM_KV_STATE);
    if (!pool_layout_is_plain(layout) && !deployment_is_vllm_v1(deployment)) {
        return FAIL(error, "--kv-groups is modelled only for --engine vllm and vllm-0.19");
    }
    if (has_state && settings->disable_hybrid_kv_cache_manager) {
        return FAIL(error, "vLLM cannot start a model with state layers while its hybrid KV cache "
                           "manager is off, as a KV connector leaves it in 0.19; give "
                           "--no-disable-hybrid-kv-cache-manager");
    }
    if (deployment->decode_context_parallel_size > 1 &&
        (pool_layout_has(layout, KVSIM_KV_WINDOW) || pool_layout_has(layout, KVSIM_KV_CHUNKED) ||
         (has_state && deployment->engine == ENGINE_VLLM_0_19))) {
        return FAIL(error, "vLLM refuses --decode-context-parallel-size for %s",
                    has_state ? "state layers in 0.19" : "sliding-window and chunked layers");
    }
    for (int32_t i = 0; i < layout->group_count; i++) {
        if (layout->groups[i].block_size > KVSIM_MAX_BLOCK_SIZE) {
            return FAIL(error, "a block would hold over %d tokens; lower --block-size",
                        KVSIM_MAX_BLOCK_SIZE);
        }
    }
    return true;
}

bool pool_layout_plan(const Deployment *deployment, const EngineSettings *settings,
                      PoolLayout *layout, KvsimError *error)
{
    *layout = (PoolLayout){.block_size = settings->block_size};
    if (deployment->llm == NULL || settings->kv_group_count > 0) {
        plan_given_groups(deployment, settings, layout);
    } else if (!plan_model_groups(deployment, settings, layout, error)) {
        return false;
    }
    /* Under context parallelism, each of several GPUs holds its own tokens of one block. */
    const int32_t context_ranks = deployment->decode_context_parallel_size;
    layout->block_size *= context_ranks;
    for (int32_t i = 0; i < layout->group_count; i++) {
        layout->groups[i].block_size *= context_ranks;
    }
    for (int32_t stage = 0; deployment->llm == NULL && stage < deployment->pipeline_parallel_size;
         stage++) {
        layout->block_bytes[stage] *= context_ranks;
    }
    return check_groups(deployment, settings, layout, error);
}

/* A window whose blocks are shorter than the pool's keeps, for each long block, only the short ones
 * that a hit at its end needs. As many groups of long blocks hold the same bytes. */
int32_t pool_layout_replay_groups(const PoolLayout *layout,
                                  KvsimKvGroup groups[KVSIM_MAX_KV_GROUPS])
{
    int32_t count = 0;
    for (int32_t i = 0; i < layout->group_count; i++) {
        KvsimKvGroup group = layout->groups[i];
        const int64_t copies = group.block_size < layout->block_size
                                   ? ceil_div(MAX(1, group.span_tokens - 1), group.block_size)
                                   : 1;
        group.block_size = group.block_size > layout->block_size ? group.block_size : 0;
        for (int64_t k = 0; k < copies && count < KVSIM_MAX_KV_GROUPS; k++) {
            groups[count++] = group;
        }
    }
    return count;
}
