/* The option that a capacity search turns. It turns in notches, which count up as the service gets
 * harder to give: more load, or fewer replicas. A notch is 1, or for a rate at most 1%. */
#ifndef ANALYSIS_STUDIES_CAPACITY_KNOB_H
#define ANALYSIS_STUDIES_CAPACITY_KNOB_H

#include "sim/base/arena.h"

typedef enum {
    KNOB_REPLICAS,
    KNOB_KV_BLOCKS,
    KNOB_RATE_SCALE,
    KNOB_MAX_CONCURRENCY,
    KNOB_CLIENTS
} KnobKind;

typedef struct {
    KnobKind kind;
    const char *option;
    bool more_is_harder;
    /* The misses that an easier notch would make worse. They do not steer the search, and are
     * judged at its end. */
    unsigned opposed_misses;
} Knob;

/* NULL if --find has no such choice. */
const Knob *knob_find(const char *option);

double knob_value(const Knob *knob, int64_t notch);
/* The notch nearest to a value above 0. */
int64_t knob_notch(const Knob *knob, double value);
/* The notch that is `factor` times as hard, or as easy if that is under 1. It is never the same. */
int64_t knob_turn(const Knob *knob, int64_t notch, double factor);

/* "4 replicas", "2.5 times the rate". */
NEVER_NULL const char *knob_phrase(Arena *arena, const Knob *knob, double value);
/* The value alone. */
NEVER_NULL const char *knob_show(Arena *arena, const Knob *knob, double value);

#endif
