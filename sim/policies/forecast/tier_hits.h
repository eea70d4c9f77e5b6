/* The tiers' share in the policy's decisions. A prefix that a tier holds counts as cached, a
 * waiting request's blocks are spared there too, and the working set may fill the largest tier.
 *
 * A tier counts only if it caches prefixes beyond the GPU's, and if reading it is quicker than
 * computing. */
#ifndef SIM_POLICIES_FORECAST_TIER_HITS_H
#define SIM_POLICIES_FORECAST_TIER_HITS_H

#include "sim/policy.h"

typedef struct TierHits TierHits;

extern const KvsimPart common_tier_hits;

/* What a waiting request would find now, on the GPU or in a tier that counts. */
int32_t tier_hits_cached_tokens(const TierHits *tiers, const KvsimJob *job);

/* The blocks of the replica's largest cache. A fleet-wide tier is shared out equally. */
int64_t tier_hits_capacity_blocks(const TierHits *tiers);

#endif
