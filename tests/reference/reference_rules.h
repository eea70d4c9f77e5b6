/* What the files of the reference simulator's replica share. */
#ifndef TESTS_REFERENCE_REFERENCE_RULES_H
#define TESTS_REFERENCE_REFERENCE_RULES_H

#include "tests/reference/reference_list.h"
#include "tests/reference/reference_replica.h"

static inline void count(const PlainReplica *replica, Corner corner, bool reached)
{
    replica->run->corners->times[corner] += reached;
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

/* ---- reference_kv.c ---- */

typedef struct {
    int32_t tokens;
    int32_t full_attention_tokens; /* what the hit would be if no other group had a say */
    int32_t idle_blocks;
    bool state_is_too_new; /* the batch being formed has yet to compute it */
} PlainHit;

void reference_kv_prepare(const PlainReplica *replica, PlainRequest *request);
PlainHit reference_kv_look_up(const PlainReplica *replica, const PlainRequest *request);
void reference_kv_take_hit(PlainReplica *replica, PlainRequest *request, PlainHit hit,
                           bool first_time);
/* The empty blocks that it needs to reach `end_token`, beyond those that it holds or hits. */
int64_t reference_kv_new_blocks(const PlainReplica *replica, const PlainRequest *request,
                                int32_t hit_tokens, int32_t end_token, bool capped);
/* How many of the tokens from `start` may go in one step. */
int32_t reference_kv_cut_chunk(const PlainReplica *replica, const PlainRequest *request,
                               int32_t start, int32_t tokens);
/* Lets go of the blocks that windows, chunks and states have left behind. */
void reference_kv_release_passed(PlainReplica *replica, PlainRequest *request);
/* Puts `tokens` more of the request in the batch. The caller has seen that they fit. */
void reference_allocate(PlainReplica *replica, PlainRequest *request, int32_t tokens);
void reference_release(PlainReplica *replica, PlainRequest *request);
/* Whether the pool is too small for the blocks that its last known token reads. */
bool reference_kv_exceeds_pool(const PlainReplica *replica, const PlainRequest *request);

/* ---- reference_request.c ---- */

void reference_enqueue(PlainReplica *replica, PlainRequest *request);
void reference_end_request(PlainReplica *replica, PlainRequest *request, KvsimEnd end);

/* ---- reference_scheduler.c ---- */

/* Sets each running request's `scheduled`. Returns whether anyone was preempted. */
bool reference_form_batch(PlainReplica *replica);

#endif
