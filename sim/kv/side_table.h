/* The blocks that one request holds in the side groups: vLLM's block tables, as ranges. */
#ifndef SIM_KV_SIDE_TABLE_H
#define SIM_KV_SIDE_TABLE_H

#include "sim/kv/pool.h"

typedef struct {
    List holds;         /* by block */
    int32_t end;        /* the table's length, passed blocks included */
    int32_t last_state; /* a sparse group's block before its newest; negative if none */
} SideRow;

typedef struct {
    Strip *strip;           /* of the blocks that it has stored; NULL until then */
    int32_t primary_blocks; /* held, whether cached or not */
    int32_t stored_tokens;  /* the blocks that these fill have all been hashed */
    int32_t fork_tokens;    /* where its prompt leaves what the primary group had cached */
    int32_t prompt_tokens;
    SideRow rows[]; /* by group */
} SideTable;

/* What the side groups add to a hit. */
typedef struct {
    int32_t idle_blocks;
    int64_t ready_ns;
    int64_t newest_state_order;
} SideHit;

void side_tables_init(Pool *pool);

/* For a request that finds `hit_tokens`, and starts with KV for `computed_tokens`. */
SideHit side_measure_hit(const Pool *pool, const Path *path, int32_t hit_tokens,
                         int32_t computed_tokens);
/* Pins the blocks of that hit. The table then lacks those from there on that are still needed. */
NEVER_NULL SideTable *side_table_create(Pool *pool, Path *path, int32_t hit_tokens,
                                        int32_t computed_tokens);

/* The new blocks that a group needs to have room for `tokens`, if its table ends at `end`. */
static inline int32_t side_lacking_blocks(const SideGroup *group, int32_t end, int32_t tokens)
{
    if ((int64_t)end * group->block_size >= tokens) {
        return 0;
    }
    return group->sparse ? 1 : blocks_covering(tokens, group->block_size) - end;
}

/* Makes room for `tokens`, and returns the blocks that the caller must take for it. */
int64_t side_table_grow(Pool *pool, SideTable *table, int32_t tokens);
/* Enters the blocks that `tokens` fill in the cache. */
void side_table_store(Pool *pool, SideTable *table, Path *path, int32_t tokens, int64_t ready_ns);
/* Releases what is no longer needed after `processed_tokens`, and returns how many blocks. Those
 * that `hashed_tokens` fill stay cached. */
int64_t side_table_free_passed(Pool *pool, SideTable *table, Path *path, int32_t processed_tokens,
                               int32_t hashed_tokens);
/* Releases all of one group's blocks. */
void side_table_release(Pool *pool, SideTable *table, int32_t group);
void side_table_destroy(Pool *pool, SideTable *table);

/* Adds to the count of its blocks that are cached, and of those that are not. */
void side_table_count(const Pool *pool, const SideTable *table, int64_t *pinned, int64_t *unhashed);

/* The side blocks of the path's first `tokens` that `source` has and `pool` lacks. With no source,
 * every block counts. side_copy() stores up to `blocks` of them, which the caller has taken, and
 * leaves them idle. */
int64_t side_blocks_to_copy(const Pool *pool, const Pool *source, const Path *path, int32_t tokens);
void side_copy(Pool *pool, const Pool *source, Path *path, int32_t tokens, int64_t blocks,
               int64_t ready_ns);

#endif
