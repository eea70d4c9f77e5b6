/* What the files of the reference simulator's replica share. */
#ifndef TESTS_REFERENCE_REFERENCE_RULES_H
#define TESTS_REFERENCE_REFERENCE_RULES_H

#include "tests/reference/reference_list.h"
#include "tests/reference/reference_replica.h"

static inline void count(const PlainReplica *replica, Corner corner, bool reached)
{
    replica->run->corners->times[corner] += reached;
}

static inline int32_t blocks_for(const PlainReplica *replica, int32_t tokens)
{
    return (int32_t)ceil_div(tokens, replica->engine->block_size);
}

static inline int64_t free_blocks(const PlainReplica *replica)
{
    return (int64_t)replica->pool.free_queue.count;
}

static inline int32_t longest_chunk(const PlainReplica *replica, int32_t wanted)
{
    const int32_t threshold = replica->engine->long_prefill_token_threshold;
    return threshold > 0 ? MIN(wanted, threshold) : wanted;
}

static inline bool exceeds_step(const PlainReplica *replica, int32_t wanted, int32_t budget)
{
    return !replica->engine->enable_chunked_prefill && longest_chunk(replica, wanted) > budget;
}

static inline bool exceeds_pool(const PlainReplica *replica, int32_t tokens)
{
    return blocks_for(replica, tokens) + replica->engine->state_blocks > replica->engine->kv_blocks;
}

static inline bool more_urgent(const PlainRequest *request, const PlainRequest *other)
{
    return request->row->priority != other->row->priority
               ? request->row->priority < other->row->priority
               : request->arrival_order < other->arrival_order;
}

static inline int32_t budget_left(const PlainReplica *replica)
{
    int32_t budget = replica->engine->max_num_batched_tokens;
    for (size_t i = 0; i < replica->running.count; i++) {
        budget -= replica->running.items[i]->scheduled;
    }
    return budget;
}

static inline bool batch_is_empty(const PlainReplica *replica)
{
    return budget_left(replica) == replica->engine->max_num_batched_tokens;
}

/* ---- reference_request.c ---- */

/* Puts `tokens` more of the request in the batch. The caller has seen that they fit. */
void reference_allocate(PlainReplica *replica, PlainRequest *request, int32_t tokens);
void reference_release(PlainReplica *replica, PlainRequest *request);
void reference_enqueue(PlainReplica *replica, PlainRequest *request);
void reference_end_request(PlainReplica *replica, PlainRequest *request, KvsimEnd end);

/* ---- reference_scheduler.c ---- */

/* Sets each running request's `scheduled`. Returns whether anyone was preempted. */
bool reference_form_batch(PlainReplica *replica);

#endif
