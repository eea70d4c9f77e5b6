#include "sim/kv/layout.h"

#include "sim/base/ranges.h"

/* A state needs only the token before the one being computed. */
#define STATE_SPAN_TOKENS 2

static int32_t own_block_size(const KvsimConfig *config, const KvsimKvGroup *group)
{
    return group->block_size > 0 ? group->block_size : config->engine.block_size;
}

static int64_t least_common_multiple(int64_t a, int64_t b)
{
    int64_t divisor = a;
    for (int64_t rest = b; rest > 0;) {
        const int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return a / divisor * b;
}

bool kv_layout_check(const KvsimConfig *config, KvsimError *error)
{
    if (!IN_RANGE(config, kv_group_count, 0, config->kv_groups != NULL ? KVSIM_MAX_KV_GROUPS : 0) ||
        !IN_RANGE(config, mamba_cache_mode, 0, KVSIM_STATE_CACHE_ALIGN)) {
        return false;
    }
    int64_t hit_unit = 1;
    for (int32_t i = 0; i < config->kv_group_count; i++) {
        const KvsimKvGroup *group = &config->kv_groups[i];
        const bool spans = group->type == KVSIM_KV_WINDOW || group->type == KVSIM_KV_CHUNKED;
        if (!IN_RANGE(group, type, 0, KVSIM_KV_STATE) ||
            !IN_RANGE(group, block_size, 0, KVSIM_MAX_BLOCK_SIZE) ||
            (spans && !IN_RANGE(group, span_tokens, 1, KVSIM_MAX_TOKENS))) {
            error_prefix(error, "KV group %d", i + 1);
            return false;
        }
        hit_unit = least_common_multiple(hit_unit, own_block_size(config, group));
        if (hit_unit > KVSIM_MAX_TOKENS) {
            return FAIL(error, "the KV groups' block sizes have no common multiple up to %d",
                        KVSIM_MAX_TOKENS);
        }
    }
    return true;
}

int32_t kv_layout_block_size(const KvsimConfig *config)
{
    for (int32_t i = 0; i < config->kv_group_count; i++) {
        if (config->kv_groups[i].type == KVSIM_KV_FULL) {
            return own_block_size(config, &config->kv_groups[i]);
        }
    }
    return config->kv_group_count > 0 ? own_block_size(config, config->kv_groups)
                                      : config->engine.block_size;
}

/* Since 0.20, vLLM allows for the blocks that a window or a chunk gives back during a prefill. */
static int32_t admission_blocks(const KvsimConfig *config, const SideGroup *side, int32_t batches)
{
    const bool window = side->type == KVSIM_KV_WINDOW;
    if (config->vllm_0_19 || (!window && side->type != KVSIM_KV_CHUNKED)) {
        return INT32_MAX;
    }
    const KvsimEngine *engine = &config->engine;
    const int64_t tokens =
        side->span_tokens - window + (int64_t)batches * engine->max_num_batched_tokens;
    const int64_t longest = engine->max_model_len > 0 ? engine->max_model_len : INT32_MAX - 1;
    return (int32_t)MIN(ceil_div(MIN(tokens, longest), side->block_size) + window, INT32_MAX);
}

static void add_side(KvLayout *layout, const KvsimConfig *config, const KvsimKvGroup *group,
                     int32_t batches_in_flight)
{
    const bool state = group->type == KVSIM_KV_STATE;
    SideGroup *side = &layout->sides[layout->side_count++];
    *side = (SideGroup){
        .type = group->type,
        .span_tokens = state ? STATE_SPAN_TOKENS : group->span_tokens,
        .block_size = own_block_size(config, group),
        .sparse = state && config->mamba_cache_mode == KVSIM_STATE_CACHE_ALIGN,
    };
    side->admission_blocks = admission_blocks(config, side, batches_in_flight);
    side->repeats = side > layout->sides && side[-1].type == side->type &&
                    side[-1].span_tokens == side->span_tokens &&
                    side[-1].block_size == side->block_size;
    layout->aligns_chunks |= side->sparse;
    layout->sides_before_primary += !layout->has_primary;
    layout->hit_unit_tokens =
        (int32_t)least_common_multiple(layout->hit_unit_tokens, side->block_size);
}

KvLayout kv_layout_of(Arena *arena, const KvsimConfig *config, int32_t batches_in_flight)
{
    const KvsimEngine *engine = &config->engine;
    KvLayout layout = {
        .block_size = kv_layout_block_size(config),
        .caches = engine->enable_prefix_caching,
        .has_primary = config->kv_group_count == 0,
        .vllm_0_19 = config->vllm_0_19,
        .hit_unit_tokens = kv_layout_block_size(config),
        .sides = ARENA_ARRAY(arena, SideGroup, config->kv_group_count + 1),
    };
    const bool caches_states = layout.caches && config->mamba_cache_mode != KVSIM_STATE_CACHE_NONE;
    int64_t fixed_blocks = engine->state_blocks;
    for (int32_t i = 0; i < config->kv_group_count; i++) {
        const KvsimKvGroup *group = &config->kv_groups[i];
        const bool state = group->type == KVSIM_KV_STATE;
        layout.has_state |= state;
        fixed_blocks += state ? engine->num_speculative_tokens + !caches_states : 0;
        if (group->type == KVSIM_KV_FULL && !layout.has_primary) {
            layout.has_primary = true;
        } else if (!state || caches_states) {
            add_side(&layout, config, group, batches_in_flight);
        }
    }
    if (!layout.has_primary && layout.side_count == 0) {
        /* Only states that are never cached: one group of one endless block stands for one. */
        layout.sides[layout.side_count++] = (SideGroup){
            .type = KVSIM_KV_FULL, .block_size = INT32_MAX / 2, .admission_blocks = INT32_MAX};
        fixed_blocks--;
    }
    layout.caches &= !layout.has_state || caches_states;
    layout.fixed_blocks = (int32_t)MIN(fixed_blocks, INT32_MAX);
    return layout;
}

int64_t kv_side_blocks_for(const KvLayout *layout, int32_t tokens)
{
    int64_t blocks = 0;
    int32_t each = 0;
    for (const SideGroup *side = layout->sides; side < layout->sides + layout->side_count; side++) {
        if (!side->repeats) {
            each = blocks_covering(tokens, side->block_size) -
                   side_passed_blocks(side, MAX(tokens - 1, 0));
        }
        blocks += each;
    }
    return blocks;
}

int64_t kv_max_side_blocks_for(const KvLayout *layout, int32_t tokens)
{
    int64_t blocks = 0;
    for (const SideGroup *side = layout->sides; side < layout->sides + layout->side_count; side++) {
        const int32_t kept = side->type == KVSIM_KV_FULL ? tokens : MIN(tokens, side->span_tokens);
        blocks += blocks_covering(kept, side->block_size) + (kept < tokens);
    }
    return blocks;
}

int64_t kv_tokens_within(const KvLayout *layout, int64_t blocks)
{
    if (layout->side_count == 0) {
        return (blocks - layout->fixed_blocks) * layout->block_size;
    }
    int32_t fits = 0;
    for (int32_t step = 1 << 29; step > 0; step /= 2) {
        fits += kv_blocks_for(layout, fits + step) <= blocks ? step : 0;
    }
    return fits;
}

int64_t kv_max_growth_blocks(const KvLayout *layout, int64_t steps)
{
    int64_t blocks = layout->has_primary ? ceil_div(steps, layout->block_size) : 0;
    for (const SideGroup *side = layout->sides; side < layout->sides + layout->side_count; side++) {
        blocks += ceil_div(steps, side->block_size);
    }
    return blocks;
}

/* The first number above `tokens` that is `offset` plus a whole number of periods. */
static int32_t next_in_series(int32_t tokens, int32_t offset, int32_t period)
{
    if (tokens < offset) {
        return offset;
    }
    return tokens + period - (int32_t)((uint32_t)(tokens - offset) % (uint32_t)period);
}

ALWAYS_INLINE int32_t kv_next_change_tokens(const KvLayout *layout, int32_t tokens,
                                            int32_t lag_tokens)
{
    int32_t next = next_in_series(tokens, 0, layout->block_size);
    for (const SideGroup *side = layout->sides; side < layout->sides + layout->side_count; side++) {
        if (side->repeats) {
            continue;
        }
        if (side->block_size != layout->block_size) {
            const int32_t takes = next_in_series(tokens, 0, side->block_size);
            next = MIN(next, takes);
        }
        if (side->type == KVSIM_KV_WINDOW || side->type == KVSIM_KV_STATE) {
            const int32_t first = side->span_tokens - 1 + lag_tokens;
            const int32_t frees = next_in_series(tokens, first, side->block_size);
            next = MIN(next, frees);
        }
    }
    return next;
}

int32_t kv_steps_before_chunk_ends(const KvLayout *layout, int32_t tokens, int32_t lag_tokens)
{
    int32_t steps = INT32_MAX;
    for (const SideGroup *side = layout->sides; side < layout->sides + layout->side_count; side++) {
        if (side->type == KVSIM_KV_CHUNKED) {
            const int32_t ends = next_in_series(tokens - 1, lag_tokens, side->span_tokens);
            steps = MIN(steps, ends - tokens);
        }
    }
    return steps;
}
