/* What the headroom study was asked. */
#ifndef ANALYSIS_STUDIES_HEADROOM_OPTIONS_H
#define ANALYSIS_STUDIES_HEADROOM_OPTIONS_H

#include "scenarios/parse/scenario.h"

enum {
    MAX_WINDOWS = 16
};

/* A figure that the user did not give is NaN. */
typedef struct {
    double windows_s[MAX_WINDOWS];    /* rising */
    double burst_blocks[MAX_WINDOWS]; /* from figures alone, in the same order */
    size_t window_count;
    double burst_percentile, planning_percentile, allowance;
    double target_hit_rate, working_set_blocks, ttl_s, block_bytes;
    int64_t threads;
} HeadroomOptions;

bool headroom_options_read(const Scenario *scenario, HeadroomOptions *options, KvsimError *error);

#endif
