/* Chooses the cheapest stack that meets the hit rate and the SLO, by replaying each. */
#ifndef ANALYSIS_STUDIES_TIERS_CHOICE_H
#define ANALYSIS_STUDIES_TIERS_CHOICE_H

#include "analysis/studies/tiers/candidates.h"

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
    const TierStack *rebuilding; /* the same, during a rebuild */
    const TierStack *dram;       /* the least DRAM that gives most of what DRAM can; may be NULL */
    double spared_gpus;          /* the prefill that `examined` spares, as GPUs kept busy */
} TierChoice;

/* The candidates is stocked, and gains the sizes that are tried in between. */
bool choice_make(TierCandidates *candidates, Progress progress, TierChoice *choice,
                 KvsimError *error);

bool choice_is_met_by(const TierChoice *choice, const TierStack *stack);
/* The price of a GPU-hour above which the examined stack pays for itself; infinite if never. */
double choice_break_even_price(const TierChoice *choice);

/* Whole sentences that a person can act on. */
NEVER_NULL const char *choice_finding(const TierCandidates *candidates, const TierChoice *choice);

#endif
