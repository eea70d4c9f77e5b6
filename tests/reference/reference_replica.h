/* The reference simulator's replica: vLLM's scheduler, one step at a time. */
#ifndef TESTS_REFERENCE_REFERENCE_REPLICA_H
#define TESTS_REFERENCE_REFERENCE_REPLICA_H

#include "sim/base/numbers.h"
#include "tests/reference/reference_pool.h"

/* A request's blocks in one KV group. */
typedef struct {
    PlainBlocks blocks;     /* NULL at a place that a window or a state has left behind */
    uint64_t *names;        /* of every block that it can fill */
    int32_t stored;         /* the first so many places have their names */
    int32_t earlier_places; /* how long it was before it last grew */
} PlainTable;

typedef struct {
    const KvsimRequest *row;
    KvsimOutcome *outcome;
    int64_t arrival_order;
    bool arrived, ended;
    bool passed_over; /* it is in the side queue, at the front of the waiting list */

    int32_t output_limit; /* the tokens that it will generate, given the room */
    bool ends_on_stop_token;
    int32_t known;        /* prompt and generated tokens */
    int32_t computed;     /* tokens that have KV, or are in a batch that gives it */
    int32_t in_flight;    /* output tokens of batches that have not ended */
    int32_t scheduled;    /* tokens in the batch being formed */
    int32_t prefill_end;  /* `known` when it was last admitted */
    int32_t hashable;     /* the most tokens that vLLM has hashed since then */
    int32_t max_computed; /* before any preemption */
    int32_t alone_tokens; /* how far it got before it last filled the pool by itself */
    bool is_stuck;        /* it then got no further, and vLLM would retry it for ever */
    Wide last_token_ps;

    PlainTable *tables;
    PlainBlocks state_blocks;  /* those of KvsimEngine's `state_blocks` */
    int32_t unfinished_tokens; /* of `computed`, those in batches that have not ended */
    int32_t fork_token;        /* where its full-attention match ends, if that is past its hit */
} PlainRequest;

typedef VECTOR(PlainRequest *) PlainRequests;

typedef struct {
    PlainRequest *request;
    int32_t tokens;
} PlainChunk;

typedef struct {
    Wide start_ps, end_ps;
    VECTOR(PlainChunk) chunks;
    PlainRequests emitting; /* those that get a token when it ends, in batch order */
} PlainBatch;

/* What all the replicas of one run share. */
typedef struct {
    Arena *arena;
    const KvsimConfig *config;
    Corners *corners;
    KvsimResult *totals;
    int64_t now_ns;
    int64_t peak_blocks;
    Wide token_gaps_ps, held_block_ps;
} PlainRun;

typedef struct {
    PlainRun *run;
    const KvsimEngine *engine;
    PlainPool pool;
    PlainRequests running, waiting;
    VECTOR(uint64_t) new_states; /* named in the batch being formed, and so not computed yet */
    PlainBatch batches[2];       /* in flight, oldest first */
    Wide clock_ps;               /* when the last batch formed so far ends */
    int32_t batch_count;
    bool wants_batch; /* it forms a batch at this instant */
    int64_t steady_steps, last_context_tokens;
} PlainReplica;

/* Queues the request, or rejects it. */
void reference_replica_receive(PlainReplica *replica, PlainRequest *request);
/* Forms as many batches as may be in flight. */
void reference_replica_schedule(PlainReplica *replica);
/* Hands out the tokens of the oldest batch. */
void reference_replica_end_step(PlainReplica *replica);

#endif
