/* Recounts a pool from its tree and queues, for `check_invariants`. */
#include "sim/kv/pool.h"

static bool audit_node(const Node *node, KvsimError *error)
{
    if (node->start != node->parent->end || node->end <= node->start) {
        return FAIL(error, "a node does not continue its parent");
    }
    if (node->copies != NULL && node->parent->parent != NULL && node->parent->copies == NULL) {
        return FAIL(error, "a cached block has lost the block before it");
    }
    for (const Copy *copy = node->copies; copy != NULL; copy = copy->newer) {
        if (copy_is_leaf(copy) != copy->leaf.queued) {
            return FAIL(error, "the eviction queues do not hold exactly the idle leaves");
        }
    }
    return true;
}

bool pool_audit(const Pool *pool, int64_t *pinned_blocks, int64_t *pin_count, KvsimError *error)
{
    const Tree *tree = &pool->copies.tree;
    int64_t idle = 0;
    *pinned_blocks = *pin_count = 0;
    for (size_t i = 0; i < tree->bucket_count; i++) {
        for (const Node *node = tree->buckets[i]; node != NULL; node = node->same_bucket) {
            if (!audit_node(node, error)) {
                return false;
            }
            for (const Copy *copy = node->copies; copy != NULL; copy = copy->newer) {
                *(copy->pins > 0 ? pinned_blocks : &idle) += node->end - node->start;
                *pin_count += (int64_t)copy->pins * (node->end - node->start);
            }
        }
    }
    if (pool->sides != NULL) {
        side_count(pool->sides, pinned_blocks, pin_count, &idle);
    }
    int64_t empty = pool->empty_blocks;
    for (const LooseRun *run = pool->oldest_loose; run != NULL; run = run->newer) {
        *(run->cached ? &idle : &empty) += run->blocks;
    }
    if (idle != pool->idle_blocks || pool->free_blocks < 0 ||
        idle + empty - pool->owed_blocks != pool->free_blocks) {
        return FAIL(error, "cached and empty blocks do not add up to the free ones");
    }
    return true;
}
