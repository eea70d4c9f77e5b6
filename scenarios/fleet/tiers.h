/* Tiers as users write them: KIND:SIZE:key=value:key=value, over a preset for each kind. */
#ifndef SCENARIOS_FLEET_TIERS_H
#define SCENARIOS_FLEET_TIERS_H

#include "scenarios/hardware/hardware.h"

#define HOURS_PER_MONTH 730.0

typedef struct {
    const char *kind; /* "dram", "nvme" or "nvme-of" */
    KvsimTier tier;
    double price_per_gib_month;  /* of raw capacity, beyond `included_bytes` */
    double link_price_per_month; /* of each GB/s: the drives, hosts and links that serve it */
    double included_bytes;       /* that the server already has */
} TierSpec;

/* Of one tier: the fleet has one for each replica or rank, unless it is fleet-wide. */
double tier_cost_per_month(const TierSpec *spec);

/* The hardware gives the speed of the host's link. */
bool tier_parse(Arena *arena, const char *text, const Hardware *hardware, TierSpec *spec,
                KvsimError *error);

/* Before the pool is sized: a tier or swap space with no model gets a common size of token, and a
 * warning. */
void tiers_assume_token_bytes(Scenario *scenario, Notes *notes);

/* Fills the configuration's tiers from --tier, once the pool is sized. */
bool tiers_configure(Arena *arena, const Scenario *scenario, const Hardware *hardware,
                     KvsimConfig *config, Notes *notes, KvsimError *error);

/* Gives swapping its host memory, unless the configuration has tiers already. */
void tiers_add_swap_space(const Scenario *scenario, const Hardware *hardware, KvsimConfig *config,
                          Notes *notes);

void tiers_note_unmeasured(Notes *notes);

/* "through", "selective", "back" or "none". */
const char *write_policy_name(KvsimWritePolicy policy);

#endif
