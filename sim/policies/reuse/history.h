/* What a cache has lately been asked for, evicted or not, and what that says of what will return.
 *
 *     a request's blocks   [ system prompt ][ earlier turns + this turn + answer ]
 *     its stretches         used 4,000 times  used 3 times, every 40 s
 *
 * When a request ends, its blocks are cut into stretches that share a past. A stretch then waits
 * until later prompts have taken all its blocks, and teaches the hazard as it ages. Only the latest
 * stretches are remembered. */
#ifndef SIM_POLICIES_REUSE_HISTORY_H
#define SIM_POLICIES_REUSE_HISTORY_H

#include "sim/base/arena.h"
#include "sim/kv/path.h"
#include "sim/policy.h"

typedef struct History History;

/* `memory` is about how many returns each estimate is averaged over. */
NEVER_NULL History *history_create(Arena *arena, double memory);

/* A prompt has arrived: whatever it shares with the history has returned. `user` is the
 * path_owner() of its request, which cannot return to itself. Returns true if a traffic shift has
 * just begun, so that every worth is out of date. */
bool history_ask(History *history, KvsimPrefix prompt, uint64_t user, int64_t now_ns);

/* A request lets go of its blocks. `job` may be NULL. Returns a ticket, never 0. */
int64_t history_release(History *history, KvsimPrefix held, uint64_t user, const KvsimJob *job,
                        int64_t now_ns);

/* Learns from what has happened, and forgets the oldest stretches: all beyond the most, and down to
 * the least those that are too old to return. A worth will be acted on for `horizon_ns`, so it is
 * reckoned over at least that long, and from half way through it. */
void history_review(History *history, int64_t min_stretches, int64_t max_stretches,
                    int64_t horizon_ns);

/* Expected hits per block-second for the blocks from `first_block` up to some end. */
typedef struct {
    float hits_per_s;
    int32_t first_block;
} Worth;

/* Of the blocks before `end_block` that were released with the ticket, as of the latest call above.
 * Those that it has forgotten are worth nothing, and so is everything in and just after a traffic
 * shift.
 */
Worth history_worth(const History *history, int64_t ticket, int32_t end_block);

/* The share of recent prompts that were mostly returns. */
double history_return_share(const History *history);

/* Blocks that no prompt has asked for since their request ended, whether or not they are cached. */
typedef struct {
    int64_t serial; /* 0 before the first */
    int64_t released_ns;
    int32_t blocks, end_block;
} IdlePrefix;

/* Steps to the next older one, from a zeroed start. Branches that a later prompt left are skipped.
 */
bool history_older_idle(const History *history, IdlePrefix *idle);

/* Its expected returns per second that it is kept, by its age alone. */
double history_return_rate(const History *history, const IdlePrefix *idle, int64_t now_ns);
/* No prefix's rate is higher, whatever its age. */
double history_max_return_rate(const History *history);

/* The chance that it is asked for within `horizon_ns`, by its age and its traits. */
double history_return_chance(const History *history, const IdlePrefix *idle, int64_t now_ns,
                             int64_t horizon_ns);

#endif
