/* Notices when returns stop altogether, as when a scan sets in or the clients change. The hazard
 * takes hundreds of returns to unlearn what it knows, and this takes a few prompts. */
#ifndef SIM_POLICIES_EVICTION_REUSE_DROUGHT_H
#define SIM_POLICIES_EVICTION_REUSE_DROUGHT_H

#include <stdbool.h>

#include "sim/base/numbers.h"

/* Starts zeroed. */
typedef struct {
    int32_t prompts, returns; /* that the two means rest on */
    double return_share;      /* of prompts */
    double mean_gap_ns;       /* between returns */
    int64_t last_return_ns;
    double chance; /* of all the prompts since then being new */
} Drought;

/* Whether returns have stayed away for too many prompts to be chance, and also for too long: a
 * burst of new prompts does not delay those that are due. */
static inline bool drought_after(Drought *drought, bool returned, int64_t now_ns)
{
    const int32_t most_averaged = 256;
    const double unlikely = 1e-4;
    const double too_many_gaps = 9; /* about as unlikely */
    const double gap_ns = (double)(now_ns - drought->last_return_ns);
    drought->chance = returned ? 1 : drought->chance * (1 - drought->return_share);
    drought->prompts = MIN(drought->prompts + 1, most_averaged);
    drought->return_share += (returned - drought->return_share) / (drought->prompts + 1);
    if (returned) {
        drought->mean_gap_ns +=
            drought->returns > 0 ? (gap_ns - drought->mean_gap_ns) / drought->returns : 0;
        drought->returns = MIN(drought->returns + 1, most_averaged);
        drought->last_return_ns = now_ns;
    }
    return drought->returns > 1 && drought->chance < unlikely &&
           gap_ns > too_many_gaps * drought->mean_gap_ns;
}

#endif
