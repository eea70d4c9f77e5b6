/* The stage that says which requests count: it ends the stream at a limit, and marks the warm-up.
 * A stream with nothing left to measure ends in an error. */
#ifndef TRACES_TRANSFORMS_TRIM_H
#define TRACES_TRANSFORMS_TRIM_H

#include "traces/transforms/stream.h"

/* Zero is off in each. */
typedef struct {
    int64_t limit;
    int64_t warmup_until_ns;
    int64_t warmup_requests;
    int64_t clients; /* of an input that is a closed loop: they share the warm-up requests */
} Trim;

KvsimSource with_trim(Arena *arena, KvsimSource input, Trim trim);
/* Gives `max_tokens` to each request that has none of its own. */
KvsimSource with_max_tokens(Arena *arena, KvsimSource input, int32_t max_tokens);

#endif
