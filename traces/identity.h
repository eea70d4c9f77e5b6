/* Turns every kind of prefix identity into segments.
 *
 *     hash ids       one segment each; a tail that they leave uncovered is private
 *     token ids      one segment each, so that they hold at any block size
 *     named prefix   one segment
 *     conversation   the first turn's own segments, and then one that grows with every turn
 *
 * So a turn costs the same however deep it is. A turn too short to hold the last turn's prompt and
 * output keeps what it is known to share, and goes on under a new id. */
#ifndef TRACES_IDENTITY_H
#define TRACES_IDENTITY_H

#include "sim/base/hash.h"
#include "sim/base/map.h"
#include "sim/base/vector.h"
#include "traces/row.h"

typedef struct {
    int32_t hash_block_size; /* of rows that state none */
    bool increments;
    bool hashed_turns_extend; /* a conversation names outputs even where it has hash ids */
} IdentityRules;

/* Rows, as they have come. */
typedef struct {
    int64_t too_few_ids, too_many_ids;
    int64_t extended_turns; /* that hold the last turn's prompt and output */
    int64_t shortened_turns;
} IdentityCounts;

/* Start with `{.arena = arena, .rules = rules}`. Rows come in the order of replay. */
typedef struct {
    Arena *arena;
    IdentityRules rules;
    IdentityCounts counts;
    Map conversations;
    size_t swept_count; /* from which growth is counted towards the next sweep */
    VECTOR(KvsimSegment) segments;
} Identity;

/* Fills the request's prompt_tokens and segments, which last until the next call. It fails only
 * when increments add up to more than KVSIM_MAX_TOKENS. */
bool identity_resolve(Identity *identity, const Row *row, KvsimRequest *request, KvsimError *error);

#endif
