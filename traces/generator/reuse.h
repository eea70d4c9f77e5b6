/* Made-up conversations for requests that have no prefix identity. Times and lengths stay as they
 * are. Some requests become the next turn of an earlier one of a fitting length, and just enough of
 * them do that a cache without limit would reach the stated hit rate. */
#ifndef TRACES_GENERATOR_REUSE_H
#define TRACES_GENERATOR_REUSE_H

#include "traces/generator/distribution.h"

typedef struct {
    double hit_rate;
    int64_t common_tokens; /* every prompt starts with these; they count towards the hit rate */
    Distribution gap_s;    /* from a turn's arrival until its conversation can go on */
} AssumedReuse;

/* With the gaps of people in a chat. */
AssumedReuse reuse_assumed(double hit_rate);

/* `reuse` must outlive the source. */
KvsimSource with_reuse(Arena *arena, KvsimSource input, const AssumedReuse *reuse, uint64_t seed);

#endif
