/* When prefixes come back, learned once on each replica or tier and shared by eviction, admission
 * and the demand forecast. It feeds the history, keeps its clock, and reviews it in rounds. */
#ifndef SIM_POLICIES_REUSE_REUSE_H
#define SIM_POLICIES_REUSE_REUSE_H

#include "sim/policies/reuse/history.h"

typedef struct {
    KvsimHost *host;
    bool bare; /* it has heard of no arrival, as in the `cache` command, so releases stand in */
    /* Until some prompt repeats there is nothing to learn: only the starts of prompts are watched,
     * and the history is NULL. */
    uint32_t *watched;
    History *history;
    bool fed_by_eviction; /* which calls reuse_release(); otherwise finished requests feed it */
    int64_t max_stretches;
    int64_t lead_ns, last_release_ns; /* of the history's clock */
    int64_t rounds;                   /* reviews so far */
    int64_t round_start_ns, round_ns; /* the length is a running mean */
    int64_t releases_left;            /* until the next round */
} Reuse;

extern const KvsimPart common_reuse;

/* A request lets go of its blocks. `job` may be NULL. Returns a ticket for history_worth(), or 0
 * while there is no history. */
int64_t reuse_release(Reuse *reuse, KvsimPrefix held, const KvsimJob *job);

/* The present, on the history's clock. */
static inline int64_t reuse_now_ns(const Reuse *reuse)
{
    return reuse->host->now_ns(reuse->host) + reuse->lead_ns;
}

#endif
