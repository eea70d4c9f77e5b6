/* Chooses the cheapest stack that meets the hit rate and the SLO, by replaying each. */
#ifndef ANALYSIS_STUDIES_TIERS_CHOICE_H
#define ANALYSIS_STUDIES_TIERS_CHOICE_H

#include "analysis/studies/tiers/shelf.h"

typedef enum {
    CHOICE_TIER,
    CHOICE_NONE_NEEDED, /* the GPUs alone meet the hit rate and the SLO */
    CHOICE_RECOMPUTE,   /* they meet the SLO, and the stack costs more than it spares */
    CHOICE_OUT_OF_REACH
} ChoiceKind;

typedef struct {
    ChoiceKind kind;
    double target_hit_rate;
    const Stack *alone;
    /* The cheapest with tiers that will do, headroom included; failing that, the one that comes
     * nearest. Throughput is reported of it, whether it is recommended or not. */
    const Stack *examined;
    bool has_headroom;
    const Stack *rebuilding; /* the same, during a rebuild */
    const Stack *dram;       /* the least DRAM that gives most of what DRAM can; may be NULL */
    double spared_gpus;      /* the prefill that `examined` spares, as GPUs kept busy */
} Choice;

/* The shelf is stocked, and gains the sizes that are tried in between. */
bool choice_make(Shelf *shelf, Progress progress, Choice *choice, KvsimError *error);

bool choice_is_met_by(const Choice *choice, const Stack *stack);
/* The price of a GPU-hour above which the examined stack pays for itself; infinite if never. */
double choice_break_even_price(const Choice *choice);

/* Whole sentences that a person can act on. */
NEVER_NULL const char *choice_finding(const Shelf *shelf, const Choice *choice);

#endif
