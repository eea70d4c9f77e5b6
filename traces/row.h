/* One request as its file wrote it, whatever the format: what readers make and the store keeps. */
#ifndef TRACES_ROW_H
#define TRACES_ROW_H

#include "sim/kvsim.h"

/* What a row's `ids` are. */
typedef enum {
    ROW_NO_IDS,
    ROW_HASH_IDS,
    ROW_TOKEN_IDS, /* of the prompt, and perhaps on into the output */
    ROW_SEGMENTS   /* `id_count` / 2 ids, and then as many ends */
} RowIds;

typedef struct {
    int64_t id;
    int64_t arrival_ns;
    int64_t day_first_ns; /* added to the arrival if the file's dates prove to be day first */
    int64_t think_ns;
    int32_t prompt_tokens, output_tokens, max_tokens, priority;
    int32_t replica;         /* negative is unknown */
    int32_t hash_block_size; /* 0 is the trace's */
    int32_t prefix_tokens;
    uint64_t session, adapter, prefix_id;
    uint64_t name;      /* by which another row may wait for it */
    uint64_t waits_for; /* a `name`, in place of the last turn of its session */
    bool timed;         /* the file gave its arrival */
    bool waits;         /* for the last turn of its session */
    bool follows;       /* waits for the row just above */
    bool stands_alone;  /* its session's earlier turns are no part of its prompt */
    bool restarts;      /* a whole prompt among increments, as after compaction */
    bool named_replica; /* `replica` counts the trace's names of replicas */
    bool warmup, has_observed;
    KvsimObserved observed;
    RowIds id_kind;
    size_t id_count;
    const uint64_t *ids;
} Row;

/* Out of the compiler's sight, as copying it is several times quicker than clearing a row. */
extern const Row ROW_EMPTY;

static inline bool row_failed(const Row *row)
{
    return row->prompt_tokens == 0 || row->output_tokens == 0;
}

#endif
