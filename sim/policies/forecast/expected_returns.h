/* Adds the conversations that are about to come back to the demand forecast.
 *
 * Each idle prefix counts by its chance of returning within the horizon. How much of that is still
 * on the replica by then depends on the load, so the terms are weighted by a running regression on
 * how earlier forecasts turned out. */
#ifndef SIM_POLICIES_FORECAST_EXPECTED_RETURNS_H
#define SIM_POLICIES_FORECAST_EXPECTED_RETURNS_H

#include "sim/policy.h"

typedef struct ExpectedReturns ExpectedReturns;

extern const KvsimPart common_expected_returns;

/* The demand now and on average, and a forecast that knows nothing of returns. */
typedef struct {
    double now_blocks, mean_blocks, forecast_blocks;
} PlainForecast;

/* A better forecast; the same one if this is off, or if no prefix has come back yet. */
double expected_returns_forecast(ExpectedReturns *returns, PlainForecast plain, int64_t horizon_ns);

/* The latest forecast will be judged by expected_returns_learn(), when its horizon has passed. */
void expected_returns_keep_latest(ExpectedReturns *returns);
void expected_returns_learn(ExpectedReturns *returns, double demand_blocks);

#endif
