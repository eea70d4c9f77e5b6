/* A cache without a limit on size, from which a block expires once it has gone unused for a TTL.
 * It keeps the full blocks of every prompt and output, as no cache can tell which will be reused,
 * and a request takes no time. Memory grows with the requests. */
#ifndef SIM_CACHE_RETENTION_H
#define SIM_CACHE_RETENTION_H

#include "sim/base/quantiles.h"

typedef struct Retention Retention;

typedef struct {
    int64_t live_blocks, peak_blocks;
    int64_t distinct_blocks, reused_blocks; /* of all that were seen, whatever the TTL */
    /* These leave the warm-up out. */
    int64_t prompt_tokens, hit_tokens;
    Histogram *gaps_ns; /* for each block that a prompt found, the time since its last use */
} RetentionTally;

#define RETAIN_FOR_EVER KVSIM_MAX_TIME_NS

/* The source must be in order of arrival, followers included. */
NEVER_NULL Retention *retention_create(Arena *arena, KvsimSource source, int32_t block_size,
                                       int64_t ttl_ns);
/* Takes in the requests that arrive up to a time, which never goes back. INT64_MAX takes all. */
bool retention_advance(Retention *retention, int64_t time_ns, KvsimError *error);
NEVER_NULL const RetentionTally *retention_tally(const Retention *retention);

#endif
