/* What each request could find in one cache that never evicts, if every request before it in the
 * stream had ended. This is the best possible prefix hit rate, counted in tokens and not rounded to
 * blocks. Memory follows the distinct segments. Start with `{.arena = arena}`. */
#ifndef TRACES_MEASURES_SHARING_H
#define TRACES_MEASURES_SHARING_H

#include "sim/base/map.h"
#include "sim/base/quantiles.h"

typedef struct {
    Arena *arena;
    Map seen;
    int64_t prompt_tokens, found_tokens;
    int64_t unique_tokens; /* of prompts and outputs: what such a cache ends up holding */

    /* If set, gets for each token found beyond the first `gaps_from_token` of a prompt the time
     * since it was last used, in nanoseconds. */
    Histogram *gaps_ns;
    int32_t gaps_from_token;
} Sharing;

/* Returns the prompt tokens found. */
int32_t sharing_add(Sharing *sharing, const KvsimRequest *request);

static inline double sharing_hit_rate(const Sharing *sharing)
{
    return share_of((double)sharing->found_tokens, (double)sharing->prompt_tokens);
}

#endif
