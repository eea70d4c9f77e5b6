/* The queue predictor: the blocks that running and waiting requests will want, a short time ahead.
 *
 *     demand(t) = demand now + what will arrive by t - what will be released by t
 *
 * Arrivals are counted in blocks, prompt and expected output, over intervals of at least the
 * horizon. Their forecast is a regression line through the last intervals, plus the EWMA's
 * departure from it as far as such departures have lasted before. Releases follow the blocks in
 * use. Both terms are weighted by how the last forecasts fared. An interval is closed by the next
 * event, so that only scoring needs a timer. */
#ifndef SIM_POLICIES_FORECAST_DEMAND_H
#define SIM_POLICIES_FORECAST_DEMAND_H

#include "sim/policy.h"

typedef struct DemandForecast DemandForecast;

extern const KvsimPart common_demand;

/* By how many blocks demand at the horizon exceeds the pool; negative if it fits. */
double demand_excess_blocks(const DemandForecast *demand);

/* Demand is about to overflow the pool, and is far above its recent mean. */
bool demand_is_burst(const DemandForecast *demand);

/* Recent means, 0 until a request has finished: what a full pool gives back each second, and how
 * long a request runs. */
double demand_full_release_blocks_per_s(const DemandForecast *demand);
double demand_residence_s(const DemandForecast *demand);

#endif
