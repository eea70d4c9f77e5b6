/* The tiers study's verdict: which stack to add, if any, and what it is worth. */
#ifndef ANALYSIS_STUDIES_TIERS_CHOICE_H
#define ANALYSIS_STUDIES_TIERS_CHOICE_H

#include "analysis/studies/tiers/search.h"

/* A gain in hit rate under this is not worth a sentence, or a purchase. */
#define TELLING_GAIN 0.01

typedef enum {
    CHOICE_TIER,
    CHOICE_NONE_NEEDED, /* the GPUs alone meet the hit rate and the SLO */
    CHOICE_RECOMPUTE,   /* they meet the SLO, and the stack costs more than it spares */
    CHOICE_OUT_OF_REACH
} ChoiceKind;

typedef struct {
    ChoiceKind kind;
    double target_hit_rate;
    const TierStack *alone;
    /* The cheapest with tiers that will do, headroom included; failing that, the one that comes
     * nearest. Throughput is reported of it, whether it is recommended or not. */
    const TierStack *examined;
    bool has_headroom;
    /* If `examined` is the DRAM that the servers have to spare, because the cheapest stack for the
     * usual target costs more than it is worth: that stack. The target is then what this one hits.
     */
    const TierStack *not_worth_it;
    const TierStack *rebuilding; /* the same, during a rebuild */
    const TierStack
        *dram;          /* the least DRAM replayed that gives most of what DRAM can; may be NULL */
    double spared_gpus; /* the prefill that `examined` spares, as GPUs kept busy */
    /* The fewest replicas that meet the SLO with `examined` and without it. Both are 0 unless the
     * stack lets the fleet shrink. */
    int32_t replicas_with, replicas_without;
    const TierStack *rerouted; /* `dram` under a router that follows prefixes, if that hits more */
} TierChoice;

/* Sets the search's target. */
bool choice_make(StackSearch *search, Progress progress, TierChoice *choice, KvsimError *error);

/* The price of a GPU-hour above which the examined stack pays for itself; infinite if never. */
double choice_break_even_price(const TiersContext *context, const TierChoice *choice);
int32_t choice_saved_gpus(const TiersContext *context, const TierChoice *choice);

#endif
