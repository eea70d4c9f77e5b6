/* The layout of a KV cache: which groups of layers there are, and how many blocks a request's
 * tokens take in each.
 *
 * The first group of full attention is the primary one. Its blocks are the unit of paths, of the
 * prefix tree and of policies. Every other group that grows or is cached is a side group: a window,
 * a chunk, a recurrent state, or more full attention. A dense model has no side group. */
#ifndef SIM_KV_LAYOUT_H
#define SIM_KV_LAYOUT_H

#include "sim/base/arena.h"
#include "sim/base/numbers.h"

typedef struct {
    KvsimKvType type;
    int32_t span_tokens;
    int32_t block_size;
    int32_t admission_blocks; /* the most that the test of a whole prompt charges */
    bool sparse;              /* it takes a block only where a step ends */
    bool repeats;             /* the group before it is just the same */
} SideGroup;

typedef struct {
    int32_t block_size;
    int32_t fixed_blocks; /* that a running request holds at any length */
    bool caches;          /* blocks are hashed, and can be hit */
    bool has_primary;
    bool has_state;
    bool aligns_chunks; /* prefill chunks end where a state can be saved */
    bool vllm_0_19;
    int32_t hit_unit_tokens; /* every hit is a multiple of it */
    int32_t side_count;
    int32_t sides_before_primary; /* in the order of release */
    SideGroup *sides;
} KvLayout;

bool kv_layout_check(const KvsimConfig *config, KvsimError *error);
/* The primary group's, for a configuration that has passed the check. */
int32_t kv_layout_block_size(const KvsimConfig *config);
KvLayout kv_layout_of(Arena *arena, const KvsimConfig *config, int32_t batches_in_flight);

/* The blocks at the start of a table that the group no longer needs after this many tokens. */
static inline int32_t side_passed_blocks(const SideGroup *group, int32_t tokens)
{
    if (group->type == KVSIM_KV_FULL) {
        return 0;
    }
    const int32_t passed = group->type == KVSIM_KV_CHUNKED
                               ? tokens - tokens % group->span_tokens
                               : MAX(tokens - group->span_tokens + 1, 0);
    return (int32_t)((uint32_t)passed / (uint32_t)group->block_size);
}

static inline int32_t blocks_covering(int32_t tokens, int32_t block_size)
{
    return (int32_t)(((uint32_t)tokens + (uint32_t)block_size - 1) / (uint32_t)block_size);
}

int64_t kv_side_blocks_for(const KvLayout *layout, int32_t tokens);

/* The most that the side groups hold at any length up to `tokens`. */
int64_t kv_max_side_blocks_for(const KvLayout *layout, int32_t tokens);

/* The blocks that a decoding request holds with KV for this many tokens. */
static inline int64_t kv_blocks_for(const KvLayout *layout, int32_t tokens)
{
    const int64_t primary = blocks_covering(tokens, layout->block_size);
    if (layout->side_count == 0) {
        return primary + layout->fixed_blocks;
    }
    return primary * layout->has_primary + layout->fixed_blocks +
           kv_side_blocks_for(layout, tokens);
}

/* The most tokens that this many blocks hold, however they fall. */
int64_t kv_tokens_within(const KvLayout *layout, int64_t blocks);
/* The most blocks that a request takes in this many decode steps. */
int64_t kv_max_growth_blocks(const KvLayout *layout, int64_t steps);
/* The first count of computed tokens above `tokens` at which a decode step takes or frees a block,
 * if `lag_tokens` of them do not yet move a window. */
int32_t kv_next_change_tokens(const KvLayout *layout, int32_t tokens, int32_t lag_tokens);
/* The decode steps from `tokens` on that free at most one block of each group. */
int32_t kv_steps_before_chunk_ends(const KvLayout *layout, int32_t tokens, int32_t lag_tokens);

#endif
