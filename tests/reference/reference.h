/* A second simulator, written to be read rather than to be fast: every block is a struct and every
 * step is a loop over every request. It shares only step_time() with the engine.
 *
 * It knows the policies "lru" and "fifo" and the routers "round-robin" and "recorded". It has no
 * tiers, swap, speculation, adapter load time, front door or warm-up. */
#ifndef TESTS_REFERENCE_REFERENCE_H
#define TESTS_REFERENCE_REFERENCE_H

#include "tests/reference/trial.h"

/* Corners of the rules. Counting them shows that a sample of trials really goes there. */
typedef enum {
    CORNER_SHARED_BLOCK,        /* a hit on a block that another request holds */
    CORNER_IDLE_HIT,            /* a hit on a block in the free queue */
    CORNER_DUPLICATE,           /* a block stored under a name that another has */
    CORNER_OUTPUT_SHARED,       /* a first hit on a block that another request decoded */
    CORNER_SELF_PREEMPTION,     /* the victim is the request that needed the block */
    CORNER_WITHDRAWN,           /* the victim already had tokens in the batch */
    CORNER_LOST_PLACE,          /* the victim was skipped, so the walk passes over a request */
    CORNER_EMPTIED_BATCH,       /* a preemption left nothing to run */
    CORNER_FINISHED_IN_QUEUE,   /* a victim's token in flight was its last */
    CORNER_WASTED_DECODE,       /* a step ran for a request that had stopped */
    CORNER_WATERMARK,           /* only the watermark kept a request out */
    CORNER_ADAPTER_SKIP,        /* a request was passed over for its adapter */
    CORNER_LONG_STEADY_DECODE,  /* 32 steps in a row of the same decodes, growing slower */
    CORNER_FOLLOWER_TIE,        /* a follower and a trace row arrived at one instant */
    CORNER_ARRIVAL_AT_STEP_END, /* a request arrived just in time for a batch */
    CORNER_COUNT
} Corner;

typedef struct {
    int64_t times[CORNER_COUNT];
} Corners;

/* Fills the outcomes, and those totals that difference_from_reference() compares. */
TrialReplay reference_replay(Arena *arena, const Trial *trial, Corners *corners);

#endif
