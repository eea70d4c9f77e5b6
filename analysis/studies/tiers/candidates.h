/* The stacks that the tiers study has to choose from: DRAM, local flash and, for several replicas,
 * shared flash, alone and behind DRAM, each at a ladder of sizes. A --tier that the user gave is
 * tried as it is, and lends its settings, such as its price, to the others of its kind. */
#ifndef ANALYSIS_STUDIES_TIERS_CANDIDATES_H
#define ANALYSIS_STUDIES_TIERS_CANDIDATES_H

#include "analysis/studies/tiers/stack.h"

typedef struct {
    const char *name;
    const char *kind; /* of its lowest tier, whose size varies */
    bool behind_dram;
} StackFamily;

typedef struct {
    const TiersContext *context;
    double max_dram_bytes;
    VECTOR(const StackFamily *) families;
    TierStacks stacks; /* the GPUs alone first */
} TierCandidates;

/* With only the GPUs alone on it. */
TierCandidates candidates_create(const TiersContext *context);
/* Adds the ladders. They end where a tier could hold all that it is ever sent: `distinct_bytes`
 * without repeats, and `all_bytes` with them. */
void candidates_add_ladders(TierCandidates *candidates, double distinct_bytes, double all_bytes);

/* The family's stack of at least that size, if DRAM allows, added unless it is there already. */
NEVER_NULL TierStack *candidates_add(TierCandidates *candidates, const StackFamily *family,
                                     double usable_bytes);
/* NULL for the user's own stack, and for none. */
const StackFamily *stack_family_find(const char *name);
/* The size of the level above the family's last tier. Written through, a tier that is no larger
 * holds the same blocks. */
double candidates_bytes_above(const TierCandidates *candidates, const StackFamily *family);

#endif
