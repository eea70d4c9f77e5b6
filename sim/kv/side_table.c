#include "sim/kv/side_table.h"

/* The next turn may leave a prompt this far before its end, where a template or a hash block ends.
 */
#define TURN_SLACK_TOKENS 1024

/* Consecutive blocks of one group: pinned extents of one strip, or blocks with no hash. */
typedef struct {
    Link link;
    BlockRange blocks;
    Extent *extent; /* the first; NULL if they have no hash */
} Hold;

static const KvLayout *layout_of(const Pool *pool)
{
    return pool->sides->layout;
}

static Hold *hold_at(Link *link)
{
    return link != NULL ? OWNER_OF(link, Hold, link) : NULL;
}

void side_tables_init(Pool *pool)
{
    const size_t rows = (size_t)layout_of(pool)->side_count;
    pool->side_tables = slab_of(pool->sides->arena, sizeof(SideTable) + rows * sizeof(SideRow));
    pool->side_holds = slab_of(pool->sides->arena, sizeof(Hold));
}

static Hold *add_hold(Pool *pool, SideRow *row, Link *previous, BlockRange blocks, Extent *extent)
{
    Hold *hold = slab_take(&pool->side_holds);
    hold->blocks = blocks;
    hold->extent = extent;
    list_insert_after(&row->holds, previous, &hold->link);
    return hold;
}

static void remove_hold(Pool *pool, SideRow *row, Hold *hold)
{
    list_remove(&row->holds, &hold->link);
    slab_give(&pool->side_holds, hold);
}

/* ---- Hits ---- */

static BlockRange needed_of_hit(const SideGroup *group, int32_t hit_tokens, int32_t computed_tokens)
{
    return (BlockRange){side_passed_blocks(group, computed_tokens), hit_tokens / group->block_size};
}

SideHit side_measure_hit(const Pool *pool, const Path *path, int32_t hit_tokens,
                         int32_t computed_tokens)
{
    SideHit hit = {0};
    for (int32_t group = 0; hit_tokens > 0 && group < layout_of(pool)->side_count; group++) {
        const SideGroup *side = &layout_of(pool)->sides[group];
        BlockRange left = needed_of_hit(side, hit_tokens, computed_tokens);
        while (left.first < left.end) {
            const SideCopy copy = side_find(pool->sides, group, path, left);
            hit.idle_blocks += copy.extent->pins == 0 ? copy.end - left.first : 0;
            hit.ready_ns = MAX(hit.ready_ns, copy.extent->ready_ns);
            if (side->type == KVSIM_KV_STATE) {
                hit.newest_state_order = MAX(hit.newest_state_order, copy.newest_order);
            }
            left.first = copy.end;
        }
    }
    return hit;
}

static void pin_blocks(Pool *pool, SideRow *row, int32_t group, const Path *path, BlockRange left)
{
    while (left.first < left.end) {
        const SideCopy copy = side_find(pool->sides, group, path, left);
        Extent *extent = copy.extent;
        if (extent->first < left.first) {
            extent = side_split(pool->sides, extent, left.first);
        }
        if (extent->end > copy.end) {
            side_split(pool->sides, extent, copy.end);
        }
        const int32_t were_idle = side_pin(pool->sides, extent);
        pool->idle_blocks -= were_idle;
        pool->free_blocks -= were_idle;
        add_hold(pool, row, row->holds.last, (BlockRange){left.first, copy.end}, extent);
        left.first = copy.end;
    }
}

SideTable *side_table_create(Pool *pool, Path *path, int32_t hit_tokens, int32_t computed_tokens)
{
    SideTable *table = slab_take(&pool->side_tables);
    *table = (SideTable){.stored_tokens = hit_tokens};
    for (int32_t group = 0; group < layout_of(pool)->side_count; group++) {
        const BlockRange hit =
            needed_of_hit(&layout_of(pool)->sides[group], hit_tokens, computed_tokens);
        table->rows[group] = (SideRow){.end = MAX(hit.first, hit.end), .last_state = -1};
        pin_blocks(pool, &table->rows[group], group, path, hit);
    }
    return table;
}

/* ---- Growing and storing ---- */

ALWAYS_INLINE int64_t side_table_grow(Pool *pool, SideTable *table, int32_t tokens)
{
    int64_t taken = 0;
    for (int32_t group = 0; group < layout_of(pool)->side_count; group++) {
        const SideGroup *side = &layout_of(pool)->sides[group];
        SideRow *row = &table->rows[group];
        const int32_t blocks = side_lacking_blocks(side, row->end, tokens);
        if (blocks == 0) {
            continue;
        }
        const int32_t end =
            side->sparse ? blocks_covering(tokens, side->block_size) : row->end + blocks;
        Hold *last = hold_at(row->holds.last);
        if (last != NULL && last->extent == NULL && last->blocks.end == end - blocks) {
            last->blocks.end = end;
        } else {
            add_hold(pool, row, row->holds.last, (BlockRange){end - blocks, end}, NULL);
        }
        row->last_state = side->sparse ? row->end - 1 : -1;
        row->end = end;
        taken += blocks;
    }
    return taken;
}

static Extent *store_blocks(Pool *pool, SideTable *table, Path *path, int32_t group,
                            BlockRange blocks, int64_t ready_ns)
{
    if (table->strip == NULL) {
        table->strip = strip_create(pool->sides, path);
    }
    return side_store(pool->sides, table->strip, group, blocks, ++pool->acts, ready_ns);
}

/* Blocks with no hash are a table's last. */
static void store_row(Pool *pool, SideTable *table, Path *path, int32_t group, int32_t end,
                      int64_t ready_ns, bool late)
{
    SideRow *row = &table->rows[group];
    Hold *hold = NULL;
    for (Hold *last = hold_at(row->holds.last); last != NULL && last->extent == NULL;
         last = hold_at(last->link.previous)) {
        hold = last;
    }
    for (; hold != NULL && hold->blocks.first < end; hold = hold_at(hold->link.next)) {
        if (hold->blocks.end > end) {
            add_hold(pool, row, &hold->link, (BlockRange){end, hold->blocks.end}, NULL);
            hold->blocks.end = end;
        }
        hold->extent = store_blocks(pool, table, path, group, hold->blocks, ready_ns);
        hold->extent->stored_late = late;
    }
}

void side_table_store(Pool *pool, SideTable *table, Path *path, int32_t tokens, int64_t ready_ns)
{
    if (tokens <= table->stored_tokens) {
        return;
    }
    table->stored_tokens = tokens;
    for (int32_t group = 0; group < layout_of(pool)->side_count; group++) {
        const int32_t end = tokens / layout_of(pool)->sides[group].block_size;
        store_row(pool, table, path, group, end, ready_ns, false);
    }
}

/* ---- Releasing ---- */

static void unpin(Pool *pool, Extent *extent)
{
    const int32_t now_idle = side_unpin(pool->sides, extent, pool->acts);
    pool->idle_blocks += now_idle;
    pool->free_blocks += now_idle;
}

/* Releases the hold's blocks before `end`, the last first. Others may have split its extents. */
static void release_hold_before(Pool *pool, SideRow *row, Hold *hold, int32_t end)
{
    Extent *first = hold->extent;
    if (first == NULL) {
        pool_release_unhashed(pool, end - hold->blocks.first);
    } else {
        Extent *last = first;
        while (last->end < end) {
            last = extent_after(last);
        }
        hold->extent = last->end > end ? side_split(pool->sides, last, end) : extent_after(last);
        for (; last != first; last = OWNER_OF(last->in_strip.previous, Extent, in_strip)) {
            unpin(pool, last);
        }
        unpin(pool, first);
    }
    hold->blocks.first = end;
    if (end == hold->blocks.end) {
        remove_hold(pool, row, hold);
    }
}

/* Releases the blocks before `end`, back to the first gap. Returns how many. */
static int32_t release_run_before(Pool *pool, SideRow *row, Hold *hold, int32_t end)
{
    int32_t first = end;
    pool->acts++;
    while (hold != NULL && hold->blocks.end >= first) {
        Hold *before = hold_at(hold->link.previous);
        const int32_t hold_end = first;
        first = hold->blocks.first;
        release_hold_before(pool, row, hold, hold_end);
        hold = before;
    }
    return end - first;
}

/* The last hold that starts before the block, or NULL. */
static Hold *hold_before(const SideRow *row, int32_t block)
{
    Hold *hold = hold_at(row->holds.first);
    if (hold == NULL || hold->blocks.first >= block) {
        return NULL;
    }
    for (Hold *next = hold_at(hold->link.next); next != NULL && next->blocks.first < block;
         next = hold_at(next->link.next)) {
        hold = next;
    }
    return hold;
}

/* A state that is neither just behind the tokens nor the one before the newest is kept to the
 * request's end. vLLM does the same when a prefill runs ahead of its results. */
static int32_t free_last_state(Pool *pool, SideRow *row, int32_t passed_blocks)
{
    Hold *hold = row->last_state < passed_blocks ? hold_before(row, row->last_state + 1) : NULL;
    if (hold == NULL || hold->blocks.first != row->last_state) {
        return 0;
    }
    pool->acts++;
    release_hold_before(pool, row, hold, row->last_state + 1);
    return 1;
}

/* A long prefill passes many times the window blocks that it ends with, and would push whole
 * conversations out of the cache with them. A later prompt needs only the window before the point
 * where it leaves this one: near the end, or where this one left another. */
static void spare_passed_windows(Pool *pool, const SideTable *table, const SideGroup *side)
{
    if (pool->sides->follows_primary && side->type != KVSIM_KV_STATE) {
        const int32_t turn_tokens = MAX(table->prompt_tokens - TURN_SLACK_TOKENS, 0);
        side_spare_released(pool->sides, pool->acts, side_passed_blocks(side, turn_tokens),
                            needed_of_hit(side, table->fork_tokens, table->fork_tokens));
    }
}

/* What a window does once a block: its oldest blocks, which decoding filled, go to the cache. Equal
 * to store_row() and then release_run_before(), with no hold made for them in between. */
static ALWAYS_INLINE int32_t cache_oldest_blocks(Pool *pool, SideTable *table, Path *path,
                                                 int32_t group, int32_t end)
{
    Hold *hold = hold_at(table->rows[group].holds.first);
    const BlockRange blocks = {hold->blocks.first, end};
    Extent *extent = store_blocks(pool, table, path, group, blocks, 0);
    extent->stored_late = true;
    hold->blocks.first = end;
    pool->acts++;
    unpin(pool, extent);
    return blocks.end - blocks.first;
}

ALWAYS_INLINE int64_t side_table_free_passed(Pool *pool, SideTable *table, Path *path,
                                             int32_t processed_tokens, int32_t hashed_tokens)
{
    int64_t freed = 0;
    int32_t passed = 0;
    for (int32_t group = 0; group < layout_of(pool)->side_count; group++) {
        const SideGroup *side = &layout_of(pool)->sides[group];
        SideRow *row = &table->rows[group];
        passed = side->repeats ? passed : side_passed_blocks(side, processed_tokens);
        const Hold *last_passed = hold_before(row, passed);
        if (last_passed == NULL) {
            continue;
        }
        if (last_passed->extent == NULL) {
            if (&last_passed->link == row->holds.first && last_passed->blocks.end > passed &&
                passed * side->block_size <= hashed_tokens && !side->sparse) {
                freed += cache_oldest_blocks(pool, table, path, group, passed);
                continue;
            }
            /* Blocks that decoding filled are hashed no sooner than they have to be. */
            store_row(pool, table, path, group, MIN(passed, hashed_tokens / side->block_size), 0,
                      true);
        }
        freed += release_run_before(pool, row, hold_before(row, passed), passed);
        spare_passed_windows(pool, table, side);
        freed += side->sparse ? free_last_state(pool, row, passed) : 0;
    }
    return freed;
}

void side_table_release(Pool *pool, SideTable *table, int32_t group)
{
    SideRow *row = &table->rows[group];
    pool->acts++;
    for (Hold *hold = hold_at(row->holds.last); hold != NULL; hold = hold_at(row->holds.last)) {
        release_hold_before(pool, row, hold, hold->blocks.end);
    }
}

void side_table_destroy(Pool *pool, SideTable *table)
{
    if (table->strip != NULL) {
        strip_drop(pool->sides, table->strip);
    }
    slab_give(&pool->side_tables, table);
}

void side_table_count(const Pool *pool, const SideTable *table, int64_t *pinned, int64_t *unhashed)
{
    for (int32_t group = 0; group < layout_of(pool)->side_count; group++) {
        for (const Hold *hold = hold_at(table->rows[group].holds.first); hold != NULL;
             hold = hold_at(hold->link.next)) {
            *(hold->extent != NULL ? pinned : unhashed) += hold->blocks.end - hold->blocks.first;
        }
    }
}

/* ---- Copying between pools ---- */

/* The last stretch before `end` that the source has and the pool lacks. Empty if there is none. */
static BlockRange last_missing(const Pool *pool, const Pool *source, int32_t group,
                               const Path *path, int32_t end)
{
    for (;;) {
        const BlockRange offered =
            source != NULL ? side_last_cached(source->sides, group, path, end, KVSIM_NEVER)
                           : (BlockRange){0, end};
        const BlockRange had = side_last_cached(pool->sides, group, path, offered.end, KVSIM_NEVER);
        if (offered.end == 0 || had.end < offered.end) {
            return (BlockRange){MAX(offered.first, had.end), offered.end};
        }
        end = had.first;
    }
}

int64_t side_blocks_to_copy(const Pool *pool, const Pool *source, const Path *path, int32_t tokens)
{
    int64_t blocks = 0;
    for (int32_t group = 0; group < layout_of(pool)->side_count; group++) {
        BlockRange missing = {.first = tokens / layout_of(pool)->sides[group].block_size};
        while (missing.first > 0) {
            missing = last_missing(pool, source, group, path, missing.first);
            blocks += missing.end - missing.first;
        }
    }
    return blocks;
}

void side_copy(Pool *pool, const Pool *source, Path *path, int32_t tokens, int64_t blocks,
               int64_t ready_ns)
{
    Strip *strip = strip_create(pool->sides, path);
    for (int32_t group = 0; group < layout_of(pool)->side_count; group++) {
        BlockRange missing = {.first = tokens / layout_of(pool)->sides[group].block_size};
        while (missing.first > 0 && blocks > 0) {
            missing = last_missing(pool, source, group, path, missing.first);
            missing.first = (int32_t)MAX(missing.first, missing.end - blocks);
            if (missing.end > missing.first) {
                blocks -= missing.end - missing.first;
                unpin(pool, side_store(pool->sides, strip, group, missing, ++pool->acts, ready_ns));
            }
        }
    }
    strip_drop(pool->sides, strip);
    pool_return(pool, blocks);
}
