/* The stacks that the tiers study has to choose from: DRAM, local flash and, for several pools,
 * shared flash, alone and behind DRAM, each at a ladder of sizes. A --tier that the user gave is
 * tried as it is, and lends its settings, such as its price, to the others of its kind. */
#ifndef ANALYSIS_STUDIES_TIERS_CANDIDATES_H
#define ANALYSIS_STUDIES_TIERS_CANDIDATES_H

#include "analysis/studies/tiers/stack.h"

typedef struct {
    TierStack *stack;
    bool is_rung; /* of the coarse ladder, between whose rungs the other sizes lie */
} LadderStep;

/* Stacks that differ in the size of their lowest tier. */
typedef struct {
    const char *name;
    const char *kind; /* of the lowest tier; NULL for the user's own stack */
    bool behind_dram;
    VECTOR(LadderStep) steps; /* smallest first */
} StackFamily;

typedef struct {
    const TiersContext *context;
    TierStack *alone; /* the GPUs with no tier */
    VECTOR(StackFamily) families;
} TierCandidates;

/* A ladder ends where its tier could hold all that it is ever sent: `distinct_bytes` without
 * repeats, and `all_bytes` with them. Nothing is replayed. */
bool candidates_list(const TiersContext *context, double distinct_bytes, double all_bytes,
                     TierCandidates *candidates, KvsimError *error);

/* The family's stack of at least that size, if DRAM allows, added unless it is there already. */
bool family_add(const TiersContext *context, StackFamily *family, double usable_bytes,
                TierStack **stack, KvsimError *error);
/* The same, of at most that size. */
bool family_add_within(const TiersContext *context, StackFamily *family, double usable_bytes,
                       TierStack **stack, KvsimError *error);

bool family_is_dram(const StackFamily *family);
bool family_is_shared(const StackFamily *family);

#endif
