/* The link to a tier. Transfers queue for it in order, reads and writes alike. Each has it for as
 * long as bandwidth or IOPS demand, and is complete one latency after that. */
#ifndef SIM_TIERS_LINK_H
#define SIM_TIERS_LINK_H

#include <gsl/gsl_rng.h>

#include "sim/base/vector.h"

typedef struct {
    int64_t start_ns, end_ns;
    int64_t operations;
    bool write;
} Transfer;

typedef struct {
    int64_t reads, writes; /* operations, each of one block */
    int64_t busy_ns;
} LinkTraffic;

typedef struct {
    Arena *arena;
    const KvsimTier *config;
    double operation_ns;
    gsl_rng *random;
    int64_t free_at_ns;
    VECTOR(Transfer) pending; /* from `first_pending` on */
    size_t first_pending;
    LinkTraffic done; /* by the transfers before those */
} TierLink;

void link_init(TierLink *link, Arena *arena, const KvsimTier *config, int64_t block_bytes,
               gsl_rng *random);

/* When a transfer that is asked for now would leave the link. */
int64_t link_end_ns(const TierLink *link, int64_t now_ns, int64_t operations);
/* Queues it, and returns when it is complete. */
int64_t link_transfer(TierLink *link, int64_t now_ns, int64_t operations, bool write);
/* What has crossed the link by now. */
LinkTraffic link_traffic(TierLink *link, int64_t now_ns);

#endif
