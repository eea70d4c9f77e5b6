/* The reference simulator's KV cache manager: a table of blocks for each KV group, over one pool.
 */
#include "sim/base/hash.h"
#include "tests/reference/reference_rules.h"

/* ---- Groups ---- */

static int32_t group_count(const PlainReplica *replica)
{
    return MAX(1, replica->run->config->kv_group_count);
}

static KvsimKvGroup group_at(const PlainReplica *replica, int32_t index)
{
    const KvsimConfig *config = replica->run->config;
    KvsimKvGroup group = config->kv_group_count > 0 ? config->kv_groups[index] : (KvsimKvGroup){0};
    group.block_size = group.block_size > 0 ? group.block_size : replica->engine->block_size;
    return group;
}

static bool has_group(const PlainReplica *replica, KvsimKvType type)
{
    bool has = false;
    for (int32_t g = 0; g < group_count(replica); g++) {
        has |= group_at(replica, g).type == type;
    }
    return has;
}

static KvsimStateCache state_cache(const PlainReplica *replica)
{
    return replica->engine->enable_prefix_caching ? replica->run->config->mamba_cache_mode
                                                  : KVSIM_STATE_CACHE_NONE;
}

static bool is_state(const PlainReplica *replica, KvsimKvGroup group, KvsimStateCache mode)
{
    return group.type == KVSIM_KV_STATE && state_cache(replica) == mode;
}

static bool caches_prefixes(const PlainReplica *replica)
{
    return replica->engine->enable_prefix_caching &&
           !(has_group(replica, KVSIM_KV_STATE) && state_cache(replica) == KVSIM_STATE_CACHE_NONE);
}

/* The places in a table that so many tokens reach. A state that is not cached has just one. */
static int32_t places_for(const PlainReplica *replica, KvsimKvGroup group, int32_t tokens)
{
    return is_state(replica, group, KVSIM_STATE_CACHE_NONE)
               ? 1
               : (int32_t)ceil_div(tokens, group.block_size);
}

/* The leading places that the token after so many no longer reads. */
static int32_t passed_places(const PlainReplica *replica, KvsimKvGroup group, int32_t tokens)
{
    int32_t passed = 0;
    if (group.type == KVSIM_KV_WINDOW) {
        passed = tokens - group.span_tokens + 1;
    } else if (group.type == KVSIM_KV_CHUNKED) {
        passed = tokens / group.span_tokens * group.span_tokens;
    } else if (group.type == KVSIM_KV_STATE && state_cache(replica) != KVSIM_STATE_CACHE_NONE) {
        passed = tokens - 1;
    }
    return MAX(0, passed) / group.block_size;
}

/* ---- Names ---- */

static uint64_t block_name(const PlainRequest *request, int32_t group, int32_t index,
                           int64_t end_token)
{
    const KvsimRequest *row = request->row;
    const uint64_t place = hash_chain((uint64_t)group, (uint64_t)index);
    uint64_t name = hash_chain(hash_chain(1, row->adapter), place);
    int32_t start = 0;
    for (int32_t i = 0; i < row->segment_count; i++) {
        name = hash_chain(hash_chain(name, (uint64_t)start), row->segments[i].id);
        start = row->segments[i].end_token;
        if (start >= end_token) {
            return name | 1;
        }
    }
    return hash_chain(hash_chain(2, (uint64_t)request->arrival_order), place) | 1;
}

/* Hits end where the longest blocks do, so a shorter block is named by the long one that it is in.
 */
void reference_kv_prepare(const PlainReplica *replica, PlainRequest *request)
{
    int64_t longest = 1;
    for (int32_t g = 0; g < group_count(replica); g++) {
        longest = MAX(longest, group_at(replica, g).block_size);
    }
    Arena *arena = replica->run->arena;
    request->tables = ARENA_ARRAY(arena, PlainTable, group_count(replica));
    for (int32_t g = 0; g < group_count(replica); g++) {
        const int32_t block_size = group_at(replica, g).block_size;
        const int64_t places =
            ceil_div(request->row->prompt_tokens + request->row->output_tokens, block_size);
        request->tables[g].names = ARENA_ARRAY(arena, uint64_t, places);
        for (int32_t i = 0; i < places; i++) {
            request->tables[g].names[i] = block_name(
                request, g, i, ceil_div((int64_t)(i + 1) * block_size, longest) * longest);
        }
    }
}

/* Names the blocks that so many tokens fill, of the places before `end_place`. */
static void store_table(PlainReplica *replica, PlainRequest *request, int32_t g, int32_t tokens,
                        int32_t end_place)
{
    const KvsimKvGroup group = group_at(replica, g);
    PlainTable *table = &request->tables[g];
    const int32_t full = MIN(tokens / group.block_size, end_place);
    if (!caches_prefixes(replica) || full <= table->stored) {
        return;
    }
    reference_pool_store(&replica->pool, table->blocks.items, table->names, table->stored, full);
    for (int32_t i = table->stored; i < full; i++) {
        PlainBlock *block = table->blocks.items[i];
        if (block != NULL) {
            block->decoded = (i + 1) * group.block_size > request->prefill_end;
        }
        if (block != NULL && group.type == KVSIM_KV_STATE && !block->decoded) {
            VECTOR_PUSH(replica->run->arena, &replica->new_states, table->names[i]);
        }
    }
    table->stored = full;
}

/* ---- Hits ---- */

static PlainBlock *cached_block(const PlainReplica *replica, const PlainRequest *request, int32_t g,
                                int32_t place)
{
    return reference_pool_find(&replica->pool, request->tables[g].names[place]);
}

/* A group serves a hit if it has every block that the next token reads. */
static bool group_serves(const PlainReplica *replica, const PlainRequest *request, int32_t g,
                         int32_t tokens)
{
    const KvsimKvGroup group = group_at(replica, g);
    bool serves = tokens % group.block_size == 0;
    for (int32_t i = passed_places(replica, group, tokens); serves && i < tokens / group.block_size;
         i++) {
        serves = cached_block(replica, request, g, i) != NULL;
    }
    return serves;
}

static int32_t longest_served(const PlainReplica *replica, const PlainRequest *request,
                              bool full_attention_only)
{
    const int32_t block_size = replica->engine->block_size;
    int32_t tokens = (request->known - 1) / block_size * block_size;
    for (; tokens > 0; tokens -= block_size) {
        bool served = true;
        for (int32_t g = 0; served && g < group_count(replica); g++) {
            const KvsimKvGroup group = group_at(replica, g);
            served = full_attention_only && group.type != KVSIM_KV_FULL
                         ? tokens % group.block_size == 0
                         : group_serves(replica, request, g, tokens);
        }
        if (served) {
            break;
        }
    }
    return tokens;
}

PlainHit reference_kv_look_up(const PlainReplica *replica, const PlainRequest *request)
{
    if (!caches_prefixes(replica)) {
        return (PlainHit){0};
    }
    PlainHit hit = {.tokens = longest_served(replica, request, false)};
    hit.full_attention_tokens = group_count(replica) > 1 && has_group(replica, KVSIM_KV_FULL)
                                    ? longest_served(replica, request, true)
                                    : hit.tokens;
    for (int32_t g = 0; hit.tokens > 0 && g < group_count(replica); g++) {
        const KvsimKvGroup group = group_at(replica, g);
        const int32_t end = hit.tokens / group.block_size;
        for (int32_t i = passed_places(replica, group, hit.tokens); i < end; i++) {
            hit.idle_blocks += cached_block(replica, request, g, i)->holders == 0;
        }
        for (size_t i = 0; i < replica->new_states.count; i++) {
            hit.state_is_too_new |=
                replica->new_states.items[i] == request->tables[g].names[end - 1];
        }
    }
    return hit;
}

void reference_kv_take_hit(PlainReplica *replica, PlainRequest *request, PlainHit hit,
                           bool first_time)
{
    for (int32_t g = 0; hit.tokens > 0 && g < group_count(replica); g++) {
        const KvsimKvGroup group = group_at(replica, g);
        PlainTable *table = &request->tables[g];
        const int32_t passed = passed_places(replica, group, hit.tokens);
        table->stored = hit.tokens / group.block_size;
        for (int32_t i = 0; i < table->stored; i++) {
            PlainBlock *block = i >= passed ? cached_block(replica, request, g, i) : NULL;
            if (block != NULL) {
                count(replica, block->holders > 0 ? CORNER_SHARED_BLOCK : CORNER_IDLE_HIT, true);
                count(replica, CORNER_OUTPUT_SHARED, first_time && block->decoded);
                reference_pool_hold(&replica->pool, block);
            }
            VECTOR_PUSH(replica->run->arena, &table->blocks, block);
        }
    }
}

/* ---- Needs ---- */

/* Current vLLM admits a request on the most that a window or a chunk can hold at once. */
static int32_t admission_cap(const PlainReplica *replica, KvsimKvGroup group)
{
    const KvsimEngine *engine = replica->engine;
    const bool is_local = group.type == KVSIM_KV_WINDOW || group.type == KVSIM_KV_CHUNKED;
    if (!is_local || replica->run->config->vllm_0_19) {
        return INT32_MAX;
    }
    const bool slides = group.type == KVSIM_KV_WINDOW;
    const int64_t in_flight =
        (int64_t)engine->max_num_batched_tokens * (engine->async_scheduling ? 2 : 1);
    const int64_t longest = engine->max_model_len > 0 ? engine->max_model_len : INT32_MAX - 1;
    return (int32_t)ceil_div(MIN(group.span_tokens - slides + in_flight, longest),
                             group.block_size) +
           slides;
}

int64_t reference_kv_new_blocks(const PlainReplica *replica, const PlainRequest *request,
                                int32_t hit_tokens, int32_t end_token, bool capped)
{
    int64_t blocks = 0;
    for (int32_t g = 0; g < group_count(replica); g++) {
        const KvsimKvGroup group = group_at(replica, g);
        const int32_t places = places_for(replica, group, end_token);
        const int32_t had =
            (int32_t)request->tables[g].blocks.count + hit_tokens / group.block_size;
        const int32_t missing =
            MAX(0, MIN(places, capped ? admission_cap(replica, group) : places) - had);
        blocks += is_state(replica, group, KVSIM_STATE_CACHE_ALIGN) ? MIN(missing, 1) : missing;
    }
    return blocks;
}

bool reference_kv_exceeds_pool(const PlainReplica *replica, const PlainRequest *request)
{
    int64_t blocks = replica->engine->state_blocks;
    for (int32_t g = 0; g < group_count(replica); g++) {
        const KvsimKvGroup group = group_at(replica, g);
        blocks += places_for(replica, group, request->known) -
                  passed_places(replica, group, request->known - 1);
    }
    return blocks > replica->engine->kv_blocks;
}

/* A chunk ends where a state can be saved: at a block's end, and above all at the last such end. */
int32_t reference_kv_cut_chunk(const PlainReplica *replica, const PlainRequest *request,
                               int32_t start, int32_t tokens)
{
    const KvsimEngine *engine = replica->engine;
    const int32_t size = engine->block_size;
    const int32_t prefill_end = MAX(request->row->prompt_tokens, request->known - 1);
    if (!has_group(replica, KVSIM_KV_STATE) || state_cache(replica) != KVSIM_STATE_CACHE_ALIGN ||
        start >= prefill_end) {
        return tokens;
    }
    const int32_t last_boundary = request->known / size * size;
    int32_t end = start + tokens;
    if (replica->run->config->vllm_0_19) {
        return end < last_boundary     ? tokens / size * size
               : start < last_boundary ? last_boundary - start
                                       : tokens;
    }
    /* Where no step could hold a block, a chunk may end inside one. */
    if (end < prefill_end && (end / size * size > start ||
                              size <= longest_chunk(replica, engine->max_num_batched_tokens))) {
        end = end / size * size;
    }
    const int32_t stops[] = {
        start % size != 0 ? (start / size + 1) * size : 0, last_boundary,
        request->fork_token < end ? start + (request->fork_token - start) / size * size : 0};
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        end = stops[i] > start ? MIN(end, stops[i]) : end;
    }
    return MAX(0, end - start);
}

/* ---- Taking and releasing ---- */

/* Blocks that decoding filled get their names as they are released. */
static int32_t hashed_tokens(const PlainRequest *request)
{
    return MAX(request->hashable, MIN(request->computed, request->known - 1));
}

static void release_place(PlainReplica *replica, PlainTable *table, int32_t place)
{
    if (table->blocks.items[place] != NULL) {
        reference_pool_let_go(&replica->pool, table->blocks.items[place]);
        table->blocks.items[place] = NULL;
    }
}

/* vLLM walks back only as far as the first empty place. Under "align" it also remembers the state
 * before the latest, so one that is two steps old can stay until the request ends. */
void reference_kv_release_passed(PlainReplica *replica, PlainRequest *request)
{
    const bool waits_for_steps = !replica->run->config->vllm_0_19;
    const int32_t tokens =
        MAX(0, request->computed - (waits_for_steps ? request->unfinished_tokens : 0));
    for (int32_t g = 0; g < group_count(replica); g++) {
        PlainTable *table = &request->tables[g];
        const int32_t passed = passed_places(replica, group_at(replica, g), tokens);
        store_table(replica, request, g, hashed_tokens(request), passed);
        for (int32_t i = passed - 1; i >= 0 && table->blocks.items[i] != NULL; i--) {
            release_place(replica, table, i);
        }
        if (table->earlier_places > 0 && table->earlier_places <= passed) {
            release_place(replica, table, table->earlier_places - 1);
        }
    }
}

void reference_allocate(PlainReplica *replica, PlainRequest *request, int32_t tokens)
{
    const int32_t end = request->computed + tokens;
    for (int32_t g = 0; g < group_count(replica); g++) {
        const KvsimKvGroup group = group_at(replica, g);
        PlainBlocks *blocks = &request->tables[g].blocks;
        const int32_t places = places_for(replica, group, end);
        if ((int32_t)blocks->count < places) {
            request->tables[g].earlier_places = (int32_t)blocks->count;
        }
        while ((int32_t)blocks->count < places) {
            /* Under "align", only the state at the end of the step is kept. */
            const bool is_skipped = is_state(replica, group, KVSIM_STATE_CACHE_ALIGN) &&
                                    (int32_t)blocks->count < places - 1;
            PlainBlock *block = is_skipped ? NULL : reference_pool_take(&replica->pool);
            VECTOR_PUSH(replica->run->arena, blocks, block);
        }
    }
    request->scheduled = tokens;
    request->hashable = MAX(request->hashable, MIN(end, request->known));
    for (int32_t g = 0; g < group_count(replica); g++) {
        store_table(replica, request, g, MIN(end, request->prefill_end), INT32_MAX);
    }
}

void reference_release(PlainReplica *replica, PlainRequest *request)
{
    reference_pool_release(&replica->pool, &request->state_blocks);
    for (int32_t g = 0; g < group_count(replica); g++) {
        PlainTable *table = &request->tables[g];
        store_table(replica, request, g, hashed_tokens(request), (int32_t)table->blocks.count);
        for (int32_t i = (int32_t)table->blocks.count - 1; i >= 0; i--) {
            release_place(replica, table, i);
        }
        table->blocks.count = 0;
        table->stored = table->earlier_places = 0;
    }
    request->computed = request->hashable = 0;
}
