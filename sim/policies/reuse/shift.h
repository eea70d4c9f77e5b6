/* Notices when returns stop altogether, as when a scan sets in or the clients change. The hazard
 * takes hundreds of returns to unlearn what it knows, and this takes a few prompts. */
#ifndef SIM_POLICIES_REUSE_SHIFT_H
#define SIM_POLICIES_REUSE_SHIFT_H

#include <stdbool.h>

#include "sim/base/numbers.h"

/* Starts zeroed. */
typedef struct {
    int32_t prompts, returns; /* that the two means rest on */
    double return_share;      /* of prompts */
    double mean_gap_ns;       /* between returns */
    int64_t last_return_ns;
    double chance; /* of all the prompts since then being new */
} ShiftDetector;

/* Whether returns have stayed away for too many prompts to be chance, and also for too long: a
 * burst of new prompts does not delay those that are due. */
static inline bool shift_detected(ShiftDetector *shift, bool returned, int64_t now_ns)
{
    const int32_t max_averaged = 256;
    const double unlikely = 1e-4;
    const double too_many_gaps = 9; /* about as unlikely */
    const double gap_ns = (double)(now_ns - shift->last_return_ns);
    shift->chance = returned ? 1 : shift->chance * (1 - shift->return_share);
    shift->prompts = MIN(shift->prompts + 1, max_averaged);
    shift->return_share += (returned - shift->return_share) / (shift->prompts + 1);
    if (returned) {
        shift->mean_gap_ns +=
            shift->returns > 0 ? (gap_ns - shift->mean_gap_ns) / shift->returns : 0;
        shift->returns = MIN(shift->returns + 1, max_averaged);
        shift->last_return_ns = now_ns;
    }
    return shift->returns > 1 && shift->chance < unlikely &&
           gap_ns > too_many_gaps * shift->mean_gap_ns;
}

#endif
